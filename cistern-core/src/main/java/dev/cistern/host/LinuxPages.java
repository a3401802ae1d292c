package dev.cistern.host;

import dev.cistern.internal.BlockOwner;
import dev.cistern.internal.Bytes;
import dev.cistern.spi.Block;
import dev.cistern.spi.VirtualMemory;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/// Linux's virtual memory. The kernel puts memory behind a page when it is first touched, so a
/// commit has only to say where huge pages may go.
///
/// They may go only in aligned units that are committed whole. Anywhere else, touching one page
/// would make its uncharged neighbours resident, and the kernel would refill pages given back.
final class LinuxPages implements VirtualMemory {
  /// `address` and `byteSize` are the aligned part of what was mapped.
  record Mapping(
      long address,
      long byteSize,
      long mappedAddress,
      long mappedBytes,
      boolean huge,
      Lifetime lifetime,
      BlockOwner owner)
      implements Block, BlockOwner.Tracked {}

  private final long pageBytes = Libc.pageBytes();

  /// With larger base pages, a huge page is 32 MiB or more: too coarse to be worth charging.
  private final long unitBytes = pageBytes == 4096 ? 2L << 20 : pageBytes;

  @Override
  public long pageBytes() {
    return pageBytes;
  }

  @Override
  public long preferredCommitBytes() {
    return unitBytes;
  }

  @Override
  public @Nullable Block reserve(long byteSize) {
    return map(byteSize, unitBytes);
  }

  /// The slack needed for alignment stays mapped: untouched, it costs only addresses.
  @Nullable Mapping map(long byteSize, long byteAlignment) {
    long mappedBytes = Bytes.saturatedSum(byteSize, Math.max(0, byteAlignment - pageBytes));
    long mapped = Libc.map(mappedBytes);
    if (mapped == 0) {
      return null;
    }
    // EINVAL says that this kernel has no huge pages to keep out.
    int errno = Libc.advise(mapped, mappedBytes, Libc.MADV_NOHUGEPAGE);
    if (errno != 0 && errno != Libc.EINVAL) {
      unmap(mapped, mappedBytes);
      return null;
    }
    boolean huge = errno == 0 && unitBytes > pageBytes;
    return new Mapping(
        Bytes.alignUp(mapped, byteAlignment),
        byteSize,
        mapped,
        mappedBytes,
        huge,
        new Lifetime(),
        new BlockOwner());
  }

  @Override
  public boolean commit(Block reservation, long offset, long byteSize) {
    long from = Bytes.alignUp(reservation.address() + offset, unitBytes);
    long to = (reservation.address() + offset + byteSize) & -unitBytes;
    if (((Mapping) reservation).huge() && from < to) {
      // A refusal costs only speed.
      int _ = Libc.advise(from, to - from, Libc.MADV_HUGEPAGE);
    }
    return true;
  }

  @Override
  public void decommit(Block reservation, long offset, long byteSize) {
    BlockOwner.requireNone(reservation);
    Objects.checkFromIndexSize(offset, byteSize, reservation.byteSize());
    ((Mapping) reservation).lifetime().use(() -> discard(reservation, offset, byteSize));
  }

  private void discard(Block reservation, long offset, long byteSize) {
    long address = reservation.address() + offset;
    if (((Mapping) reservation).huge()) {
      long from = address & -unitBytes;
      long end = reservation.address() + reservation.byteSize();
      long to = Math.min(Bytes.alignUp(address + byteSize, unitBytes), end);
      check("madvise(MADV_NOHUGEPAGE)", Libc.advise(from, to - from, Libc.MADV_NOHUGEPAGE));
    }
    check("madvise(MADV_DONTNEED)", Libc.advise(address, byteSize, Libc.MADV_DONTNEED));
  }

  @Override
  public void release(Block reservation) {
    BlockOwner.requireNone(reservation);
    Mapping mapping = (Mapping) reservation;
    mapping.lifetime().end(() -> unmap(mapping.mappedAddress(), mapping.mappedBytes()));
  }

  private static void unmap(long address, long byteSize) {
    if (!Libc.unmap(address, byteSize)) {
      throw new IllegalStateException(
          "munmap failed. The process may have as many mappings as vm.max_map_count allows.");
    }
  }

  private static void check(String call, int errno) {
    if (errno != 0) {
      throw new IllegalStateException(
          ("%s failed with errno %d. The process may have locked its memory, or have as many"
                  + " mappings as vm.max_map_count allows.")
              .formatted(call, errno));
    }
  }
}
