package dev.cistern.cli.output;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class OutputFileTest {
  @TempDir Path folder;

  private OutputFile checked(Path path) throws Failure {
    return OutputFile.checked(path, folder.resolve("input"));
  }

  @Test
  void aWriteThatFailsHalfwayLeavesTheOldFileAndNoDraft() throws Exception {
    Path path = Files.writeString(folder.resolve("out"), "old");
    OutputFile.Contents halfWritten =
        out -> {
          out.append("half").flush();
          throw new IOException("No space left on device");
        };
    assertThatThrownBy(() -> checked(path).write(halfWritten)).hasMessageContaining("No space");
    assertThat(path).hasContent("old");
    assertThat(folder.toFile().list()).containsExactly("out");
  }

  @Test
  void aReplacedFileKeepsItsLinkAndItsPermissions() throws Exception {
    Path real = Files.writeString(folder.resolve("real"), "old");
    Files.setPosixFilePermissions(real, PosixFilePermissions.fromString("rw-r-----"));
    Path link = Files.createSymbolicLink(folder.resolve("link"), real);
    checked(link).write(out -> out.write("new"));
    assertThat(link).isSymbolicLink();
    assertThat(real).hasContent("new");
    assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(real)))
        .isEqualTo("rw-r-----");
  }

  @Test
  void aPipeIsWrittenToAndNotReplaced() throws Exception {
    Path pipe = folder.resolve("pipe");
    assertThat(new ProcessBuilder("mkfifo", pipe.toString()).start().waitFor()).isZero();
    Process reader = new ProcessBuilder("cat", pipe.toString()).start();
    try {
      checked(pipe).write(out -> out.write("through"));
      assertThat(Files.isRegularFile(pipe)).isFalse();
      assertThat(reader.getInputStream()).hasContent("through");
    } finally {
      reader.destroy();
    }
  }
}
