import org.jspecify.annotations.NullMarked;

/// Vulkan memory for Cistern's pools, through LWJGL.
///
/// Start at [dev.cistern.vulkan.Vulkan]. Run with `--enable-native-access=dev.cistern,org.lwjgl`,
/// or `=ALL-UNNAMED` on the class path.
@NullMarked
module dev.cistern.vulkan {
  requires static org.jspecify;
  requires org.lwjgl.natives;
  requires transitive dev.cistern;
  requires transitive org.lwjgl.vulkan;

  exports dev.cistern.vulkan;
}
