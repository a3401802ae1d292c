package dev.cistern.cli.device;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class StampsTest {
  private final MemorySegment pages = Arena.ofAuto().allocate(8 * 4096, 4096);

  @ParameterizedTest
  @ValueSource(longs = {1, 7, 8, 9, 4032, 4033, 4096, 4097, 12_345})
  void aChangeToEitherEndShows(long byteSize) {
    MemorySegment buffer = pages.asSlice(64, byteSize);
    for (long offset : new long[] {0, byteSize - 1}) {
      Stamps.write(buffer, 5);
      assertThat(Stamps.firstCorrupted(buffer, 5)).isEqualTo(Stamps.INTACT);
      buffer.set(JAVA_BYTE, offset, (byte) ~buffer.get(JAVA_BYTE, offset));
      assertThat(Stamps.firstCorrupted(buffer, 5)).isEqualTo(offset & -8);
    }
  }

  @Test
  void anEmptyBufferIsIntact() {
    Stamps.write(MemorySegment.NULL, 1);
    assertThat(Stamps.firstCorrupted(MemorySegment.NULL, 1)).isEqualTo(Stamps.INTACT);
  }

  @ParameterizedTest
  @ValueSource(longs = {1, 2, 3, 4, 5, 6, 7})
  void theLossOfAnyPageShows(long page) {
    MemorySegment buffer = pages.asSlice(192);
    Stamps.write(buffer, 1);
    pages.asSlice(page * 4096, 4096).fill((byte) 0);
    assertThat(Stamps.firstCorrupted(buffer, 1)).isEqualTo(page * 4096 - 192);
  }

  @Test
  void anOverlapShowsThoughTheBuffersBeginAtDifferentPlacesInAPage() {
    MemorySegment outer = pages.asSlice(64);
    Stamps.write(outer, 1);
    Stamps.write(pages.asSlice(4096 + 640, 4096), 2);
    assertThat(Stamps.firstCorrupted(outer, 1)).isEqualTo(2 * 4096 - 64);
  }

  @Test
  void aPageThatMovedWithinItsBufferShows() {
    Stamps.write(pages, 1);
    MemorySegment.copy(pages, 4096, pages, 8192, 4096);
    assertThat(Stamps.firstCorrupted(pages, 1)).isEqualTo(8192);
  }
}
