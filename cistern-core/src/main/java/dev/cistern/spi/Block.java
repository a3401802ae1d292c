package dev.cistern.spi;

/// A piece of memory, or of address space, that a [MemoryResource] gave out.
///
/// A resource may put whatever it needs in its blocks. A pool reads only these two numbers, and
/// hands the same object back.
public interface Block {
  /// Returns the number of usable bytes.
  long byteSize();

  /// Returns the address of the first byte. Not called unless [MemoryResource#hasAddresses()].
  default long address() {
    throw new UnsupportedOperationException(this + " has no address.");
  }
}
