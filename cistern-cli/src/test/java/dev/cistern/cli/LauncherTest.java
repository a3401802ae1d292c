package dev.cistern.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Instant;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/// Runs the real launcher in a stand-in checkout, whose build and JDK only say how they were
/// called.
@EnabledOnOs({OS.LINUX, OS.MAC})
class LauncherTest {
  @TempDir Path folder;
  private Path checkout;
  private Path source;

  @BeforeEach
  void layOutACheckout() throws IOException {
    Path root = Path.of(System.getProperty("cistern.root"));
    checkout = folder.resolve("a checkout");
    write(checkout.resolve("cistern"), Files.readString(root.resolve("cistern")));
    for (String script : List.of("scripts/jdk.sh", "scripts/launch.sh")) {
      write(checkout.resolve(script), Files.readString(root.resolve(script)));
    }
    write(checkout.resolve("pom.xml"), "");
    write(checkout.resolve("cistern-core/pom.xml"), "");
    source = write(checkout.resolve("cistern-core/src/main/Source.java"), "");
    write(
        checkout.resolve("build"),
        "#!/bin/sh\necho built; touch \"$(dirname \"$0\")/cistern-cli/target/cistern-cli.jar\"");
    write(folder.resolve("jdk/release"), "JAVA_VERSION=\"25\"\n");
    write(folder.resolve("jdk/bin/javac"), "");
    write(folder.resolve("jdk/bin/java"), "#!/bin/sh\npwd -P; printf '[%s]' \"$@\"; exit 1");
  }

  private static Path write(Path file, String text) throws IOException {
    Files.createDirectories(file.getParent());
    Files.writeString(file, text);
    return Files.setPosixFilePermissions(file, PosixFilePermissions.fromString("rwx------"));
  }

  private Outcome launch() throws Exception {
    ProcessBuilder launcher =
        new ProcessBuilder(checkout.resolve("cistern").toString(), "replay", "my file")
            .directory(folder.toFile());
    launcher.environment().put("JAVA_HOME", folder.resolve("jdk").toString());
    return Outcome.of(launcher, folder);
  }

  @Test
  void theFirstUseBuildsOnStandardErrorAndRunsWhereTheCallerIs() throws Exception {
    Outcome outcome = launch();
    assertThat(outcome.err()).contains("built");
    assertThat(outcome.out()).startsWith(folder.toRealPath() + "\n").endsWith("[replay][my file]");
    assertThat(outcome.status()).isEqualTo(1);
  }

  @Test
  void itBuildsAgainOnlyAfterASourceChanges() throws Exception {
    launch();
    assertThat(launch().err()).isEmpty();
    Files.setLastModifiedTime(source, FileTime.from(Instant.now().plusSeconds(5)));
    assertThat(launch().err()).contains("built");
  }

  @Test
  void aFailedBuildRunsNothing() throws Exception {
    write(checkout.resolve("build"), "#!/bin/sh\nexit 1");
    Outcome outcome = launch();
    assertThat(outcome.status()).isEqualTo(2);
    assertThat(outcome.out()).isEmpty();
  }
}
