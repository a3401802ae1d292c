package dev.cistern.onnxruntime;

import static dev.cistern.onnxruntime.Models.node;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.junit.jupiter.api.Named.named;

import ai.onnx.proto.OnnxMl.AttributeProto;
import ai.onnx.proto.OnnxMl.AttributeProto.AttributeType;
import ai.onnx.proto.OnnxMl.GraphProto;
import ai.onnx.proto.OnnxMl.NodeProto;
import ai.onnx.proto.OnnxMl.TensorProto;
import ai.onnx.proto.OnnxMl.ValueInfoProto;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import dev.cistern.tensor.DataType;
import dev.cistern.tensor.Tensor;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Outputs that no operator has to compute, so that the runtime could skip the bound buffer. */
final class OutputsTest extends Rig {
  private static final float[] VALUES = {1, -2, 3, -4};
  private static final float[] STALE = {9, 9, 9, 9};

  @Test
  void anOutputThatIsAlsoAnInputIsWritten() throws OrtException {
    try (OrtSession model = Models.open(graph(node("Neg", "y", "x")).addOutput(matrix("x")));
        Tensor x = matrixOf(VALUES);
        Tensor sameAsX = matrixOf(STALE);
        Tensor y = matrixOf(STALE)) {
      CisternOnnx.run(model, Map.of("x", x), Map.of("x", sameAsX, "y", y));
      assertThat(floatsOf(sameAsX)).isEqualTo(VALUES);
      assertThat(floatsOf(y)).containsExactly(-1, 2, -3, 4);
      assertThat(floatsOf(x)).isEqualTo(VALUES);
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 3})
  void aGraphWithNoOperatorCopiesItsInput(int rows) throws OrtException {
    try (OrtSession model = Models.open(passThrough());
        Tensor x = Tensor.allocate(pool, DataType.FLOAT32, rows, 2);
        Tensor sameAsX = Tensor.allocate(pool, DataType.FLOAT32, rows, 2)) {
      float[] values = fill(x, 1);
      fill(sameAsX, 2);
      CisternOnnx.run(model, Map.of("x", x), Map.of("x", sameAsX));
      assertThat(floatsOf(sameAsX)).isEqualTo(values);
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 3})
  void anOutputThatIsAlsoAnInputMustHaveItsShape(int rows) throws OrtException {
    try (OrtSession model = Models.open(passThrough());
        Tensor x = matrixOf(VALUES);
        Tensor output = Tensor.allocate(pool, DataType.FLOAT32, rows, 2)) {
      float[] before = fill(output, 1);
      assertThatExceptionOfType(OrtException.class)
          .isThrownBy(() -> CisternOnnx.run(model, Map.of("x", x), Map.of("x", output)))
          .withMessageContainingAll("\"x\"", x.spec().toString(), output.spec().toString());
      assertThat(floatsOf(output)).isEqualTo(before);
    }
  }

  @Test
  void anInputIsNotCopiedToAnOutputThatTheModelLacks() throws OrtException {
    try (OrtSession model = Models.open(graph(node("Neg", "y", "x")));
        Tensor x = matrixOf(VALUES);
        Tensor output = matrixOf(STALE)) {
      assertThatExceptionOfType(OrtException.class)
          .isThrownBy(() -> CisternOnnx.run(model, Map.of("x", x), Map.of("x", output)));
      assertThat(floatsOf(output)).isEqualTo(STALE);
    }
  }

  @Test
  void anOutputThatIsAnOmittedInputGetsItsDefault() throws OrtException {
    try (OrtSession model = Models.open(passThrough().addInitializer(constant("x")));
        Tensor output = matrixOf(STALE)) {
      CisternOnnx.run(model, Map.of(), Map.of("x", output));
      assertThat(floatsOf(output)).isEqualTo(VALUES);
    }
  }

  @Test
  void twoOutputsThatAreOneValueAreBothWritten() throws OrtException {
    GraphProto.Builder graph =
        graph(node("Neg", "y", "x"), node("Identity", "alias", "y"), node("Neg", "twin", "x"))
            .addOutput(matrix("alias"))
            .addOutput(matrix("twin"));
    try (OrtSession model = Models.open(graph);
        Tensor x = matrixOf(VALUES);
        Tensor y = matrixOf(STALE);
        Tensor alias = matrixOf(STALE);
        Tensor twin = matrixOf(STALE)) {
      CisternOnnx.run(model, Map.of("x", x), Map.of("y", y, "alias", alias, "twin", twin));
      assertThat(List.of(y, alias, twin))
          .allSatisfy(output -> assertThat(floatsOf(output)).containsExactly(-1, 2, -3, 4));
    }
  }

