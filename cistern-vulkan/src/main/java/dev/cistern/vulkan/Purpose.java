package dev.cistern.vulkan;

import static org.lwjgl.vulkan.VK10.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;

import java.util.Objects;
import org.jspecify.annotations.Nullable;

/// What memory is for, from which Cistern chooses its type. Immutable.
///
/// ```java
/// Purpose results = Purpose.of(Visibility.DOWNLOAD).caching(Caching.CACHED_COHERENT);
/// ```
public final class Purpose {
  private final Visibility visibility;
  private final int usageFlags;
  private final Caching caching;
  private final int typeMask;

  private Purpose(Visibility visibility, int usageFlags, Caching caching, int typeMask) {
    this.visibility = Objects.requireNonNull(visibility);
    this.usageFlags = usageFlags;
    this.caching = Objects.requireNonNull(caching);
    this.typeMask = typeMask;
  }

  /// Returns the purpose of a storage buffer, in any type of memory that has `visibility`.
  public static Purpose of(Visibility visibility) {
    return new Purpose(visibility, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT, Caching.DEFAULT, -1);
  }

  /// Returns this purpose with other `VkBufferUsageFlags`. Those of Vulkan 1.0 can be had, and
  /// `SHADER_DEVICE_ADDRESS` if the device has addresses. Transfers are always allowed.
  public Purpose usageFlags(int usageFlags) {
    return new Purpose(visibility, usageFlags, caching, typeMask);
  }

  /// Returns this purpose with a preference for caching.
  public Purpose caching(Caching caching) {
    return new Purpose(visibility, usageFlags, caching, typeMask);
  }

  /// Returns this purpose, kept to the memory types whose bits are set, as in `memoryTypeBits`.
  public Purpose typeMask(int typeMask) {
    return new Purpose(visibility, usageFlags, caching, typeMask);
  }

  /// Returns who touches the memory.
  public Visibility visibility() {
    return visibility;
  }

  /// Returns the `VkBufferUsageFlags`.
  public int usageFlags() {
    return usageFlags;
  }

  /// Returns the preference for caching.
  public Caching caching() {
    return caching;
  }

  /// Returns the allowed memory types, a bit for each.
  public int typeMask() {
    return typeMask;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Purpose that
        && visibility == that.visibility
        && usageFlags == that.usageFlags
        && caching == that.caching
        && typeMask == that.typeMask;
  }

  @Override
  @SuppressWarnings("EnumOrdinal")
  public int hashCode() {
    return ((typeMask * 31 + usageFlags) * 31 + caching.ordinal()) * 31 + visibility.ordinal();
  }

  @Override
  public String toString() {
    return "%s memory for usage 0x%x%s%s"
        .formatted(
            visibility,
            usageFlags,
            caching == Caching.DEFAULT ? "" : ", " + caching,
            typeMask == -1 ? "" : ", of the types 0x%x".formatted(typeMask));
  }
}
