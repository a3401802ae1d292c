package dev.cistern.cli.replay;

import dev.cistern.pool.Strategy;
import dev.cistern.trace.Trace;
import java.util.Iterator;
import java.util.List;
import java.util.function.Function;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Option;
import picocli.CommandLine.TypeConversionException;

/// The strategy that `--strategy` names.
///
/// @param maxPooledBytes the size above which a buffer must be requested as dedicated
public record NamedStrategy(String name, Function<Trace, Strategy> forTrace, long maxPooledBytes) {
  private static final String PASS_THROUGH = "pass-through";

  static final List<NamedStrategy> ALL =
      List.of(
          new NamedStrategy("auto", Strategy.auto()),
          new NamedStrategy("buddy", Strategy.buddy()),
          new NamedStrategy("slabs", TraceSlabs::strategyFor, TraceSlabs.MAX_SUPERBLOCK_BYTES),
          new NamedStrategy("regions", Strategy.regions()),
          new NamedStrategy(PASS_THROUGH, Strategy.passThrough()));

  private NamedStrategy(String name, Strategy strategy) {
    this(name, _ -> strategy, Long.MAX_VALUE);
  }

  boolean isPooling() {
    return !name.equals(PASS_THROUGH);
  }

  /// The option `--strategy`.
  public static final class StrategyOption {
    @Option(
        names = "--strategy",
        paramLabel = "NAME",
        defaultValue = "auto",
        converter = Names.class,
        completionCandidates = Names.class,
        description = "One of ${COMPLETION-CANDIDATES}. The default is ${DEFAULT-VALUE}.")
    @SuppressWarnings("NullAway.Init") // picocli sets the default.
    private NamedStrategy strategy;

    public NamedStrategy strategy() {
      return strategy;
    }
  }

  /// Gives picocli both the names for the help and the strategy for a name.
  static final class Names implements Iterable<String>, ITypeConverter<NamedStrategy> {
    @Override
    public Iterator<String> iterator() {
      return ALL.stream().map(NamedStrategy::name).iterator();
    }

    @Override
    public NamedStrategy convert(String name) {
      for (NamedStrategy strategy : ALL) {
        if (strategy.name().equals(name)) {
          return strategy;
        }
      }
      throw new TypeConversionException("'" + name + "' is not one of " + String.join(", ", this));
    }
  }
}
