package dev.cistern.cli.device;

import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.cli.Outcome;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.util.HexFormat;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/// What must hold on a machine that has neither a driver nor a toolkit.
class WithoutCudaTest {
  @TempDir Path folder;

  @Test
  void theCommandsSayWhatToInstall() throws Exception {
    Outcome devices = withNoDriver("devices", "--json");
    assertThat(devices.json().required("devices").findValuesAsString("device"))
        .startsWith("host", "dry")
        .doesNotContain("cuda:0");
    assertThat(devices.json().at("/unavailable/0/reason").asString()).contains("Install NVIDIA's");
    withNoDriver("demo", "--device", "cuda:0").assertFailed(2, "cuInit", "Install NVIDIA's");
  }

  @Test
  void theShippedPtxWasMadeFromTheSourceAsItIs() throws Exception {
    byte[] source = Files.readAllBytes(Path.of("src/main/cuda/kernels.cu"));
    assertThat(Path.of("src/main/resources/dev/cistern/cli/kernels.ptx"))
        .content()
        .as("the PTX, which scripts/ptx makes again")
        .contains(HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(source)));
  }

  private Outcome withNoDriver(Object... args) throws Exception {
    return Outcome.of(Outcome.command("-Dcistern.cuda.library=libabsent.so", args), folder);
  }
}
