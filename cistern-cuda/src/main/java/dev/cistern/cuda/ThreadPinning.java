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

/// Keeps a virtual thread on one OS thread, which is what a current context belongs to.
///
/// Avoiding blocking calls would not do: linking a method handle or loading a class can yield too.
/// But a thread with a native frame on its stack cannot, so the work is called through one.
///
/// The work must take no lock that a virtual thread could hold, since that one may then find every
/// carrier taken.
final class Carrier<T extends @Nullable Object> {
  private static final ScopedValue<Carrier<?>> CURRENT = ScopedValue.newInstance();

  /// Linked when the first virtual thread comes.
  private static final class NativeFrame {
    static final MethodHandle CALL = link();

    private static MethodHandle link() {
      try {
        MethodHandle resume =
            MethodHandles.lookup()
                .findStatic(Carrier.class, "resume", MethodType.methodType(void.class));
        Linker linker = Linker.nativeLinker();
        FunctionDescriptor plain = FunctionDescriptor.ofVoid();
        return linker.downcallHandle(linker.upcallStub(resume, plain, Arena.global()), plain);
      } catch (ReflectiveOperationException impossible) {
        throw new LinkageError(impossible.getMessage(), impossible);
      }
    }
  }

  private final Supplier<T> work;
  private @Nullable T result;
  private @Nullable Throwable fault;

  private Carrier(Supplier<T> work) {
    this.work = work;
  }

  /// Runs `work` on the calling thread, which does not change its OS thread meanwhile.
  @SuppressWarnings("NullAway") // The result is null only if the work's is.
  static <T extends @Nullable Object> T staying(Supplier<T> work) {
    if (!Thread.currentThread().isVirtual()) {
      return work.get();
    }
    Carrier<T> stay = new Carrier<>(work);
    ScopedValue.where(CURRENT, stay).run(stay::enter);
    return switch (stay.fault) {
      case null -> stay.result;
      case RuntimeException fault -> throw fault;
      case Error fault -> throw fault;
      default -> throw new UndeclaredThrowableException(stay.fault);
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

  /// Whatever left an upcall by an exception would end the JVM.
  private void runWork() {
    try {
      result = work.get();
    } catch (Throwable thrown) {
      fault = thrown;
    }
  }
}
