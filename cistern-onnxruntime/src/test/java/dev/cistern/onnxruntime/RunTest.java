package dev.cistern.onnxruntime;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.junit.jupiter.api.Assertions.assertThrows;

import ai.onnx.proto.OnnxMl.TensorProto;
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import dev.cistern.Lease;
import dev.cistern.host.Host;
import dev.cistern.pool.MemoryPool;
import dev.cistern.spill.SpillStore;
import dev.cistern.spill.Spillable;
import dev.cistern.tensor.DataType;
import dev.cistern.tensor.Tensor;
import dev.cistern.testing.FakeMemory;
import dev.cistern.testing.Threads;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

final class RunTest extends Rig {
  private void run(Tensor x, Tensor y) throws OrtException {
    CisternOnnx.run(session, Map.of("x", x), Map.of("y", y));
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1, 33})
  void theResultLandsInTheOutput(int rows) throws OrtException {
    try (Tensor x = Tensor.allocate(pool, inputOf(rows));
        Tensor y = Tensor.allocate(pool, outputOf(rows))) {
      float[] values = fill(x, rows);
      run(x, y);
      assertThat(floatsOf(y)).isEqualTo(Models.layerOf(values));
    }
  }

  @Test
  void viewsAreOfTheTensorsOwnBytes() throws OrtException {
    try (Tensor all = Tensor.allocate(pool, inputOf(8));
        Tensor x = all.slice(3, 2);
        Tensor y = Tensor.allocate(pool, outputOf(2));
        OnnxView input = OnnxView.of(x);
        OnnxView output = OnnxView.of(y)) {
      ByteBuffer given = (ByteBuffer) input.value().getBufferRef().orElseThrow();
      assertThat(MemorySegment.ofBuffer(given).address()).isEqualTo(x.buffer().address());
      for (int seed = 0; seed < 2; seed++) {
        float[] values = fill(x, seed);
        session.run(Map.of("x", input.value()), Map.of("y", output.value())).close();
        assertThat(floatsOf(y)).isEqualTo(Models.layerOf(values));
        assertThat(input.value().getFloatBuffer().get(1)).isEqualTo(values[1]);
      }
    }
  }

  @Test
  void aViewKeepsAClosedTensorsMemoryFromReuse() throws Exception {
    OnnxView input;
    float[] values;
    try (Tensor x = Tensor.allocate(pool, inputOf(4))) {
      values = fill(x, 1);
      input = OnnxView.of(x);
    }
    try (Tensor next = Tensor.allocate(pool, inputOf(4))) {
      fill(next, 2);
      Threads.Started<float[]> elsewhere =
          Threads.start(
              () -> {
                try (input;
                    OrtSession.Result result = session.run(Map.of("x", input.value()))) {
                  return ((OnnxTensor) result.get(0)).getFloatBuffer().array();
                }
              });
      assertThat(elsewhere.result()).isEqualTo(Models.layerOf(values));
    }
    assertThatIllegalStateException().isThrownBy(input::value);
    assertThatIllegalStateException().isThrownBy(input::close);
  }

  @ParameterizedTest
  @CsvSource({
    "BOOL,BOOL",
    "INT8,INT8",
    "UINT8,UINT8",
    "INT16,INT16",
    "INT32,INT32",
    "INT64,INT64",
    "FLOAT16,FLOAT16",
    "BFLOAT16,BFLOAT16",
    "FLOAT32,FLOAT",
    "FLOAT64,DOUBLE"
  })
  void everyTypeThatBothSidesHaveIsPassed(DataType type, TensorProto.DataType onnx)
      throws OrtException {
    int width = type.bitSize() / Byte.SIZE;
    try (OrtSession transpose = Models.transpose(onnx);
        Tensor x = Tensor.allocate(pool, type, 2, 2);
        Tensor y = Tensor.allocate(pool, type, 2, 2)) {
      byte[] bytes = new byte[4 * width];
      bytes[width] = 1;
      x.copyFrom(bytes);
      CisternOnnx.run(transpose, Map.of("x", x), Map.of("y", y));
      y.copyTo(bytes);
      byte[] expected = new byte[4 * width];
      expected[2 * width] = 1;
      assertThat(bytes).isEqualTo(expected);
    }
  }

  @Test
  void aReadLeaseIsAnInputButNoOutput() throws OrtException {
    try (SpillStore store = SpillStore.builder().tier(pool).build();
        Spillable data = store.allocate(inputOf(2).byteSize());
        Tensor y = Tensor.allocate(pool, outputOf(2))) {
      float[] values;
      try (Lease lease = data.write();
          Tensor x = Tensor.of(inputOf(2), lease.buffer())) {
        values = fill(x, 1);
      }
      try (Lease lease = data.read();
          Tensor x = Tensor.of(inputOf(2), lease.buffer());
          Tensor readOnly = Tensor.of(outputOf(2), lease.buffer());
          Tensor other = Tensor.allocate(pool, inputOf(2))) {
        run(x, y);
        assertThat(floatsOf(y)).isEqualTo(Models.layerOf(values));
        assertThatIllegalArgumentException()
            .isThrownBy(() -> run(other, readOnly))
            .withMessageContaining("use write()");
      }
    }
  }

  @Test
  void aRunThatFailsKeepsNoReference() throws OrtException {
    try (Tensor x = Tensor.allocate(pool, inputOf(2));
        Tensor y = Tensor.allocate(pool, outputOf(2));
        Tensor tooShort = Tensor.allocate(pool, outputOf(1));
        Tensor inPlace = Tensor.of(outputOf(2), x.buffer());
        Tensor unsigned = Tensor.allocate(pool, DataType.UINT32, 2, Models.OUTPUTS);
        OrtSession.RunOptions ended = new OrtSession.RunOptions()) {
      assertThrows(OrtException.class, () -> run(x, tooShort));
      assertThrows(
          OrtException.class, () -> CisternOnnx.run(session, Map.of("z", x), Map.of("y", y)));
      ended.setTerminate(true);
      assertThrows(
          OrtException.class,
          () -> CisternOnnx.run(session, Map.of("x", x), Map.of("y", y), ended));
      assertThatIllegalArgumentException()
          .isThrownBy(() -> run(x, inPlace))
          .withMessageContaining("shares bytes");
      assertThatIllegalArgumentException()
          .isThrownBy(() -> run(x, unsigned))
          .withMessageContaining("UINT32");
    }
    assertThat(pool.stats().liveBuffers()).isZero();
  }

  @Test
  void whatTheRuntimeCannotTakeIsRefusedWithAReason() throws OrtException {
    try (MemoryPool device = MemoryPool.builder(FakeMemory.blocks()).build();
        Tensor onDevice = Tensor.allocate(device, inputOf(1));
        MemoryPool unlimited = MemoryPool.builder(Host.memory()).build();
        Tensor huge = Tensor.allocate(unlimited, DataType.FLOAT32, 1 << 29);
        Tensor largest = huge.slice(0, (1 << 29) - 3)) {
      assertThrows(UnsupportedOperationException.class, () -> OnnxView.of(onDevice));
      assertThatIllegalArgumentException()
          .isThrownBy(() -> OnnxView.of(huge))
          .withMessageContaining("run it in slices");
      OnnxView.of(largest).close();
    }
    Tensor closed = Tensor.allocate(pool, inputOf(1));
    closed.close();
    assertThatIllegalStateException().isThrownBy(() -> OnnxView.of(closed));
  }
}