  /** In each of these graphs, "y" comes out as {@link #VALUES} when "x" holds them. */
  static List<Named<GraphProto.Builder>> graphsThatComputeNothing() {
    AttributeProto.Builder value =
        AttributeProto.newBuilder().setName("value").setType(AttributeType.TENSOR);
    GraphProto.Builder loopBody =
        GraphProto.newBuilder()
            .addInput(scalar("round", TensorProto.DataType.INT64))
            .addInput(scalar("again", TensorProto.DataType.BOOL))
            .addInput(matrix("carried"))
            .addOutput(scalar("again", TensorProto.DataType.BOOL))
            .addOutput(matrix("carried"));
    NodeProto.Builder loop =
        node("Loop", "y", "count", "", "x").addAttribute(subgraph("body", loopBody));
    return List.of(
        named("an initializer", graph().addInitializer(constant("y"))),
        named("a constant", graph(node("Constant", "y").addAttribute(value.setT(constant(""))))),
        named(
            "a folded constant",
            graph(node("Neg", "negated", "w"), node("Neg", "y", "negated"))
                .addInitializer(constant("w"))),
        named("Identity", graph(node("Identity", "y", "x"))),
        named("Dropout", graph(node("Dropout", "y", "x"))),
        named("Reshape", graph(node("Shape", "shape", "x"), node("Reshape", "y", "x", "shape"))),
        named(
            "an optional's element",
            graph(node("Optional", "some", "x"), node("OptionalGetElement", "y", "some"))),
        named(
            "a sequence's element",
            graph(node("SequenceConstruct", "all", "x"), node("SequenceAt", "y", "all", "count"))
                .addInitializer(count(0))),
        named(
            "a branch that gives the input",
            branchOf(GraphProto.newBuilder().addNode(node("Identity", "result", "x")))),
        named(
            "a branch that gives an initializer",
            branchOf(GraphProto.newBuilder().addInitializer(constant("result")))),
        named("a loop of no rounds", graph(loop).addInitializer(count(0))),
        named("a loop that passes its state on", graph(loop).addInitializer(count(2))));
  }

  @ParameterizedTest
  @MethodSource("graphsThatComputeNothing")
  void anOutputThatNeedsNoComputingIsWritten(GraphProto.Builder graph) throws OrtException {
    try (OrtSession model = Models.open(graph);
        Tensor x = matrixOf(VALUES);
        Tensor y = matrixOf(STALE)) {
      CisternOnnx.run(model, Map.of("x", x), Map.of("y", y));
      assertThat(floatsOf(y)).isEqualTo(VALUES);
    }
  }

  @ParameterizedTest
  @MethodSource("graphsThatComputeNothing")
  void anOutputThatNeedsNoComputingMustHaveItsShape(GraphProto.Builder graph) throws OrtException {
    try (OrtSession model = Models.open(graph);
        Tensor x = matrixOf(VALUES);
        Tensor y = Tensor.allocate(pool, DataType.FLOAT32, 3, 2)) {
      assertThatExceptionOfType(OrtException.class)
          .isThrownBy(() -> CisternOnnx.run(model, Map.of("x", x), Map.of("y", y)));
    }
  }

  private Tensor matrixOf(float[] values) {
    Tensor tensor = Tensor.allocate(pool, DataType.FLOAT32, 2, 2);
    tensor.copyFrom(values);
    return tensor;
  }

  /** Returns a graph from "x" to "y". */
  private static GraphProto.Builder graph(NodeProto.Builder... nodes) {
    GraphProto.Builder graph = GraphProto.newBuilder().addInput(matrix("x")).addOutput(matrix("y"));
    List.of(nodes).forEach(graph::addNode);
    return graph;
  }

  private static GraphProto.Builder passThrough() {
    return GraphProto.newBuilder().addInput(matrix("x")).addOutput(matrix("x"));
  }

  /** The condition depends on "x", so that the optimiser cannot remove the branch. */
  private static GraphProto.Builder branchOf(GraphProto.Builder branch) {
    branch.addOutput(matrix("result"));
    return graph(
        node("Size", "size", "x"),
        node("Equal", "condition", "size", "size"),
        node("If", "y", "condition")
            .addAttribute(subgraph("then_branch", branch))
            .addAttribute(subgraph("else_branch", branch)));
  }

  private static AttributeProto.Builder subgraph(String name, GraphProto.Builder graph) {
    return AttributeProto.newBuilder()
        .setName(name)
        .setType(AttributeType.GRAPH)
        .setG(graph.setName(name));
  }

  private static ValueInfoProto.Builder matrix(String name) {
    return Models.batchOf(name, TensorProto.DataType.FLOAT, 2);
  }

  private static ValueInfoProto.Builder scalar(String name, TensorProto.DataType type) {
    ValueInfoProto.Builder value = ValueInfoProto.newBuilder().setName(name);
    value.getTypeBuilder().getTensorTypeBuilder().setElemType(type.getNumber()).getShapeBuilder();
    return value;
  }

  private static TensorProto.Builder count(long count) {
    return TensorProto.newBuilder()
        .setName("count")
        .setDataType(TensorProto.DataType.INT64_VALUE)
        .addInt64Data(count);
  }

  private static TensorProto.Builder constant(String name) {
    TensorProto.Builder constant =
        TensorProto.newBuilder()
            .setName(name)
            .setDataType(TensorProto.DataType.FLOAT_VALUE)
            .addDims(2)
            .addDims(2);
    for (float value : VALUES) {
      constant.addFloatData(value);
    }
    return constant;
  }
}
