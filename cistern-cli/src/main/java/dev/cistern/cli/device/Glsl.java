package dev.cistern.cli.device;

import static org.lwjgl.util.shaderc.Shaderc.shaderc_compilation_status_success;
import static org.lwjgl.util.shaderc.Shaderc.shaderc_compile_into_spv;
import static org.lwjgl.util.shaderc.Shaderc.shaderc_compiler_initialize;
import static org.lwjgl.util.shaderc.Shaderc.shaderc_compiler_release;
import static org.lwjgl.util.shaderc.Shaderc.shaderc_compute_shader;
import static org.lwjgl.util.shaderc.Shaderc.shaderc_result_get_bytes;
import static org.lwjgl.util.shaderc.Shaderc.shaderc_result_get_compilation_status;
import static org.lwjgl.util.shaderc.Shaderc.shaderc_result_get_error_message;
import static org.lwjgl.util.shaderc.Shaderc.shaderc_result_release;

import dev.cistern.vulkan.VulkanQueue;
import java.util.Objects;

/// Compiles the GLSL source of a compute shader with shaderc.
final class Glsl {
  private Glsl() {}

  static Shader compile(VulkanQueue queue, String name, String source, int bufferCount) {
    long compiler = shaderc_compiler_initialize();
    long result =
        shaderc_compile_into_spv(compiler, source, shaderc_compute_shader, name, "main", 0);
    try {
      if (shaderc_result_get_compilation_status(result) != shaderc_compilation_status_success) {
        throw new IllegalArgumentException(shaderc_result_get_error_message(result));
      }
      return new Shader(
          queue, Objects.requireNonNull(shaderc_result_get_bytes(result)), bufferCount);
    } finally {
      shaderc_result_release(result);
      shaderc_compiler_release(compiler);
    }
  }
}
