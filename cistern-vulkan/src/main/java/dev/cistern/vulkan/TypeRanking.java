package dev.cistern.vulkan;

import static org.lwjgl.vulkan.VK10.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
import static org.lwjgl.vulkan.VK10.VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
import static org.lwjgl.vulkan.VK10.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
import static org.lwjgl.vulkan.VK10.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;

import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/// Ranks memory types for a purpose.
final class TypeRanking {
  private record Preference(int flag, boolean isWanted) {}

  private static final Preference DEVICE_LOCAL =
      new Preference(VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, true);
  private static final Preference NOT_DEVICE_LOCAL =
      new Preference(VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, false);
  private static final Preference NOT_HOST_VISIBLE =
      new Preference(VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT, false);
  private static final Preference CACHED = new Preference(VK_MEMORY_PROPERTY_HOST_CACHED_BIT, true);
  private static final Preference UNCACHED =
      new Preference(VK_MEMORY_PROPERTY_HOST_CACHED_BIT, false);
  private static final Preference COHERENT =
      new Preference(VK_MEMORY_PROPERTY_HOST_COHERENT_BIT, true);

  private TypeRanking() {}

  /// Returns every type that has the required flags and usages, best first. A preference outweighs
  /// all later ones together, and the driver's order breaks ties.
  ///
  /// @throws IllegalArgumentException if there is none
  static List<MemoryType> rank(List<MemoryType> types, Purpose purpose, int usageFlags) {
    int required =
        purpose.visibility() == Visibility.DEVICE_ONLY
            ? VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
            : VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
    List<Preference> preferences = preferencesOf(purpose);
    List<MemoryType> ranked =
        types.stream()
            .filter(type -> (purpose.typeMask() & (1 << type.index())) != 0)
            .filter(type -> type.has(required) && (usageFlags & ~type.usageFlags()) == 0)
            .sorted(Comparator.comparingInt(type -> penalty(type, preferences)))
            .toList();
    if (ranked.isEmpty()) {
      throw new IllegalArgumentException(
          ("This device has no %s. Allow more types or another visibility; for a usage from an"
                  + " extension, make your own VkBuffer and bind it.")
              .formatted(purpose));
    }
    return ranked;
  }

  /// Returns a bit for each unmet preference, with the first preference as the highest bit.
  private static int penalty(MemoryType type, List<Preference> preferences) {
    int penalty = 0;
    for (Preference preference : preferences) {
      penalty = 2 * penalty + (type.has(preference.flag()) == preference.isWanted() ? 0 : 1);
    }
    return penalty;
  }

  private static List<Preference> preferencesOf(Purpose purpose) {
    List<Preference> stated =
        switch (purpose.caching()) {
          case DEFAULT -> List.of();
          case CACHED -> List.of(CACHED);
          case UNCACHED -> List.of(UNCACHED);
          case CACHED_COHERENT -> List.of(CACHED, COHERENT);
          case UNCACHED_COHERENT -> List.of(UNCACHED, COHERENT);
        };
    return switch (purpose.visibility()) {
      // The part of a GPU's memory that the host can see is small, and is left for uploads.
      case DEVICE_ONLY -> List.of(NOT_HOST_VISIBLE);
      case HOST_ONLY -> join(stated, NOT_DEVICE_LOCAL, CACHED, COHERENT);
      case UPLOAD -> join(stated, DEVICE_LOCAL, COHERENT, UNCACHED);
      case DOWNLOAD -> join(stated, CACHED, COHERENT, NOT_DEVICE_LOCAL);
    };
  }

  private static List<Preference> join(List<Preference> first, Preference... rest) {
    return Stream.concat(first.stream(), Stream.of(rest)).toList();
  }
}
