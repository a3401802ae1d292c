package dev.cistern.races.soak;

import dev.cistern.MemoryExhaustedException;
import dev.cistern.races.soak.Event.Risk;
import dev.cistern.spill.SpillException;
import java.util.Collections;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CancellationException;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/// One thread of a round. It does random operations, and judges what each one throws.
final class Worker {
  /// Each operation, as many times as its weight.
  private static final List<Event> DECK =
      Stream.of(Event.values()).flatMap(e -> Collections.nCopies(e.weight, e).stream()).toList();

  /// A slow machine takes longer over a round, rather than missing the rarer events.
  private static final int FEWEST_OPERATIONS = 150;

  private final Judge judge;
  private final SplittableRandom random;
  private final List<World> worlds;
  private final List<Worker> crew;
  private final Thread thread;

  /// Only some workers are ever interrupted, so that the rest can tell an interrupt is false.
  private final boolean isInterruptible;

  private volatile boolean isStopped;

  Worker(
      Judge judge,
      SplittableRandom random,
      List<World> worlds,
      List<Worker> crew,
      Thread.Builder kind,
      boolean isInterruptible) {
    this.judge = judge;
    this.random = random;
    this.worlds = worlds;
    this.crew = crew;
    this.isInterruptible = isInterruptible;
    thread = kind.unstarted(this::work);
  }

  void start() {
    thread.start();
  }

  void stop() {
    isStopped = true;
  }

  void join() throws InterruptedException {
    thread.join();
  }

  private void work() {
    for (long done = 0; !isStopped || done < FEWEST_OPERATIONS; done++) {
      Event operation = World.any(random, DECK);
      World world = World.any(random, worlds);
      Gauge.beginOperation();
      // Other workers' interrupts seldom meet a wait or a move. These always do, if there is one.
      if (random.nextInt(16) == 0) {
        interrupt();
      }
      try {
        if (perform(operation, new Turn(judge, random, world))) {
          judge.count(operation);
          judge.count(thread.isVirtual() ? Event.ON_VIRTUAL_THREAD : Event.ON_PLATFORM_THREAD);
        }
      } catch (InterruptedException | RuntimeException thrown) {
        requireAllowed(thrown, operation, world);
      }
      judge.require(!Thread.interrupted() || isInterruptible, "An interrupt came from nowhere.");
      if (thread.isVirtual() && random.nextInt(16) == 0) {
        LockSupport.parkNanos(1); // Nothing else makes a busy virtual thread share its carrier.
      }
    }
  }

  /// Returns false if the operation found nothing to work on.
  private boolean perform(Event operation, Turn turn) throws InterruptedException {
    return switch (operation) {
      case ALLOCATE -> Requests.allocate(turn);
      case ALLOCATE_REQUEST -> Requests.allocateRequest(turn);
      case TRY_ALLOCATE -> Requests.tryAllocate(turn);
      case ALLOCATE_WITH_DEADLINE -> Requests.allocateWithDeadline(turn);
      case ALLOCATE_ALL -> Requests.allocateAll(turn);
      case BURST -> Requests.burst(turn);
      case ARENA -> Requests.arena(turn);
      case TURNSTILE -> Requests.passTurnstile(turn);
      case FILL_QUOTA -> Requests.fillQuota(turn);
      case CLOSE -> turn.withBuffer(held -> held.checkAndClose(judge));
      case CLOSE_EAGERLY -> turn.withBuffer(held -> Uses.closeEagerly(turn, held));
      case SLICE -> turn.withBuffer(held -> Uses.slice(turn, held));
      case LEASE -> turn.withHostBuffer(held -> Uses.lease(turn, held));
      case SHARED_LEASE -> turn.withHostBuffer(held -> Uses.sharedLease(turn, held));
      case COPY -> turn.withHostBuffer(held -> Uses.copy(turn, held));
      case QUEUE_WORK -> turn.withBuffer(held -> Uses.closeUnderQueuedWork(turn, held));
      case SPILLABLE_ALLOCATE -> new Spills(turn).allocate();
      case SPILLABLE_READ -> new Spills(turn).read();
      case SPILLABLE_WRITE -> new Spills(turn).write();
      case SHARED_READ -> new Spills(turn).readKeepsake();
      case LEASE_ALL -> new Spills(turn).leaseAll();
      case ADOPT -> new Spills(turn).adopt();
      case DETACH -> new Spills(turn).detach();
      case PREFETCH -> new Spills(turn).prefetch();
      case SPILL -> new Spills(turn).spill();
      case SPILLABLE_MISUSE -> new Spills(turn).misuse();
      case TRIM -> Upsets.trim(turn);
      case MOVE_LIMIT -> Upsets.moveLimit(turn);
      case RESERVE -> Upsets.reserve(turn);
      case INJECT_REFUSAL -> Upsets.injectRefusal(turn);
      case INSPECT -> Upsets.inspect(turn);
      case INTERRUPT -> World.any(random, crew).interrupt();
      case SECOND_CLOSE -> turn.withBuffer(held -> Mistakes.closeTwice(turn, held));
      case RACING_CLOSES -> turn.withBuffer(held -> Mistakes.raceToClose(turn, held));
      case USE_AFTER_CLOSE -> turn.withHostBuffer(held -> Mistakes.useAfterClose(turn, held));
      case WRONG_THREAD -> turn.withHostBuffer(held -> Mistakes.useOnWrongThread(turn, held));
      case BAD_ARGUMENT -> turn.withBuffer(held -> Mistakes.passBadArguments(turn, held));
      case CLOSE_POOL_TOO_EARLY -> Mistakes.closePoolTooEarly(turn);
      case OVERRUN_GUARD -> Mistakes.overrunGuard(turn);
      default -> throw new IllegalArgumentException(operation + " is not an operation.");
    };
  }

