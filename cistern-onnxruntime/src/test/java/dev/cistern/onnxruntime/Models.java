package dev.cistern.onnxruntime;

import ai.onnx.proto.OnnxMl.GraphProto;
import ai.onnx.proto.OnnxMl.ModelProto;
import ai.onnx.proto.OnnxMl.NodeProto;
import ai.onnx.proto.OnnxMl.OperatorSetIdProto;
import ai.onnx.proto.OnnxMl.TensorProto;
import ai.onnx.proto.OnnxMl.ValueInfoProto;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.util.List;

/** Small models from "x" to "y", whose first dimension is the batch. */
final class Models {
  static final int INPUTS = 64;
  static final int OUTPUTS = 32;

  private Models() {}

  /** Returns relu(x w). Its weights are small whole numbers, so its results are exact. */
  static OrtSession layer() throws OrtException {
    TensorProto.Builder weights =
        TensorProto.newBuilder()
            .setName("w")
            .setDataType(TensorProto.DataType.FLOAT_VALUE)
            .addDims(INPUTS)
            .addDims(OUTPUTS);
    for (int index = 0; index < INPUTS * OUTPUTS; index++) {
      weights.addFloatData(weight(index));
    }
    return open(
        GraphProto.newBuilder()
            .addInitializer(weights)
            .addNode(node("MatMul", "product", "x", "w"))
            .addNode(node("Relu", "y", "product"))
            .addInput(batchOf("x", TensorProto.DataType.FLOAT, INPUTS))
            .addOutput(batchOf("y", TensorProto.DataType.FLOAT, OUTPUTS)));
  }

  /** Returns what {@link #layer} gives, worked out in Java. */
  static float[] layerOf(float[] x) {
    float[] y = new float[x.length / INPUTS * OUTPUTS];
    for (int index = 0; index < y.length; index++) {
      float sum = 0;
      for (int k = 0; k < INPUTS; k++) {
        sum += x[index / OUTPUTS * INPUTS + k] * weight(k * OUTPUTS + index % OUTPUTS);
      }
      y[index] = Math.max(0, sum);
    }
    return y;
  }

  /** Returns a model that swaps the axes of a matrix of two columns. */
  static OrtSession transpose(TensorProto.DataType type) throws OrtException {
    ValueInfoProto.Builder output = ValueInfoProto.newBuilder().setName("y");
    output.getTypeBuilder().getTensorTypeBuilder().setElemType(type.getNumber());
    return open(
        GraphProto.newBuilder()
            .addNode(node("Transpose", "y", "x"))
            .addInput(batchOf("x", type, 2))
            .addOutput(output));
  }

  private static float weight(int index) {
    return index % 7 - 3;
  }

  static NodeProto.Builder node(String operation, String output, String... inputs) {
    return NodeProto.newBuilder()
        .setOpType(operation)
        .addAllInput(List.of(inputs))
        .addOutput(output);
  }

  static ValueInfoProto.Builder batchOf(String name, TensorProto.DataType type, int width) {
    ValueInfoProto.Builder value = ValueInfoProto.newBuilder().setName(name);
    var tensor = value.getTypeBuilder().getTensorTypeBuilder().setElemType(type.getNumber());
    tensor.getShapeBuilder().addDimBuilder().setDimParam("batch");
    tensor.getShapeBuilder().addDimBuilder().setDimValue(width);
    return value;
  }

  static OrtSession open(GraphProto.Builder graph) throws OrtException {
    ModelProto model =
        ModelProto.newBuilder()
            .setIrVersion(8)
            .addOpsetImport(OperatorSetIdProto.newBuilder().setVersion(16))
            .setGraph(graph.setName("test"))
            .build();
    try (OrtSession.SessionOptions options = new OrtSession.SessionOptions()) {
      options.setIntraOpNumThreads(1);
      return OrtEnvironment.getEnvironment().createSession(model.toByteArray(), options);
    }
  }
}
