package dev.cistern.races.soak;

import java.util.Locale;

/// All that a run counts, and must see at least once. An event with a weight is an operation, which
/// workers choose in proportion to it. The rest come of operations.
enum Event {
  ALLOCATE(200, Risk.ROOM),
  ALLOCATE_REQUEST(80, Risk.ROOM),
  TRY_ALLOCATE(80, Risk.NONE),
  ALLOCATE_WITH_DEADLINE(15, Risk.WAIT),
  ALLOCATE_ALL(10, Risk.WAIT),
  BURST(10, Risk.ROOM),
  CLOSE(100, Risk.NONE),
  CLOSE_EAGERLY(15, Risk.NONE),
  SLICE(50, Risk.NONE),
  LEASE(50, Risk.NONE),
  SHARED_LEASE(4, Risk.NONE),
  COPY(20, Risk.ROOM),
  ARENA(30, Risk.ROOM),
  QUEUE_WORK(30, Risk.NONE),
  TURNSTILE(10, Risk.INTERRUPT),
  FILL_QUOTA(8, Risk.ROOM),

  SPILLABLE_ALLOCATE(30, Risk.WAIT),
  SPILLABLE_READ(40, Risk.ROOM),
  SPILLABLE_WRITE(20, Risk.ROOM),
  SHARED_READ(15, Risk.ROOM),
  LEASE_ALL(10, Risk.WAIT),
  ADOPT(8, Risk.ROOM),
  DETACH(5, Risk.ROOM),
  PREFETCH(8, Risk.NONE),
  SPILL(8, Risk.SPILL),

  TRIM(5, Risk.NONE),
  MOVE_LIMIT(3, Risk.ROOM),
  RESERVE(5, Risk.ROOM),
  INJECT_REFUSAL(6, Risk.NONE),
  INTERRUPT(15, Risk.NONE),
  INSPECT(2, Risk.NONE),

  SECOND_CLOSE(8, Risk.NONE),
  RACING_CLOSES(4, Risk.NONE),
  USE_AFTER_CLOSE(4, Risk.NONE),
  WRONG_THREAD(3, Risk.NONE),
  BAD_ARGUMENT(3, Risk.NONE),
  SPILLABLE_MISUSE(4, Risk.ROOM),
  CLOSE_POOL_TOO_EARLY(2, Risk.ROOM),
  OVERRUN_GUARD(1, Risk.NONE),

  ON_PLATFORM_THREAD,
  ON_VIRTUAL_THREAD,
  FROM_AUTO,
  FROM_BUDDY,
  FROM_SLABS,
  FROM_REGIONS,
  FROM_PASS_THROUGH,
  FROM_DEBUG_POOL,
  FROM_SAMPLING_POOL,
  FROM_PREALLOCATED_POOL,
  FROM_DEVICE_ONLY_POOL,
  CROSS_THREAD_CLOSE,
  RECLAIMED,
  REFUSED_BY_LIMIT,
  REFUSED_BY_BUDGET,
  REFUSED_BY_QUOTA,
  REFUSED_BY_BACKEND,
  REFUSED_BY_INJECTION,
  REFUSED_OTHERWISE,
  TIMED_OUT,
  INTERRUPTED,
  SPILL_CANCELLED,
  RESOURCE_REFUSED,
  RESOURCE_THREW,
  COPIED_DOWN_A_TIER,
  WRITTEN_TO_DISK,
  READ_FROM_DISK,
  POOL_CLOSED;

  /// What the contract lets an operation throw, besides a fault of the resource.
  enum Risk {
    NONE,
    /// `InterruptedException`.
    INTERRUPT,
    /// A refusal, or a spill that an interrupt cancelled.
    ROOM,
    /// All of the above, and a timeout.
    WAIT,
    /// A cancelled spill, or one with nowhere to go.
    SPILL
  }

  final int weight;
  final Risk risk;

  Event() {
    this(0, Risk.NONE);
  }

  Event(int weight, Risk risk) {
    this.weight = weight;
    this.risk = risk;
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT).replace('_', ' ');
  }
}