  private boolean interrupt() {
    if (isInterruptible) {
      thread.interrupt();
    }
    return isInterruptible;
  }

  private void requireAllowed(Throwable thrown, Event operation, World world) {
    Risk risk = operation.risk;
    boolean needsRoom = risk == Risk.ROOM || risk == Risk.WAIT;
    boolean isAllowed =
        switch (thrown) {
          case FaultyMemory.Fault _ -> world.isStormy();
          case MemoryExhaustedException refusal -> needsRoom && isTrue(refusal, risk, world);
          case SpillException stuck -> risk == Risk.SPILL && isExcused(stuck, world);
          case InterruptedException _ -> {
            judge.count(Event.INTERRUPTED);
            yield isInterruptible && (risk == Risk.WAIT || risk == Risk.INTERRUPT);
          }
          case CancellationException _ -> {
            judge.count(Event.SPILL_CANCELLED);
            yield thread.isInterrupted() && (needsRoom || risk == Risk.SPILL);
          }
          default -> false;
        };
    if (!isAllowed) {
      judge.fail("The contract does not let \"" + operation + "\" throw " + thrown, thrown);
    }
    for (Throwable suppressed : thrown.getSuppressed()) {
      requireAllowed(suppressed, operation, world);
    }
  }

  /// Counts a refusal, and tells whether its reason and its cause can be true.
  private boolean isTrue(MemoryExhaustedException refusal, Risk risk, World world) {
    judge.count(
        switch (refusal.reason()) {
          case LIMIT -> Event.REFUSED_BY_LIMIT;
          case BUDGET -> Event.REFUSED_BY_BUDGET;
          case QUOTA -> Event.REFUSED_BY_QUOTA;
          case BACKEND -> Event.REFUSED_BY_BACKEND;
          case INJECTED -> Event.REFUSED_BY_INJECTION;
          case TIMEOUT -> Event.TIMED_OUT;
          default -> Event.REFUSED_OTHERWISE;
        });
    return isExcused(refusal.getCause(), world)
        && switch (refusal.reason()) {
          case BACKEND, INJECTED -> world.isStormy();
          case TIMEOUT -> risk == Risk.WAIT;
          default -> true;
        };
  }

  /// Tells whether a spill can have failed for this reason. Nothing here damages the disk.
  private static boolean isExcused(@Nullable Throwable failure, World world) {
    return switch (failure) {
      case null -> true;
      case FaultyMemory.Fault _ -> world.isStormy();
      case SpillException spill ->
          spill.reason() == SpillException.Reason.NO_ROOM
              || (world.isStormy() && spill.getCause() instanceof FaultyMemory.Fault);
      default -> false;
    };
  }
}
