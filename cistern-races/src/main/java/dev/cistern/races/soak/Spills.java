package dev.cistern.races.soak;

import dev.cistern.Allocator;
import dev.cistern.Lease;
import dev.cistern.Request;
import dev.cistern.races.soak.Vault.Stored;
import dev.cistern.spill.Access;
import dev.cistern.spill.Leases;
import dev.cistern.spill.Spillable;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/// The operations on one of a world's spill stores. Each returns whether it was done.
final class Spills {
  /// A spillable that is out of its slot, and goes back however the operation ends.
  private final class Loan implements AutoCloseable {
    final Spillable data;
    Stamp stamp;

    Loan(Stored stored) {
      data = stored.data();
      stamp = stored.stamp();
    }

    void check(Lease lease) {
      stamp.check(judge, lease.buffer());
    }

    void rewrite(Lease lease) {
      check(lease);
      stamp = Held.stamped(lease.buffer(), turn.random()).stamp();
    }

    @Override
    public void close() {
      if (data.isOpen()) {
        vault.slots.put(turn.random(), new Stored(data, stamp));
      }
    }
  }

  private final Turn turn;
  private final Judge judge;
  private final Vault vault;

  Spills(Turn turn) {
    this.turn = turn;
    judge = turn.judge();
    vault = turn.any(turn.world().vaults);
  }

  boolean allocate() throws InterruptedException {
    long byteSize = turn.random().nextLong(Vault.LARGEST_BYTES) >> turn.random().nextInt(4);
    Request request = Request.of(byteSize).zeroed();
    Spillable data =
        turn.random().nextBoolean()
            ? vault.store.allocate(request)
            : vault.store.allocate(request, turn.deadline());
    try (Loan loan = new Loan(new Stored(data, Stamp.zeroes(byteSize)))) {
      // Data that is never written takes a path of its own.
      if (turn.random().nextInt(8) != 0) {
        try (Lease lease = data.write()) {
          loan.rewrite(lease);
        }
      }
    }
    return true;
  }

  boolean read() {
    return withLoan(
        loan -> {
          try (Lease lease = loan.data.read(turn.any(vault.tiers))) {
            loan.check(lease);
          }
        });
  }

  boolean write() {
    return withLoan(
        loan -> {
          try (Lease lease = loan.data.write(turn.any(vault.tiers))) {
            loan.rewrite(lease);
          }
        });
  }

  /// Has a queue read the data after the lease has closed, which must hold up its next move.
  boolean readKeepsake() {
    LateQueue queue = turn.any(turn.world().queues);
    try (Lease lease = vault.keepsake.data().read(queue)) {
      MemorySegment bytes = lease.buffer().unsafeSegment();
      queue.submit(() -> vault.keepsake.stamp().check(judge, bytes, "data leased on a queue"));
    }
    return true;
  }

  boolean leaseAll() throws InterruptedException {
    try (Loan source = borrow();
        Loan target = borrow()) {
      if (source == null || target == null) {
        return false;
      }
      List<Access> pair = List.of(Access.read(source.data), Access.write(target.data));
      try (Leases leases = vault.store.leaseAll(pair, turn.deadline())) {
        source.check(leases.get(0));
        target.rewrite(leases.get(1));
      }
      return true;
    }
  }

  boolean adopt() {
    Allocator allocator = turn.any(turn.world().sites).anyWay(turn.random());
    Held held = Held.stamped(allocator.allocate(turn.size(Vault.LARGEST_BYTES)), turn.random());
    Spillable data;
    try {
      data = vault.store.adopt(held.buffer());
    } catch (RuntimeException failure) {
      judge.require(held.buffer().isOpen(), "A failed adoption closed its buffer: " + failure);
      held.checkAndClose(judge);
      throw failure;
    }
    judge.require(!held.buffer().isOpen(), "An adoption left its buffer open.");
    vault.slots.put(turn.random(), new Stored(data, held.stamp()));
    return true;
  }

  boolean detach() {
    return withLoan(loan -> turn.keep(new Held(loan.data.detach(), loan.stamp)));
  }

  boolean prefetch() {
    return withLoan(
        loan -> {
          loan.data.hintNextUse(turn.random().nextLong());
          loan.data.prefetch();
        });
  }

  boolean spill() {
    if (turn.random().nextInt(4) == 0) {
      vault.store.dropClean();
    }
    vault.store.spill(turn.any(vault.tiers), turn.random().nextLong(2L * Vault.LARGEST_BYTES));
    return true;
  }

  boolean misuse() {
    return withLoan(
        loan -> {
          try (Lease lease = loan.data.read()) {
            judge.expect(IllegalStateException.class, loan.data::write);
            judge.expect(IllegalArgumentException.class, () -> lease.buffer().fill((byte) 0));
            loan.data.close();
            judge.expect(IllegalStateException.class, loan.data::close);
            judge.expect(IllegalStateException.class, loan.data::read);
            loan.check(lease);
          }
        });
  }

  private @Nullable Loan borrow() {
    Stored stored = vault.slots.take(turn.random().nextInt());
    return stored == null ? null : new Loan(stored);
  }

  private boolean withLoan(Consumer<Loan> use) {
    try (Loan loan = borrow()) {
      if (loan != null) {
        use.accept(loan);
      }
      return loan != null;
    }
  }
}
