package dev.cistern.pool.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.testing.Log;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;

final class IdleClockTest {
  @RegisterExtension final Log log = new Log();

  @Test
  @Timeout(60)
  void withNoThreadToBeHadItWarnsOnceAndRingsWhenThereIsOne() throws InterruptedException {
    AtomicBoolean isOutOfThreads = new AtomicBoolean(true);
    CountDownLatch rung = new CountDownLatch(1);
    try (ScheduledThreadPoolExecutor timer =
        new ScheduledThreadPoolExecutor(
            1,
            work -> {
              if (isOutOfThreads.get()) {
                throw new OutOfMemoryError("unable to create native thread");
              }
              return new Thread(work);
            })) {
      IdleClock clock = new IdleClock(timer, rung::countDown);
      clock.ringIn(1);
      clock.ringIn(1);
      assertThat(log.about("no thread could be started")).hasSize(1);
      assertThat(timer.getQueue()).isEmpty();

      isOutOfThreads.set(false);
      clock.ringIn(1);
      rung.await();
    }
  }
}
