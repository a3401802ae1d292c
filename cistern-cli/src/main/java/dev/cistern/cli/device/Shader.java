package dev.cistern.cli.device;

import static org.lwjgl.vulkan.VK10.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
import static org.lwjgl.vulkan.VK10.VK_NULL_HANDLE;
import static org.lwjgl.vulkan.VK10.VK_PIPELINE_BIND_POINT_COMPUTE;
import static org.lwjgl.vulkan.VK10.VK_SHADER_STAGE_COMPUTE_BIT;
import static org.lwjgl.vulkan.VK10.VK_SUCCESS;
import static org.lwjgl.vulkan.VK10.vkAllocateDescriptorSets;
import static org.lwjgl.vulkan.VK10.vkCmdBindDescriptorSets;
import static org.lwjgl.vulkan.VK10.vkCmdBindPipeline;
import static org.lwjgl.vulkan.VK10.vkCmdDispatch;
import static org.lwjgl.vulkan.VK10.vkCmdPushConstants;
import static org.lwjgl.vulkan.VK10.vkCreateComputePipelines;
import static org.lwjgl.vulkan.VK10.vkCreateDescriptorPool;
import static org.lwjgl.vulkan.VK10.vkCreateDescriptorSetLayout;
import static org.lwjgl.vulkan.VK10.vkCreatePipelineLayout;
import static org.lwjgl.vulkan.VK10.vkCreateShaderModule;
import static org.lwjgl.vulkan.VK10.vkDestroyDescriptorPool;
import static org.lwjgl.vulkan.VK10.vkDestroyDescriptorSetLayout;
import static org.lwjgl.vulkan.VK10.vkDestroyPipeline;
import static org.lwjgl.vulkan.VK10.vkDestroyPipelineLayout;
import static org.lwjgl.vulkan.VK10.vkDestroyShaderModule;
import static org.lwjgl.vulkan.VK10.vkUpdateDescriptorSets;

import dev.cistern.spi.Fence;
import dev.cistern.vulkan.VulkanQueue;
import dev.cistern.vulkan.VulkanRange;
import java.nio.ByteBuffer;
import java.nio.LongBuffer;
import java.util.ArrayDeque;
import java.util.List;
import java.util.function.LongConsumer;
import java.util.function.ToIntFunction;
import org.jspecify.annotations.Nullable;
import org.lwjgl.system.MemoryStack;
import org.lwjgl.vulkan.VkComputePipelineCreateInfo;
import org.lwjgl.vulkan.VkDescriptorBufferInfo;
import org.lwjgl.vulkan.VkDescriptorPoolCreateInfo;
import org.lwjgl.vulkan.VkDescriptorPoolSize;
import org.lwjgl.vulkan.VkDescriptorSetAllocateInfo;
import org.lwjgl.vulkan.VkDescriptorSetLayoutBinding;
import org.lwjgl.vulkan.VkDescriptorSetLayoutCreateInfo;
import org.lwjgl.vulkan.VkDevice;
import org.lwjgl.vulkan.VkPipelineLayoutCreateInfo;
import org.lwjgl.vulkan.VkPushConstantRange;
import org.lwjgl.vulkan.VkShaderModuleCreateInfo;
import org.lwjgl.vulkan.VkWriteDescriptorSet;

/// A compute shader on one queue, with storage buffers at bindings from 0 up and integers as push
/// constants. Not thread-safe.
final class Shader implements AutoCloseable {
  /// The most dispatches in flight at once. Each has its own descriptor set.
  private static final int MAX_DISPATCHES = 32;

  /// The size of push constants that every device supports.
  private static final int MAX_CONSTANT_BYTES = 128;

  private final VulkanQueue queue;
  private final VkDevice device;
  private final ArrayDeque<Runnable> destructors = new ArrayDeque<>();
  private final long[] sets = new long[MAX_DISPATCHES];
  private final @Nullable Fence[] lastUses = new Fence[MAX_DISPATCHES];
  private final long layout;
  private final long pipeline;
  private int next;

  /// `spirv` is a direct buffer.
  Shader(VulkanQueue queue, ByteBuffer spirv, int bufferCount) {
    this.queue = queue;
    device = queue.vkQueue().getDevice();
    try (MemoryStack stack = MemoryStack.stackPush()) {
      long setLayout = makeSets(bufferCount, stack);
      var layoutInfo =
          VkPipelineLayoutCreateInfo.calloc(stack)
              .sType$Default()
              .pSetLayouts(stack.longs(setLayout))
              .pPushConstantRanges(
                  VkPushConstantRange.calloc(1, stack)
                      .stageFlags(VK_SHADER_STAGE_COMPUTE_BIT)
                      .size(MAX_CONSTANT_BYTES));
      layout =
          make(
              out -> vkCreatePipelineLayout(device, layoutInfo, null, out),
              made -> vkDestroyPipelineLayout(device, made, null));
      pipeline = makePipeline(spirv, stack);
    } catch (RuntimeException | Error fault) {
      destructors.forEach(Runnable::run);
      throw fault;
    }
  }

