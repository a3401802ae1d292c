package dev.cistern.internal;

import java.lang.classfile.ClassFile;
import java.lang.classfile.CodeBuilder;
import java.lang.constant.ClassDesc;
import java.lang.constant.ConstantDescs;
import java.lang.constant.MethodTypeDesc;
import java.lang.invoke.MethodHandles;
import org.jspecify.annotations.Nullable;

/// Makes an operation that would run out of stack or heap halfway fail before it changes anything.
///
/// A `StackOverflowError` can strike at any call, and so could leave a spin lock held or a buffer
/// closed but not freed. The JVM checks for a method's whole frame on entry, so a call to an empty
/// method with a large frame tests for that much stack. Once compiled, it costs one store per page.
/// Java source cannot ask for such a frame, so the method is generated.
public final class JvmHeadroom {
  /// A pool's own bookkeeping goes some 20 frames deep, which is under 3 KiB when interpreted.
  private static final int BOOKKEEPING_BYTES = 4 << 10;

  /// Enough to load classes, link call sites and call a backend. The smallest stack that the JVM
  /// allows has about 40 KiB to use.
  private static final int AMPLE_BYTES = 24 << 10;

  /// The JIT inlines no method this long, so callers' frames stay small on their other paths.
  private static final int NEVER_INLINED_INSTRUCTIONS = 400;

  private static final Runnable BOOKKEEPING_FRAME = methodWithFrame(BOOKKEEPING_BYTES, 0);
  private static final Runnable AMPLE_FRAME =
      methodWithFrame(AMPLE_BYTES, NEVER_INLINED_INSTRUCTIONS);

  @SuppressWarnings("UnusedVariable") // Writing it keeps the JIT from removing the allocation.
  private static volatile byte @Nullable [] probe;

  private JvmHeadroom() {}

  /// For bookkeeping that allocates nothing, or copes if it cannot.
  ///
  /// @throws StackOverflowError if there is too little stack left for it
  public static void requireStack() {
    BOOKKEEPING_FRAME.run();
  }

  /// For work that may be the first to use a class. One whose initializer overflows the stack is
  /// unusable for good.
  ///
  /// @throws StackOverflowError if there is too little stack left for it
  public static void requireAmpleStack() {
    AMPLE_FRAME.run();
  }

  /// For work that is rare, and that nobody would finish if it failed. It takes microseconds.
  ///
  /// @throws StackOverflowError if the stack is nearly full
  /// @throws OutOfMemoryError if the heap is
  public static void requireAmple() {
    requireAmpleStack();
    probe = new byte[AMPLE_BYTES];
    probe = null;
  }

  private static Runnable methodWithFrame(int frameBytes, int padding) {
    ClassDesc self = ClassDesc.of(JvmHeadroom.class.getName() + "Frame");
    byte[] bytes =
        ClassFile.of()
            .build(
                self,
                type ->
                    type.withInterfaceSymbols(ClassDesc.of(Runnable.class.getName()))
                        .withField("self", ConstantDescs.CD_Object, 0)
                        .withMethodBody(
                            ConstantDescs.INIT_NAME,
                            ConstantDescs.MTD_void,
                            0,
                            code ->
                                code.aload(0)
                                    .invokespecial(
                                        ConstantDescs.CD_Object,
                                        ConstantDescs.INIT_NAME,
                                        ConstantDescs.MTD_void)
                                    .aload(0)
                                    .aload(0)
                                    .putfield(self, "self", ConstantDescs.CD_Object)
                                    .return_())
                        .withMethodBody(
                            "run",
                            ConstantDescs.MTD_void,
                            ClassFile.ACC_PUBLIC,
                            code -> writeRun(code, self, frameBytes, padding)));
    try {
      return (Runnable)
          MethodHandles.lookup()
              .defineHiddenClass(bytes, true)
              .lookupClass()
              .getDeclaredConstructor()
              .newInstance();
    } catch (ReflectiveOperationException fault) {
      throw new LinkageError(self.displayName(), fault);
    }
  }

  /// Compiled code checks for the interpreter's frame only if it could fall back to the
  /// interpreter. The null check of a field that is not final makes sure that it could.
  private static void writeRun(CodeBuilder code, ClassDesc self, int frameBytes, int padding) {
    for (int count = 0; count < padding; count++) {
      code.nop();
    }
    code.aload(0)
        .getfield(self, "self", ConstantDescs.CD_Object)
        .invokevirtual(
            ConstantDescs.CD_Object, "getClass", MethodTypeDesc.of(ConstantDescs.CD_Class))
        .astore(frameBytes / Long.BYTES)
        .return_();
  }
}
