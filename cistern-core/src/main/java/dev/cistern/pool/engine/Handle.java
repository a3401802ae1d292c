package dev.cistern.pool.engine;

import dev.cistern.Lease;
import dev.cistern.MemoryBuffer;
import dev.cistern.internal.Bytes;
import dev.cistern.spi.Block;
import dev.cistern.spi.DeviceQueue;
import dev.cistern.spi.MemoryResource;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/// The one kind of buffer. It is all that an allocation puts on the Java heap, so it has no field
/// that it can do without.
///
/// The handle that an allocator returns is the *owner*. A slice is a handle whose home is the
/// owner. The owner's `state` is [#OPEN] while it is itself open, plus [#REFERENCE] for each slice,
/// lease and running copy. Whoever brings that to 0 frees the memory, and it never leaves 0.
///
/// Most buffers never have a second reference, and closing one that came from a stripe takes that
/// stripe's lock in any case. So such a handle starts as [#SOLE], a state that is left only under
/// that lock, which saves its close an atomic step.
public final class Handle extends Home implements MemoryBuffer {
  /// Where blocks count from if they have no addresses. Being negative, it lets [#hasAddress()]
  /// pass real addresses without asking the resource.
  static final long NO_ADDRESS = Long.MIN_VALUE;

  private static final int OPEN = 1;
  private static final int REFERENCE = 2;
  private static final int SOLE = -1;
  private static final VarHandle STATE = Fields.of(MethodHandles.lookup(), "state", int.class);
  private static final VarHandle QUEUES = Fields.of(MethodHandles.lookup(), "queues", Queues.class);

  private final long byteSize;

  private int state;

  // These are set before the handle is given out, and never after.
  Home home;
  long position;
  int ticket;
  @Nullable Payer payer;

  /// Changed only by one who holds a reference, so the last to close sees every change.
  @Nullable Queues queues;

  /// `home` may be a guess, which whoever places the handle corrects.
  Handle(long byteSize, Home home) {
    this(byteSize, home, OPEN);
  }

  private Handle(long byteSize, Home home, int state) {
    this.byteSize = byteSize;
    this.home = home;
    this.state = state;
  }

  /// Returns a handle whose home will be a stripe, and which is on no queue.
  static Handle sole(long byteSize, Stripe stripe) {
    return new Handle(byteSize, stripe, SOLE);
  }

  /// Closes this handle if it is still sole. The caller holds its stripe's lock.
  boolean closeIfSole() {
    return leaveSole(0);
  }

  /// Adds a reference if this handle is still sole. The caller holds its stripe's lock.
  boolean shareIfSole() {
    return leaveSole(OPEN + REFERENCE);
  }

  /// Has a handle that is not given out yet close by way of [#freeMemory()].
  void forgoSole() {
    boolean _ = leaveSole(OPEN);
  }

  void placeAt(Home home, long position, int ticket) {
    this.home = home;
    this.position = position;
    this.ticket = ticket;
  }

  /// Returns this handle, now safe to pass to another thread even through a data race.
  Handle published() {
    VarHandle.storeStoreFence();
    return this;
  }

  @Override
  public long byteSize() {
    return byteSize;
  }

  @Override
  public boolean isOpen() {
    return ((int) STATE.getAcquire(this) & OPEN) != 0;
  }

  @Override
  public MemoryBuffer slice(long offset, long byteSize) {
    requireOpen();
    Objects.checkFromIndexSize(offset, byteSize, this.byteSize);
    Handle slice = new Handle(byteSize, owner());
    slice.position = position + offset;
    addReference();
    return slice.published();
  }

  @Override
  public MemoryBuffer retain() {
    return slice(0, byteSize);
  }

  @Override
  @SuppressWarnings("MustBeClosedChecker") // The lease closes it.
  public Lease lease() {
    requireHostAccess();
    return new SegmentLease(this, Arena.ofConfined());
  }

