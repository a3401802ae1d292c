/// Pooled tensors as ONNX Runtime's inputs and outputs. It uses only the public API of each.
@NullMarked
package dev.cistern.onnxruntime;

import org.jspecify.annotations.NullMarked;
