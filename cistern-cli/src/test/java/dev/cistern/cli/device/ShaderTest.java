package dev.cistern.cli.device;

import static dev.cistern.testing.Stamps.check;
import static dev.cistern.testing.Stamps.stamped;
import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.MemoryBuffer;
import dev.cistern.vulkan.Purpose;
import dev.cistern.vulkan.RealDriver;
import dev.cistern.vulkan.Visibility;
import dev.cistern.vulkan.Vulkan;
import dev.cistern.vulkan.VulkanAllocator;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class ShaderTest {
  @RegisterExtension static final RealDriver DRIVER = RealDriver.watched();

  private static final String NUMBERS =
      """
      #version 450
      layout(local_size_x = 64) in;
      layout(binding = 0) buffer Words { uint words[]; };
      layout(push_constant) uniform Constants { uint first; };
      void main() {
        uint index = gl_GlobalInvocationID.x;
        if (index < words.length()) words[index] = first + index;
      }
      """;

  @ParameterizedTest
  @EnumSource(Visibility.class)
  void aShaderWritesThroughASliceOfASliceAndLeavesItsNeighbours(Visibility visibility) {
    Purpose purpose = Purpose.of(visibility);
    try (VulkanAllocator allocator = VulkanAllocator.builder(DRIVER.device()).build();
        Shader numbers = Glsl.compile(DRIVER.device().queue(), "numbers", NUMBERS, 1);
        MemoryBuffer before = stamped(allocator.allocate(4096, purpose), 1);
        MemoryBuffer whole = stamped(allocator.allocate(4096, purpose), 2);
        MemoryBuffer after = stamped(allocator.allocate(4096, purpose), 3);
        MemoryBuffer outer = whole.slice(1024, 2048);
        MemoryBuffer inner = outer.slice(512, 400)) {
      assertThat(List.of(before.block(), after.block())).containsOnly(whole.block());
      numbers.dispatch(16, List.of(Vulkan.rangeOf(inner)), 7000).await();

      int[] expected = new int[1024];
      Arrays.setAll(expected, at -> at >= 384 && at < 484 ? 7000 + at - 384 : 0x02020202);
      int[] words = new int[1024];
      whole.copyTo(MemorySegment.ofArray(words));
      assertThat(words).isEqualTo(expected);
      check(before, 1);
      check(after, 3);
    }
  }
}
