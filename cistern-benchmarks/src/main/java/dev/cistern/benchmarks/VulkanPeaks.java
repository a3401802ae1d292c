package dev.cistern.benchmarks;

import static dev.cistern.benchmarks.contenders.Entrant.CISTERN_VULKAN;
import static dev.cistern.benchmarks.contenders.Entrant.VMA_VULKAN;
import static dev.cistern.benchmarks.contenders.Entrant.VMA_VULKAN_DEFAULT;

import dev.cistern.benchmarks.Table.Column;
import dev.cistern.benchmarks.contenders.Entrant;
import dev.cistern.benchmarks.contenders.Slots;
import dev.cistern.benchmarks.contenders.VulkanContender;
import dev.cistern.trace.Trace;
import dev.cistern.trace.TraceException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Locale;

/// The most `VkDeviceMemory` that Cistern and VMA hold on a trace, from a cold start.
///
/// @param vmaBytes under the better of VMA's two searches
record VulkanPeaks(String trace, long liveBytes, long cisternBytes, long vmaBytes) {
  /// Sizes are divided by this, so that the traces fit in lavapipe's heap.
  private static final int DIVISOR = 4;

  static List<VulkanPeaks> measure(Path folder) throws TraceException {
    List<VulkanPeaks> all = new ArrayList<>();
    for (String name : List.of("lm-infer-1024", "lm-small-step")) {
      Trace trace = Trace.read(folder.resolve(name + ".pickle"));
      all.add(
          new VulkanPeaks(
              name + " at 1/" + DIVISOR + " size",
              trace.peakLiveBytes() / DIVISOR,
              peakOf(CISTERN_VULKAN, trace),
              Math.min(peakOf(VMA_VULKAN, trace), peakOf(VMA_VULKAN_DEFAULT, trace))));
    }
    return all;
  }

  static String table(List<VulkanPeaks> all) {
    return Table.of(
        List.of(
            Column.text("Peak MiB of VkDeviceMemory"),
            Column.number("Live"),
            Column.number("cistern-vulkan"),
            Column.number("VMA")),
        all.stream()
            .map(
                one ->
                    List.of(
                        one.trace,
                        mebibytes(one.liveBytes),
                        mebibytes(one.cisternBytes),
                        mebibytes(one.vmaBytes)))
            .toList());
  }

  private static long peakOf(Entrant entrant, Trace trace) {
    try (VulkanContender contender = (VulkanContender) entrant.open()) {
      Slots slots = contender.slots(trace.bufferCount());
      BitSet live = new BitSet();
      long peakBytes = 0;
      for (int event = 0; event < trace.eventCount(); event++) {
        int buffer = trace.buffer(event);
        live.flip(buffer);
        if (trace.isAllocation(event)) {
          slots.allocate(buffer, Math.toIntExact(Math.max(1, trace.byteSize(buffer) / DIVISOR)));
          peakBytes = Math.max(peakBytes, contender.heldBytes());
        } else {
          slots.free(buffer);
        }
      }
      live.stream().forEach(slots::free);
      return peakBytes;
    }
  }

  private static String mebibytes(long bytes) {
    return String.format(Locale.ROOT, "%,.1f", bytes / (double) (1 << 20));
  }
}
