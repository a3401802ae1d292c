package dev.cistern.spill.disk;

import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.testing.Sizes;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

final class FileSpaceTest {
  @Test
  void roomNeverOverlapsOrPassesTheLimitAndAllComesBack() {
    Random random = new Random(1);
    FileSpace space = new FileSpace(5000);
    BitSet used = new BitSet();
    List<long[]> taken = new ArrayList<>();
    for (int step = 0; step < 20_000 || !taken.isEmpty(); step++) {
      long byteSize = Math.min(space.freeBytes(), Sizes.logUniform(random, 1000));
      boolean takes = step < 20_000 && byteSize > 0 && (taken.isEmpty() || random.nextInt(5) < 3);
      long[] extents = takes ? space.take(byteSize) : taken.remove(random.nextInt(taken.size()));
      int before = used.cardinality();
      for (int index = 0; index < extents.length; index += 2) {
        used.set((int) extents[index], (int) (extents[index] + extents[index + 1]), takes);
      }
      if (takes) {
        taken.add(extents);
        assertThat(used.cardinality()).isEqualTo(before + byteSize);
      } else {
        space.give(extents);
      }
      assertThat(space.usedBytes()).isEqualTo(used.cardinality());
      assertThat(space.usedEnd()).isEqualTo(used.length()).isLessThanOrEqualTo(5000);
    }
  }

  @Test
  void writtenRoomIsToldFromHolesAndSurvivesTruncationAsAsked() {
    Random random = new Random(2);
    FileSpace space = new FileSpace(5000);
    BitSet used = new BitSet();
    BitSet written = new BitSet();
    List<long[]> taken = new ArrayList<>();
    for (int step = 0; step < 20_000; step++) {
      long wantedBytes = Sizes.logUniform(random, 1000);
      long writtenFreeBytes = space.writtenFreeBytes();
      int action = random.nextInt(8);
      if (action < 2) {
        boolean isWritten = action == 0;
        long byteSize =
            Math.min(
                wantedBytes, isWritten ? writtenFreeBytes : space.freeBytes() - writtenFreeBytes);
        long[] extents =
            isWritten ? space.takeWritten(byteSize) : space.takeUnwrittenFirst(byteSize);
        BitSet bits = bitsOf(extents);
        assertThat(bits.cardinality()).isEqualTo(byteSize);
        assertThat(bits.stream().allMatch(bit -> !used.get(bit) && written.get(bit) == isWritten))
            .isTrue();
        used.or(bits);
        taken.add(extents);
      } else if (action == 2) {
        written.clear((int) space.truncate(wantedBytes), 5000);
        assertThat(space.writtenFreeBytes())
            .isGreaterThanOrEqualTo(Math.min(wantedBytes, writtenFreeBytes));
      } else if (action < 6 && !taken.isEmpty()) {
        long[] extents = taken.remove(random.nextInt(taken.size()));
        if (random.nextBoolean()) {
          space.markWritten(extents);
          written.or(bitsOf(extents));
        }
        used.andNot(bitsOf(extents));
        space.give(extents);
      }
      assertThat(space.writtenFreeBytes())
          .isEqualTo(written.stream().filter(bit -> !used.get(bit)).count());
      assertThat(space.usedEnd()).isEqualTo(used.length());
    }
  }

  private static BitSet bitsOf(long[] extents) {
    BitSet bits = new BitSet();
    for (int index = 0; index < extents.length; index += 2) {
      bits.set((int) extents[index], (int) (extents[index] + extents[index + 1]));
    }
    return bits;
  }
}
