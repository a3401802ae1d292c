package dev.cistern.cli.replay;

import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Option;
import picocli.CommandLine.TypeConversionException;

/// The option `--passes`.
final class Passes {
  /// Each pass adds a figure to a replay's result, which must stay printable.
  private static final int MAX_PASSES = 1_000_000;

  @Option(
      names = "--passes",
      paramLabel = "N",
      defaultValue = "1",
      converter = Converter.class,
      description = "How often to run the trace on one pool. The default is ${DEFAULT-VALUE}.")
  private int count;

  int count() {
    return count;
  }

  static final class Converter implements ITypeConverter<Integer> {
    @Override
    public Integer convert(String text) {
      int count = text.matches("\\d{1,9}") ? Integer.parseInt(text) : 0;
      if (count < 1 || count > MAX_PASSES) {
        throw new TypeConversionException("'" + text + "' is not from 1 to " + MAX_PASSES);
      }
      return count;
    }
  }
}