  @Override
  @SuppressWarnings("MustBeClosedChecker") // The lease closes it.
  public Lease sharedLease() {
    requireHostAccess();
    return new SegmentLease(this, Arena.ofShared());
  }

  @Override
  public void usedOn(DeviceQueue queue) {
    Objects.requireNonNull(queue);
    Handle owner = addReference();
    try {
      owner.addQueue(queue);
    } finally {
      owner.dropReference();
    }
  }

  @Override
  public void fill(byte value) {
    Transfers.fill(this, value, null);
  }

  @Override
  public void copyFrom(MemorySegment source) {
    Transfers.upload(source, this, null);
  }

  @Override
  public void copyTo(MemorySegment target) {
    Transfers.download(this, target, null);
  }

  @Override
  public void copyTo(MemoryBuffer target) {
    Transfers.copy(this, (Handle) target, null);
  }

  @Override
  public void fill(byte value, DeviceQueue queue) {
    Transfers.fill(this, value, Objects.requireNonNull(queue));
  }

  @Override
  public void copyFrom(MemorySegment source, DeviceQueue queue) {
    Transfers.upload(source, this, Objects.requireNonNull(queue));
  }

  @Override
  public void copyTo(MemorySegment target, DeviceQueue queue) {
    Transfers.download(this, target, Objects.requireNonNull(queue));
  }

  @Override
  public void copyTo(MemoryBuffer target, DeviceQueue queue) {
    Transfers.copy(this, (Handle) target, Objects.requireNonNull(queue));
  }

  @Override
  public MemoryResource resource() {
    requireOpen();
    return pool().backend.resource;
  }

  @Override
  public Block block() {
    Handle owner = addReference();
    try {
      return hasAddress() ? poolBlock() : PoolResource.bottomOf(poolBlock());
    } finally {
      owner.dropReference();
    }
  }

  @Override
  public long reservedBytes() {
    Handle owner = addReference();
    try {
      return owner.home.reservedBytesOf(owner);
    } finally {
      owner.dropReference();
    }
  }

  @Override
  public boolean isOwner() {
    requireOpen();
    return isAllocation();
  }

  @Override
  public boolean isDedicated() {
    requireOpen();
    return owner().home.isOwnBlock();
  }

  @Override
  public long offset() {
    requireOpen();
    if (!hasAddress()) {
      return position - NO_ADDRESS;
    }
    return owner().byteSize == 0 ? 0 : position - pool().backend.startOf(block());
  }

  @Override
  public long address() {
    requireOpen();
    if (!hasAddress()) {
      throw new UnsupportedOperationException(
          "There are no addresses in " + resource() + ": use block() and offset().");
    }
    return position;
  }

  @Override
  public MemorySegment unsafeSegment() {
    requireHostAccess();
    if (!hasAddress()) {
      throw new UnsupportedOperationException(
          "The host reaches " + resource() + " only while it is mapped: use lease().");
    }
    MemorySegment segment = MemorySegment.ofAddress(position).reinterpret(byteSize);
    return isReadOnly() ? segment.asReadOnly() : segment;
  }

  @Override
  public void close() {
    if (state == SOLE && ((Stripe) home).closeSole(this)) {
      return;
    }
    int before = (int) STATE.getAndBitwiseAnd(this, ~OPEN);
    if (before == OPEN) {
      freeMemory();
    } else if ((before & OPEN) == 0) {
      throw closed();
    }
  }

  @Override
  public void closeEagerly() {
    long reservedBytes = reservedBytes();
    boolean goesBackAnyway = isDedicated();
    close();
    if (!goesBackAnyway && (int) STATE.getAcquire(owner()) == 0) {
      pool().giveBack(reservedBytes);
    }
  }

  @Override
  public String toString() {
    return (isOpen() ? "buffer of " : "closed buffer of ") + Bytes.format(byteSize);
  }

  /// For an owner to which the caller holds a reference.
  void addQueue(DeviceQueue queue) {
    Queues seen;
    do {
      seen = (Queues) QUEUES.getAcquire(this);
    } while (!QUEUES.compareAndSet(this, seen, Queues.with(seen, queue)));
  }

