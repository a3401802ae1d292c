package dev.cistern.cuda;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.UndeclaredThrowableException;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/// Pins a virtual thread to its carrier while some work runs, because CUDA's current context
/// belongs to the OS thread.
///
/// It is not enough to avoid blocking calls, since linking a method handle or loading a class can
/// yield too. But a virtual thread cannot unmount while a native frame is on its stack, so the work
/// runs inside a downcall to an upcall.
///
/// The work must not take a lock that another virtual thread could hold. If every carrier were
/// pinned by a thread that waits for the lock, its holder could never run to release it.
final class ThreadPinning<T extends @Nullable Object> {
  private static final ScopedValue<ThreadPinning<?>> CURRENT = ScopedValue.newInstance();

  /// Holds the downcall, which is linked only when a virtual thread first needs it.
  private static final class NativeFrame {
    static final MethodHandle CALL = link();

    private static MethodHandle link() {
      try {
        MethodHandle resume =
            MethodHandles.lookup()
                .findStatic(ThreadPinning.class, "resume", MethodType.methodType(void.class));
        Linker linker = Linker.nativeLinker();
        FunctionDescriptor descriptor = FunctionDescriptor.ofVoid();
        return linker.downcallHandle(
            linker.upcallStub(resume, descriptor, Arena.global()), descriptor);
      } catch (ReflectiveOperationException impossible) {
        throw new LinkageError(impossible.getMessage(), impossible);
      }
    }
  }

  private final Supplier<T> work;
  private @Nullable T result;
  private @Nullable Throwable fault;

  private ThreadPinning(Supplier<T> work) {
    this.work = work;
  }

  /// Runs `work` on the calling thread, which does not change its OS thread meanwhile.
  @SuppressWarnings("NullAway") // The result is null only if the work's is.
  static <T extends @Nullable Object> T runPinned(Supplier<T> work) {
    if (!Thread.currentThread().isVirtual()) {
      return work.get();
    }
    ThreadPinning<T> pinning = new ThreadPinning<>(work);
    ScopedValue.where(CURRENT, pinning).run(pinning::enter);
    return switch (pinning.fault) {
      case null -> pinning.result;
      case RuntimeException fault -> throw fault;
      case Error fault -> throw fault;
      default -> throw new UndeclaredThrowableException(pinning.fault);
    };
  }

  private void enter() {
    try {
      NativeFrame.CALL.invokeExact();
    } catch (Throwable thrown) {
      fault = thrown;
    }
  }

  @SuppressWarnings("UnusedMethod") // The upcall's target.
  private static void resume() {
    CURRENT.get().runWork();
  }

  /// Catches everything, because an exception that escapes an upcall ends the JVM.
  private void runWork() {
    try {
      result = work.get();
    } catch (Throwable thrown) {
      fault = thrown;
    }
  }
}
