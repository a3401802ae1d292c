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
  private CisternOnnx() {}

  /// Runs `session`, which reads `inputs` and writes `outputs` where they are. Each output must
  /// have the type and shape that the model gives it.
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
      Map<String, OnnxTensor> read = new HashMap<>();
      for (Map.Entry<String, Tensor> input : inputs.entrySet()) {
        views.add(OnnxView.of(input.getValue()));
        read.put(input.getKey(), views.getLast().value());
      }
      Map<String, OnnxTensor> written = new HashMap<>();
      for (Map.Entry<String, Tensor> output : outputs.entrySet()) {
        views.add(OnnxView.of(output.getValue()));
        requireWritable(output.getKey(), views.getLast(), views.subList(0, views.size() - 1));
        written.put(output.getKey(), views.getLast().value());
      }
      session.run(read, Set.of(), written, options).close();
    } finally {
      views.forEach(OnnxView::close);
    }
  }

  /// The runtime checks neither, and would give wrong numbers.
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
