import org.jspecify.annotations.NullMarked;

/// Pooled tensors as the inputs and outputs of ONNX Runtime, with no copy.
///
/// Start at [dev.cistern.onnxruntime.CisternOnnx].
@NullMarked
// ONNX Runtime's manifest fixes its name.
@SuppressWarnings({"requires-automatic", "requires-transitive-automatic"})
module dev.cistern.onnxruntime {
  requires static org.jspecify;
  requires transitive com.microsoft.onnxruntime;
  requires transitive dev.cistern;

  exports dev.cistern.onnxruntime;
}
