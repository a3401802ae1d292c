package dev.cistern.examples;

import ai.onnx.proto.OnnxMl.ModelProto;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import com.google.protobuf.TextFormat;
import dev.cistern.host.Host;
import dev.cistern.onnxruntime.CisternOnnx;
import dev.cistern.pool.MemoryPool;
import dev.cistern.tensor.DataType;
import dev.cistern.tensor.Tensor;
import java.io.IOException;
import java.util.Arrays;
import java.util.Map;

/// Runs a model that reads and writes pooled tensors where they are.
final class OnnxExample {
  /// y = x * x, for floats of any shape. A real program would load a file.
  private static final String SQUARE =
      """
      ir_version: 7
      opset_import { version: 13 }
      graph {
        name: "square"
        node { op_type: "Mul" input: "x" input: "x" output: "y" }
        input { name: "x" type { tensor_type { elem_type: 1 } } }
        output { name: "y" type { tensor_type { elem_type: 1 } } }
      }
      """;

  void main() throws IOException, OrtException {
    byte[] model = TextFormat.parse(SQUARE, ModelProto.class).toByteArray();
    try (OrtSession session = OrtEnvironment.getEnvironment().createSession(model);
        MemoryPool pool = MemoryPool.builder(Host.memory()).limit(64 << 20).build();
        Tensor x = Tensor.allocate(pool, DataType.FLOAT32, 2, 2);
        Tensor y = Tensor.allocate(pool, DataType.FLOAT32, 2, 2)) {
      x.copyFrom(new float[] {1, 2, 3, 4});
      CisternOnnx.run(session, Map.of("x", x), Map.of("y", y));

      float[] squares = new float[4];
      y.copyTo(squares);
      IO.println("Squares " + Arrays.toString(squares));
    }
  }
}
