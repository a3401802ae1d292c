package dev.cistern.vulkan;

import static org.lwjgl.vulkan.VK10.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
import static org.lwjgl.vulkan.VK10.VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
import static org.lwjgl.vulkan.VK10.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
import static org.lwjgl.vulkan.VK10.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;

import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/// Ranks memory types for a purpose.
final class TypeChoice {
  private record Wish(int flag, boolean isWanted) {}

  private static final Wish LOCAL = new Wish(VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, true);
  private static final Wish REMOTE = new Wish(VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, false);
  private static final Wish HIDDEN = new Wish(VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT, false);
  private static final Wish CACHED = new Wish(VK_MEMORY_PROPERTY_HOST_CACHED_BIT, true);
  private static final Wish UNCACHED = new Wish(VK_MEMORY_PROPERTY_HOST_CACHED_BIT, false);
  private static final Wish COHERENT = new Wish(VK_MEMORY_PROPERTY_HOST_COHERENT_BIT, true);

  private TypeChoice() {}

  /// Returns every type that has what is required, best first: a wish counts for more than all
  /// later ones together, and the driver's order settles ties.
  ///
  /// @throws IllegalArgumentException if there is none
  static List<MemoryType> rank(List<MemoryType> types, Purpose purpose, int usageFlags) {
    int required =
        purpose.visibility() == Visibility.DEVICE_ONLY
            ? VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
            : VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
    List<Wish> wishes = wishesOf(purpose);
    List<MemoryType> ranked =
        types.stream()
            .filter(type -> (purpose.typeMask() & (1 << type.index())) != 0)
            .filter(type -> type.has(required) && (usageFlags & ~type.usageFlags()) == 0)
            .sorted(Comparator.comparingInt(type -> misses(type, wishes)))
            .toList();
    if (ranked.isEmpty()) {
      throw new IllegalArgumentException(
          ("This device has no %s. Allow more types or another visibility; for a usage from an"
                  + " extension, make your own VkBuffer and bind it.")
              .formatted(purpose));
    }
    return ranked;
  }

  private static int misses(MemoryType type, List<Wish> wishes) {
    int misses = 0;
    for (Wish wish : wishes) {
      misses = 2 * misses + (type.has(wish.flag()) == wish.isWanted() ? 0 : 1);
    }
    return misses;
  }

  private static List<Wish> wishesOf(Purpose purpose) {
    List<Wish> stated =
        switch (purpose.caching()) {
          case DEFAULT -> List.of();
          case CACHED -> List.of(CACHED);
          case UNCACHED -> List.of(UNCACHED);
          case CACHED_COHERENT -> List.of(CACHED, COHERENT);
          case UNCACHED_COHERENT -> List.of(UNCACHED, COHERENT);
        };
    return switch (purpose.visibility()) {
      // The part of a GPU's memory that the host can see is small, and is left for uploads.
      case DEVICE_ONLY -> List.of(HIDDEN);
      case HOST_ONLY -> join(stated, REMOTE, CACHED, COHERENT);
      case UPLOAD -> join(stated, LOCAL, COHERENT, UNCACHED);
      case DOWNLOAD -> join(stated, CACHED, COHERENT, REMOTE);
    };
  }

  private static List<Wish> join(List<Wish> first, Wish... rest) {
    return Stream.concat(first.stream(), Stream.of(rest)).toList();
  }
}
