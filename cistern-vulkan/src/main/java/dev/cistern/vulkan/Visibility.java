package dev.cistern.vulkan;

/// Who touches some memory. Later releases may add values.
public enum Visibility {
  /// Only the device. It is device-local, and has no leases even where the driver would allow them,
  /// so that a program works the same on every GPU. Copies go through staging memory.
  DEVICE_ONLY,
  /// Mostly the host, as for staging. It is host-visible, and not device-local if it can be.
  HOST_ONLY,
  /// The host writes and the device reads. It is host-visible, and device-local if it can be.
  UPLOAD,
  /// The device writes and the host reads. It is host-visible, and cached if it can be.
  DOWNLOAD
}
