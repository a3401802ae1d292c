package dev.cistern.internal;

import java.lang.ref.WeakReference;
import org.jspecify.annotations.Nullable;

/// The pool, if any, that is using a block. A buffer shows its block and its resource, and a free
/// through those would leave the pool handing out memory that is gone. Thread-safe.
public final class BlockOwner {
  /// A block of one of Cistern's own resources.
  public interface Tracked {
    BlockOwner owner();
  }

  /// Weak, because a pool that has been collected uses nothing any more.
  private volatile @Nullable WeakReference<Object> pool;

  /// Records which pool uses `block`, or with null that none does. A user's own block keeps no
  /// record.
  public static void set(Object block, @Nullable WeakReference<Object> pool) {
    if (block instanceof Tracked tracked) {
      tracked.owner().pool = pool;
    }
  }

  /// For a resource that is about to free `block`, or some of its pages.
  public static void requireNone(Object block) {
    WeakReference<Object> pool = block instanceof Tracked tracked ? tracked.owner().pool : null;
    if (pool != null && !pool.refersTo(null)) {
      throw new IllegalStateException(
          "A pool is using this block, and only the pool may free it. Close its buffers instead.");
    }
  }
}
