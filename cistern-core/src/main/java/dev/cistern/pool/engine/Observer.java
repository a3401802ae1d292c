package dev.cistern.pool.engine;

import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/// Sees a pool's buffers given out and freed, for the flight recorder and for sampled stacks.
final class Observer {
  /// What is known of one buffer. It stands in as the payer, since a handle has no field to spare.
  private record Watched(Account account, @Nullable Payer payer, long id, @Nullable Sample sample)
      implements Payer {
    @Override
    public @Nullable String owner() {
      return payer == null ? null : payer.owner();
    }

    @Override
    public void refundBelow(@Nullable Account keeper, long byteSize) {
      if (payer != null) {
        payer.refundBelow(keeper, byteSize);
      }
    }
  }

  final Samples samples = new Samples();
  private final Recorder recorder;
  private final Account root;
  private final int sampleEvery;

  Observer(Recorder recorder, Account root, int sampleEvery) {
    this.recorder = recorder;
    this.root = root;
    this.sampleEvery = sampleEvery;
  }

  /// Returns where a handle was allocated, if that is known.
  static @Nullable Sample sampleOf(Handle handle) {
    return handle.payer instanceof Watched watched ? watched.sample() : null;
  }

  static boolean isToldOfFree(Handle handle) {
    return handle.payer instanceof Watched || Recorder.recordsFrees();
  }

  /// For a charged handle that is about to be given out. The caller holds no lock.
  Handle allocated(Handle handle, long byteAlignment) {
    boolean isSampled = sampleEvery > 0 && ThreadLocalRandom.current().nextInt(sampleEvery) == 0;
    if (isSampled || Recorder.recordsAllocations()) {
      watch(handle, byteAlignment, isSampled);
    }
    return handle;
  }

  /// The same for a block of a stacked pool, whose own buffers are the ones to sample.
  void lent(Handle handle, long byteAlignment) {
    if (Recorder.recordsAllocations()) {
      watch(handle, byteAlignment, false);
    }
  }

  void freed(Handle handle) {
    Sample sample = sampleOf(handle);
    if (sample != null) {
      samples.forget(sample);
    }
    if (Recorder.recordsFrees()) {
      try {
        recorder.freed(
            handle, handle.payer instanceof Watched watched ? watched.id() : 0, labelOf(handle));
      } catch (OutOfMemoryError _) {
        // The memory must go back, recorded or not.
      }
    }
  }

  String labelOf(Handle handle) {
    return handle.payer == null
        ? root.labelOf(null)
        : handle.payer.account().labelOf(handle.payer.owner());
  }

  private void watch(Handle handle, long byteAlignment, boolean isSampled) {
    try {
      Account account = handle.payer == null ? root : handle.payer.account();
      String label = labelOf(handle);
      long alignment = Math.max(byteAlignment, handle.pool().backend.defaultAlignment);
      long id = recorder.allocated(handle, alignment, label);
      Sample sample = isSampled ? samples.take(handle, account, label) : null;
      handle.forgoSole();
      handle.payer = new Watched(account, handle.payer, id, sample);
    } catch (OutOfMemoryError | StackOverflowError _) {
      // The buffer is placed and charged. It had better go unwatched than be lost.
    }
  }
}
