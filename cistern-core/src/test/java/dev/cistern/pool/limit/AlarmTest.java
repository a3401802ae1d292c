package dev.cistern.pool.limit;

import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.testing.Log;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;

final class AlarmTest {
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
      Alarm clock = new Alarm(timer, rung::countDown);
      clock.schedule(1);
      clock.schedule(1);
      assertThat(log.about("no thread could be started")).hasSize(1);
      assertThat(timer.getQueue()).isEmpty();

      isOutOfThreads.set(false);
      clock.schedule(1);
      rung.await();
    }
  }
}
