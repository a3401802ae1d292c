package dev.cistern.onnxruntime;

import static dev.cistern.testing.Sizes.MIB;

import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import dev.cistern.host.Host;
import dev.cistern.pool.MemoryPool;
import dev.cistern.tensor.DataType;
import dev.cistern.tensor.Tensor;
import dev.cistern.tensor.TensorSpec;
import java.util.SplittableRandom;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/** A session of {@link Models#layer}, and a pool in which a leak fails the test. */
abstract class Rig {
  static final long LIMIT_BYTES = MIB;

  final MemoryPool pool = MemoryPool.builder(Host.memory()).limit(LIMIT_BYTES).build();
  OrtSession session;

  @BeforeEach
  void open() throws OrtException {
    session = Models.layer();
  }

  @AfterEach
  void nothingLeaks() throws OrtException {
    try (pool) {
      session.close();
    }
  }

  static TensorSpec inputOf(int rows) {
    return TensorSpec.of(DataType.FLOAT32, rows, Models.INPUTS);
  }

  static TensorSpec outputOf(int rows) {
    return TensorSpec.of(DataType.FLOAT32, rows, Models.OUTPUTS);
  }

  /** Fills a tensor with small whole numbers, and returns them. */
  static float[] fill(Tensor tensor, long seed) {
    SplittableRandom random = new SplittableRandom(seed);
    float[] values = new float[(int) tensor.spec().elementCount()];
    for (int index = 0; index < values.length; index++) {
      values[index] = random.nextInt(-100, 100);
    }
    tensor.copyFrom(values);
    return values;
  }

  static float[] floatsOf(Tensor tensor) {
    float[] values = new float[(int) tensor.spec().elementCount()];
    tensor.copyTo(values);
    return values;
  }
}