  /// For a handle that is not sole, and to which the caller holds a reference.
  void closeIfOpen() {
    int _ = (int) STATE.getAndBitwiseAnd(this, ~OPEN);
  }

  void requireSoleOwner() {
    if (!isOwner()) {
      throw new IllegalArgumentException(
          "This is a slice, a retain or a leased buffer. Pass the one that was allocated.");
    }
    if ((int) STATE.getAcquire(this) > OPEN) {
      throw shared();
    }
  }

  /// Closes this handle, which must be the one reference to its memory, and returns a new owner.
  Handle bequeath() {
    requireSoleOwner();
    Handle heir = new Handle(byteSize, home);
    addReference();
    if (!STATE.compareAndSet(this, OPEN + REFERENCE, 0)) {
      dropReference();
      throw isOpen() ? shared() : closed();
    }
    heir.placeAt(home, position, ticket);
    heir.payer = payer;
    heir.queues = queues;
    return heir;
  }

  /// Returns the block that this handle's own pool was given. The caller holds a reference.
  Block poolBlock() {
    Handle owner = owner();
    return owner.home.blockOf(owner);
  }

  boolean hasAddress() {
    return position >= 0 || pool().backend.hasAddresses;
  }

  boolean isReadOnly() {
    return owner().home instanceof Loan loan && loan.isReadOnly;
  }

  /// Keeps the memory in place until the returned owner is told to [#dropReference()].
  Handle addReference() {
    if (state == SOLE && ((Stripe) home).shareSole(this)) {
      return this;
    }
    Handle owner = owner();
    while (true) {
      int seen = (int) STATE.getAcquire(owner);
      // A slice that is being closed right now may already have let its owner go.
      if (!isOpen() || seen == 0) {
        throw closed();
      }
      if (seen > Integer.MAX_VALUE - REFERENCE) {
        throw new IllegalStateException("This buffer has 2^30 open slices and leases: close some.");
      }
      if (STATE.weakCompareAndSet(owner, seen, seen + REFERENCE)) {
        return owner;
      }
    }
  }

  void dropReference() {
    if ((int) STATE.getAndAdd(this, -REFERENCE) == REFERENCE) {
      freeMemory();
    }
  }

  /// Frees the memory of a handle that has no reference left, or that was never given out.
  void freeMemory() {
    if (Observer.isToldOfFree(this) && isAllocation()) {
      pool().observer.freed(this);
    }
    refund();
    if (queues == null || byteSize == 0) {
      home.free(this);
    } else {
      home.freeInOrder(this, queues);
    }
  }

  void refund() {
    if (payer != null) {
      payer.refundBelow(null, byteSize);
    }
  }

  Handle owner() {
    return home instanceof Handle owner ? owner : this;
  }

  @Override
  Pool pool() {
    return home.pool();
  }

  @Override
  Block blockOf(Handle slice) {
    return home.blockOf(this);
  }

  @Override
  long reservedBytesOf(Handle slice) {
    return home.reservedBytesOf(this);
  }

  @Override
  void takeBack(Handle slice) {
    dropReference();
  }

  @Override
  void free(Handle slice) {
    dropReference();
  }

  private boolean isAllocation() {
    return !(home instanceof Handle || home instanceof Loan);
  }

  private boolean leaveSole(int next) {
    if (state != SOLE) {
      return false;
    }
    STATE.setRelease(this, next);
    return true;
  }

  private void requireOpen() {
    if (!isOpen()) {
      throw closed();
    }
  }

  private void requireHostAccess() {
    requireOpen();
    pool().backend.requireHostAccess();
  }

  private static IllegalStateException shared() {
    return new IllegalStateException("This buffer has open slices, retains or leases: close them.");
  }

  private IllegalStateException closed() {
    return new IllegalStateException(
        "This buffer of " + Bytes.format(byteSize) + " is already closed.");
  }
}
