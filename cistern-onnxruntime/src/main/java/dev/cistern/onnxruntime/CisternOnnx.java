package dev.cistern.onnxruntime;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import dev.cistern.tensor.Tensor;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/// Runs ONNX Runtime sessions on pooled tensors.
///
/// What the runtime allocates for itself, for weights and intermediate values, is outside every
/// limit of Cistern's.
public final class CisternOnnx {
  /// A value that is both an input and an output of the graph. The runtime replaces the bound
  /// output with the input, so it neither checks the output's shape nor writes its bytes.
  private record PassThrough(OnnxView input, OnnxView output) {}

  private CisternOnnx() {}

  /// Runs `session`, which reads `inputs` and writes `outputs` where they are. Each output must
  /// have the type and shape that the model gives it. An output that is also an input of the graph
  /// receives a copy of that input.
  ///
  /// The memory stays valid until this returns, even if another thread closes a tensor meanwhile.
  ///
  /// @throws IllegalArgumentException if an output is read-only or shares bytes with another of the
  ///   tensors; or as [OnnxView#of] does
  /// @throws UnsupportedOperationException if the host cannot touch a tensor's memory, or only
  ///   while it is mapped
  /// @throws IllegalStateException if a tensor or the session is closed
  /// @throws OrtException if a name, type or shape is not the model's, or the run fails
  public static void run(
      OrtSession session, Map<String, Tensor> inputs, Map<String, Tensor> outputs)
      throws OrtException {
    runWith(session, inputs, outputs, null);
  }

  /// Does the same with options, through which another thread can end the run.
  public static void run(
      OrtSession session,
      Map<String, Tensor> inputs,
      Map<String, Tensor> outputs,
      OrtSession.RunOptions options)
      throws OrtException {
    runWith(session, inputs, outputs, Objects.requireNonNull(options));
  }

  private static void runWith(
      OrtSession session,
      Map<String, Tensor> inputs,
      Map<String, Tensor> outputs,
      OrtSession.@Nullable RunOptions options)
      throws OrtException {
    Objects.requireNonNull(session);
    List<OnnxView> views = new ArrayList<>();
    try {
      Map<String, OnnxView> inputViews = new HashMap<>();
      for (Map.Entry<String, Tensor> input : inputs.entrySet()) {
        views.add(OnnxView.of(input.getValue()));
        inputViews.put(input.getKey(), views.getLast());
      }
      Map<String, OnnxView> outputViews = new HashMap<>();
      for (Map.Entry<String, Tensor> output : outputs.entrySet()) {
        views.add(OnnxView.of(output.getValue()));
        requireWritable(output.getKey(), views.getLast(), views.subList(0, views.size() - 1));
        outputViews.put(output.getKey(), views.getLast());
      }
      List<PassThrough> passThroughs = findPassThroughs(inputViews, outputViews);
      session.run(valuesOf(inputViews), Set.of(), valuesOf(outputViews), options).close();
      passThroughs.forEach(each -> each.output.copyFrom(each.input));
    } finally {
      views.forEach(OnnxView::close);
    }
  }

  /// Names are unique in a graph, so an input and an output of the same name are one value.
  private static List<PassThrough> findPassThroughs(
      Map<String, OnnxView> inputs, Map<String, OnnxView> outputs) throws OrtException {
    List<PassThrough> found = new ArrayList<>();
    for (Map.Entry<String, OnnxView> entry : outputs.entrySet()) {
      OnnxView input = inputs.get(entry.getKey());
      if (input == null) {
        continue;
      }
      OnnxView output = entry.getValue();
      if (!output.spec().equals(input.spec())) {
        throw new OrtException(
            OrtException.OrtErrorCode.ORT_INVALID_ARGUMENT,
            "The output \"%s\" is also an input, so it must be %s as the input is, but is %s."
                .formatted(entry.getKey(), input.spec(), output.spec()));
      }
      found.add(new PassThrough(input, output));
    }
    return found;
  }

  private static Map<String, OnnxTensor> valuesOf(Map<String, OnnxView> views) {
    Map<String, OnnxTensor> values = new HashMap<>();
    views.forEach((name, view) -> values.put(name, view.value()));
    return values;
  }

  /// Refuses an output that is read-only or overlaps another tensor. The runtime checks neither,
  /// and would give wrong results.
  private static void requireWritable(String name, OnnxView output, List<OnnxView> others) {
    if (output.isReadOnly()) {
      throw new IllegalArgumentException(
          "The output \"" + name + "\" was leased with read(): use write().");
    }
    if (others.stream().anyMatch(output::overlaps)) {
      throw new IllegalArgumentException(
          "The output \"" + name + "\" shares bytes with an input or another output.");
    }
  }
}
