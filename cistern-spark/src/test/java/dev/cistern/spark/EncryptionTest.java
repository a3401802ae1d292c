package dev.cistern.spark;

import static dev.cistern.spark.Sparks.MIB;
import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.Lease;
import dev.cistern.spill.Spillable;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

final class EncryptionTest extends Rig {
  @BeforeAll
  static void startSpark(@TempDir Path folder) {
    startSpark(folder, Map.of("spark.io.encryption.enabled", "true"));
  }

  @Test
  void sparksOwnSwitchEncryptsTheSpillFile() throws Exception {
    run(
        task -> {
          Spillable data = task.store().allocate(MIB);
          try (Lease lease = data.write()) {
            lease.segment().fill((byte) 'S');
          }
          task.store().spill(MIB);
          Path file = Sparks.spillFilesByDescriptor().keySet().iterator().next();
          assertThat(Files.readString(file, StandardCharsets.ISO_8859_1))
              .hasSize((int) MIB)
              .doesNotContain("SSSSSSSS");
          try (Lease lease = data.read()) {
            assertThat(lease.segment().asByteBuffer().get(12_345)).isEqualTo((byte) 'S');
          }
        });
  }
}
