package dev.cistern.vulkan;

import dev.cistern.pool.MemoryPool;
import dev.cistern.pool.Strategy;
import dev.cistern.testing.PoolContract;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * The contract on the real driver: each strategy in mapped memory, and the default through staging.
 */
@ParameterizedClass(name = "{0} on {1}")
@MethodSource("cases")
final class ContractTest extends PoolContract {
  @RegisterExtension static final RealDriver DRIVER = RealDriver.watched();

  @Parameter(0)
  Strategy strategy;

  @Parameter(1)
  Visibility visibility;

  static Stream<Arguments> cases() {
    return Stream.concat(
        Stream.of(Arguments.of(Strategy.auto(), Visibility.DEVICE_ONLY)),
        Stream.of(
                Strategy.auto(),
                Strategy.buddy(),
                Strategy.slabs(LIMIT_BYTES, 64, LARGEST_BYTES, LARGEST_BYTES),
                Strategy.regions(),
                Strategy.passThrough())
            .map(strategy -> Arguments.of(strategy, Visibility.DOWNLOAD)));
  }

  @Override
  protected MemoryPool.Builder builder() {
    return MemoryPool.builder(DRIVER.device().memory(Purpose.of(visibility))).strategy(strategy);
  }
}
