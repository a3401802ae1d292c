package dev.cistern.cli;

import java.io.IOException;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import net.razorvine.pickle.Pickler;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class BadInputTest {
  @TempDir Path folder;

  private Outcome replay(byte[] contents) throws IOException {
    return Outcome.of("replay", Files.write(folder.resolve("bad.pickle"), contents), "--json");
  }

  @Test
  void aMissingFileOrADirectoryGetsOneLine() {
    Outcome.of("replay", folder.resolve("absent")).assertFailed(2, "absent", "no such file");
    Outcome.of("replay", folder).assertFailed(2, "directory");
  }

  @Test
  void anEmptyFileGetsOneLine() throws IOException {
    replay(new byte[0]).assertFailed(2, "bad.pickle", "empty");
  }

  @Test
  void aTruncatedFileGetsOneLine() throws IOException {
    byte[] whole = Files.readAllBytes(Recording.random(1).writeIn(folder));
    replay(Arrays.copyOf(whole, whole.length / 2)).assertFailed(2, "truncated");
  }

  @Test
  void aForeignFileGetsOneLine() throws IOException {
    Outcome.of("replay", Files.writeString(folder.resolve("notes"), "Dear reader"))
        .assertFailed(2, "not a PyTorch memory snapshot");
    replay(new Pickler().dumps(List.of(1, 2))).assertFailed(2, "not a PyTorch memory snapshot");
  }

  @Test
  void aPickleThatNamesAClassGetsOneLine() throws IOException {
    replay(new Pickler().dumps(BigDecimal.TEN)).assertFailed(2, "Python class");
  }

  @Test
  void aNegativeSizeGetsOneLine() throws IOException {
    Outcome.of("replay", new Recording().allocate(-1).writeIn(folder)).assertFailed(2, "negative");
  }

  @Test
  void aFileThatOutgrowsTheHeapGetsOneLine() throws Exception {
    byte[] emptyDicts = new byte[8 << 20];
    for (int i = 0; i < emptyDicts.length; i += 2) {
      emptyDicts[i] = '}';
      emptyDicts[i + 1] = 'a';
    }
    System.arraycopy(new byte[] {(byte) 0x80, 4, ']', (byte) 0x94}, 0, emptyDicts, 0, 4);
    Path file = Files.write(folder.resolve("swollen.pickle"), emptyDicts);
    Outcome.inHeap("32m", folder, "replay", file).assertFailed(2, "Java heap", "-Xmx");
  }
}