  /// Submits a dispatch. Each range is rounded up to whole 4-byte words. The extra bytes are the
  /// buffer's own padding, unless the buffer is a slice.
  Fence dispatch(int groups, List<VulkanRange> ranges, int... constants) {
    int slot = next;
    next = (next + 1) % MAX_DISPATCHES;
    awaitSlot(slot);
    try (MemoryStack stack = MemoryStack.stackPush()) {
      var writes = VkWriteDescriptorSet.calloc(ranges.size(), stack);
      for (int binding = 0; binding < ranges.size(); binding++) {
        VulkanRange range = ranges.get(binding);
        writes
            .get(binding)
            .sType$Default()
            .dstSet(sets[slot])
            .dstBinding(binding)
            .descriptorCount(1)
            .descriptorType(VK_DESCRIPTOR_TYPE_STORAGE_BUFFER)
            .pBufferInfo(
                VkDescriptorBufferInfo.calloc(1, stack)
                    .buffer(range.buffer())
                    .offset(range.offset())
                    .range((range.byteSize() + 3) & -4));
      }
      vkUpdateDescriptorSets(device, writes, null);
      Fence done =
          queue.submit(
              commands -> {
                int compute = VK_PIPELINE_BIND_POINT_COMPUTE;
                vkCmdBindPipeline(commands, compute, pipeline);
                vkCmdBindDescriptorSets(
                    commands, compute, layout, 0, stack.longs(sets[slot]), null);
                vkCmdPushConstants(
                    commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, stack.ints(constants));
                vkCmdDispatch(commands, groups, 1, 1);
              });
      lastUses[slot] = done;
      return done;
    }
  }

  /// Waits for the dispatches in flight, and destroys the pipeline.
  @Override
  public void close() {
    try {
      for (int slot = 0; slot < MAX_DISPATCHES; slot++) {
        awaitSlot(slot);
      }
    } finally {
      destructors.forEach(Runnable::run);
    }
  }

  private void awaitSlot(int slot) {
    Fence lastUse = lastUses[slot];
    if (lastUse != null) {
      lastUse.await();
    }
  }

  /// Allocates the descriptor sets, and returns their layout.
  private long makeSets(int bufferCount, MemoryStack stack) {
    var bindings = VkDescriptorSetLayoutBinding.calloc(bufferCount, stack);
    for (int binding = 0; binding < bufferCount; binding++) {
      bindings
          .get(binding)
          .binding(binding)
          .descriptorType(VK_DESCRIPTOR_TYPE_STORAGE_BUFFER)
          .descriptorCount(1)
          .stageFlags(VK_SHADER_STAGE_COMPUTE_BIT);
    }
    var layoutInfo =
        VkDescriptorSetLayoutCreateInfo.calloc(stack).sType$Default().pBindings(bindings);
    long setLayout =
        make(
            out -> vkCreateDescriptorSetLayout(device, layoutInfo, null, out),
            made -> vkDestroyDescriptorSetLayout(device, made, null));
    var poolInfo =
        VkDescriptorPoolCreateInfo.calloc(stack)
            .sType$Default()
            .maxSets(MAX_DISPATCHES)
            .pPoolSizes(
                VkDescriptorPoolSize.calloc(1, stack)
                    .type(VK_DESCRIPTOR_TYPE_STORAGE_BUFFER)
                    .descriptorCount(MAX_DISPATCHES * bufferCount));
    long pool =
        make(
            out -> vkCreateDescriptorPool(device, poolInfo, null, out),
            made -> vkDestroyDescriptorPool(device, made, null));
    var setInfo =
        VkDescriptorSetAllocateInfo.calloc(stack)
            .sType$Default()
            .descriptorPool(pool)
            .pSetLayouts(stack.longs(setLayout));
    for (int slot = 0; slot < MAX_DISPATCHES; slot++) {
      sets[slot] = make(out -> vkAllocateDescriptorSets(device, setInfo, out), _ -> {});
    }
    return setLayout;
  }

  private long makePipeline(ByteBuffer spirv, MemoryStack stack) {
    var code = VkShaderModuleCreateInfo.calloc(stack).sType$Default().pCode(spirv);
    long module =
        make(
            out -> vkCreateShaderModule(device, code, null, out),
            made -> vkDestroyShaderModule(device, made, null));
    var compute = VkComputePipelineCreateInfo.calloc(1, stack).sType$Default().layout(layout);
    compute
        .stage()
        .sType$Default()
        .stage(VK_SHADER_STAGE_COMPUTE_BIT)
        .module(module)
        .pName(stack.UTF8("main"));
    return make(
        out -> vkCreateComputePipelines(device, VK_NULL_HANDLE, compute, null, out),
        made -> vkDestroyPipeline(device, made, null));
  }

  private long make(ToIntFunction<LongBuffer> constructor, LongConsumer destructor) {
    try (MemoryStack stack = MemoryStack.stackPush()) {
      LongBuffer out = stack.mallocLong(1);
      int result = constructor.applyAsInt(out);
      if (result != VK_SUCCESS) {
        throw new IllegalStateException("Cannot load a shader: VkResult " + result + ".");
      }
      long made = out.get(0);
      destructors.addFirst(() -> destructor.accept(made));
      return made;
    }
  }
}
