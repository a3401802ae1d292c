package dev.cistern.cli.output;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import picocli.CommandLine.TypeConversionException;

class SizesTest {
  @ParameterizedTest
  @CsvSource({
    "0, 0",
    "1000, 1000",
    "12B, 12",
    "1k, 1024",
    "512M, 536870912",
    "512Mi, 536870912",
    "1.5G, 1610612736",
    ".5g, 536870912",
    "4GiB, 4294967296",
    "8.4 GiB, 9019431321",
    "9223372036854775807, 9223372036854775807"
  })
  void unitsAreBinary(String text, long bytes) {
    assertThat(new Sizes().convert(text)).isEqualTo(bytes);
  }

  @ParameterizedTest
  @CsvSource({
    "'', not a size",
    "GiB, not a size",
    "1e9, not a size",
    "'1,5G', not a size",
    "4Q, not a size",
    "-1, negative",
    "1.5, not a whole number",
    "4GB, write 4GiB",
    "8EiB, too large",
    "9223372036854775808, too large"
  })
  void aBadSizeIsRefusedWithItsFault(String text, String fault) {
    assertThatThrownBy(() -> new Sizes().convert(text))
        .isInstanceOf(TypeConversionException.class)
        .hasMessageContaining(fault);
  }

  @ParameterizedTest
  @CsvSource({"0, 0 B", "1023, 1023 B", "1536, 1.5 KiB", "7013335044, 6.53 GiB"})
  void aSizeIsWordedInItsLargestUnit(long bytes, String words) {
    assertThat(Sizes.format(bytes)).isEqualTo(words);
  }
}
