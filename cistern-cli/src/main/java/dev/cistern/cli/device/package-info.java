/// The device that `--device` names, its pool, and the kernels and shaders that run on it. Also
/// `cistern devices`.
///
/// Of the command line it may use only `output`. No other package calls CUDA or Vulkan.
@NullMarked
package dev.cistern.cli.device;

import org.jspecify.annotations.NullMarked;
