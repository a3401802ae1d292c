package dev.cistern.vulkan.internal;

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
public final class Shader implements AutoCloseable {
  /// So many dispatches may be under way, each with its own descriptors.
  private static final int SETS = 32;

  private static final int MOST_CONSTANT_BYTES = 128;

  private final VulkanQueue queue;
  private final VkDevice device;
  private final ArrayDeque<Runnable> destructors = new ArrayDeque<>();
  private final long[] sets = new long[SETS];
  private final @Nullable Fence[] lastUses = new Fence[SETS];
  private final long layout;
  private final long pipeline;
  private int next;

  /// `spirv` is a direct buffer.
  public Shader(VulkanQueue queue, ByteBuffer spirv, int bufferCount) {
    this.queue = queue;
    device = queue.vkQueue().getDevice();
    try (Scratch scratch = Scratch.open()) {
      long setLayout = makeSets(bufferCount, scratch);
      var shape =
          VkPipelineLayoutCreateInfo.calloc(scratch)
              .sType$Default()
              .pSetLayouts(scratch.longs(setLayout))
              .pPushConstantRanges(
                  VkPushConstantRange.calloc(1, scratch)
                      .stageFlags(VK_SHADER_STAGE_COMPUTE_BIT)
                      .size(MOST_CONSTANT_BYTES));
      layout =
          make(
              out -> vkCreatePipelineLayout(device, shape, null, out),
              made -> vkDestroyPipelineLayout(device, made, null));
      pipeline = makePipeline(spirv, scratch);
    } catch (RuntimeException | Error fault) {
      destructors.forEach(Runnable::run);
      throw fault;
    }
  }

  /// Submits a dispatch. Each range reaches to the end of its last word, which is the buffer's own
  /// padding unless it is a slice.
  public Fence dispatch(int groups, List<VulkanRange> ranges, int... constants) {
    int slot = next;
    next = (next + 1) % SETS;
    awaitSlot(slot);
    try (Scratch scratch = Scratch.open()) {
      var writes = VkWriteDescriptorSet.calloc(ranges.size(), scratch);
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
                VkDescriptorBufferInfo.calloc(1, scratch)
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
                    commands, compute, layout, 0, scratch.longs(sets[slot]), null);
                vkCmdPushConstants(
                    commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, scratch.ints(constants));
                vkCmdDispatch(commands, groups, 1, 1);
              });
      lastUses[slot] = done;
      return done;
    }
  }

  /// Waits for the dispatches.
  @Override
  public void close() {
    try {
      for (int slot = 0; slot < SETS; slot++) {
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

  /// Returns their layout.
  private long makeSets(int bufferCount, Scratch scratch) {
    var bindings = VkDescriptorSetLayoutBinding.calloc(bufferCount, scratch);
    for (int binding = 0; binding < bufferCount; binding++) {
      bindings
          .get(binding)
          .binding(binding)
          .descriptorType(VK_DESCRIPTOR_TYPE_STORAGE_BUFFER)
          .descriptorCount(1)
          .stageFlags(VK_SHADER_STAGE_COMPUTE_BIT);
    }
    var shape = VkDescriptorSetLayoutCreateInfo.calloc(scratch).sType$Default().pBindings(bindings);
    long setLayout =
        make(
            out -> vkCreateDescriptorSetLayout(device, shape, null, out),
            made -> vkDestroyDescriptorSetLayout(device, made, null));
    var room =
        VkDescriptorPoolCreateInfo.calloc(scratch)
            .sType$Default()
            .maxSets(SETS)
            .pPoolSizes(
                VkDescriptorPoolSize.calloc(1, scratch)
                    .type(VK_DESCRIPTOR_TYPE_STORAGE_BUFFER)
                    .descriptorCount(SETS * bufferCount));
    long pool =
        make(
            out -> vkCreateDescriptorPool(device, room, null, out),
            made -> vkDestroyDescriptorPool(device, made, null));
    var one =
        VkDescriptorSetAllocateInfo.calloc(scratch)
            .sType$Default()
            .descriptorPool(pool)
            .pSetLayouts(scratch.longs(setLayout));
    for (int slot = 0; slot < SETS; slot++) {
      sets[slot] = make(out -> vkAllocateDescriptorSets(device, one, out), _ -> {});
    }
    return setLayout;
  }

  private long makePipeline(ByteBuffer spirv, Scratch scratch) {
    var code = VkShaderModuleCreateInfo.calloc(scratch).sType$Default().pCode(spirv);
    long module =
        make(
            out -> vkCreateShaderModule(device, code, null, out),
            made -> vkDestroyShaderModule(device, made, null));
    var compute = VkComputePipelineCreateInfo.calloc(1, scratch).sType$Default().layout(layout);
    compute
        .stage()
        .sType$Default()
        .stage(VK_SHADER_STAGE_COMPUTE_BIT)
        .module(module)
        .pName(scratch.UTF8("main"));
    return make(
        out -> vkCreateComputePipelines(device, VK_NULL_HANDLE, compute, null, out),
        made -> vkDestroyPipeline(device, made, null));
  }

  private long make(ToIntFunction<LongBuffer> constructor, LongConsumer destructor) {
    try (Scratch scratch = Scratch.open()) {
      LongBuffer out = scratch.mallocLong(1);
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
