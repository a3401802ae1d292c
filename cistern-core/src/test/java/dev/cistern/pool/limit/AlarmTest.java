package dev.cistern.pool.limit;

import static org.assertj.core.api.Assertions.assertThat;

import dev.cistern.testing.Log;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.Semaphore;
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
      Alarm alarm = new Alarm(timer, rung::countDown);
      alarm.schedule(1);
      alarm.schedule(1);
      assertThat(log.about("no thread could be started")).hasSize(1);
      assertThat(timer.getQueue()).isEmpty();

      isOutOfThreads.set(false);
      alarm.schedule(1);
      rung.await();
    }
  }

  @Test
  @Timeout(60)
  void aTaskThatBlocksHoldsUpNoOtherAlarmAndNeverRunsTwiceAtOnce() throws InterruptedException {
    Semaphore entered = new Semaphore(0);
    Semaphore mayLeave = new Semaphore(0);
    Alarm slow =
        new Alarm(
            () -> {
              entered.release();
              mayLeave.acquireUninterruptibly();
            });
    slow.schedule(1);
    entered.acquire();
    slow.schedule(1);

    CountDownLatch rung = new CountDownLatch(1);
    new Alarm(rung::countDown).schedule(1_000_000);
    rung.await();
    assertThat(entered.availablePermits()).isZero();

    mayLeave.release(2);
    entered.acquire();
  }
}
