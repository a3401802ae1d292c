package dev.cistern.races.soak;

import dev.cistern.host.Host;
import dev.cistern.pool.MemoryPool;
import dev.cistern.races.soak.FaultyMemory.Kind;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicInteger;

/// Pools of every strategy under a tree of budgets, with spill stores and queues on them. Together
/// they want more than the budgets allow, so that most requests are made under pressure.
final class World {
  static final long TURNSTILE_BYTES = 256 << 10;

  private static final long MIB = 1 << 20;
  private static final int BUFFER_SLOTS = 128;

  final List<Branch> branches;
  final List<LateQueue> queues;
  final List<Site> sites = new ArrayList<>();
  final List<Vault> vaults;
  final Slots<Held> buffers;

  /// A small pool whose buffers are closed at once, so that whoever waits for it must be served.
  final MemoryPool turnstile;

  private final Judge judge;
  private final Path folder;
  private final AtomicInteger nextToReclaim = new AtomicInteger();
  private volatile boolean isStormy;

  World(Judge judge, SplittableRandom random, Path folder) {
    this.judge = judge;
    this.folder = folder;
    buffers = new Slots<>(BUFFER_SLOTS, held -> held.checkAndClose(judge));
    queues = List.of(new LateQueue(judge), new LateQueue(judge));
    Branch root = Branch.root(judge, 32 * MIB);
    branches =
        List.of(root, root.child(judge, "left", 20 * MIB), root.child(judge, "right", 20 * MIB));
    Site paged = addSite(random, Event.FROM_AUTO, Kind.PAGES, false);
    Site blocks = addSite(random, Event.FROM_AUTO, Kind.BLOCKS, false);
    Site device = addSite(random, Event.FROM_AUTO, Kind.DEVICE_ONLY_PAGES, false);
    List<Event> others = List.of(Event.FROM_BUDDY, Event.FROM_SLABS, Event.FROM_REGIONS);
    int preallocated = random.nextInt(others.size() + 1);
    for (int index = 0; index < others.size(); index++) {
      addSite(
          random, others.get(index), any(random, List.of(Kind.values())), index == preallocated);
    }
    addSite(random, Event.FROM_PASS_THROUGH, Kind.BLOCKS, false);
    Site slow = any(random, sites.subList(sites.indexOf(device), sites.size()));
    vaults =
        List.of(
            new Vault(judge, random, List.of(paged.pool, slow.child), folder.resolve("one")),
            new Vault(judge, random, List.of(blocks.child, paged.pool), folder.resolve("two")));
    any(random, sites).pool.addReclaimer(_ -> reclaimOne());
    turnstile = MemoryPool.builder(Host.memory()).limit(TURNSTILE_BYTES).build();
  }

  static <T> T any(SplittableRandom random, List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }

  /// Tells whether the resources may refuse or throw, and refusals may be injected.
  boolean isStormy() {
    return isStormy;
  }

  void setStormy(boolean isStormy) {
    this.isStormy = isStormy;
    sites.forEach(site -> site.memory.setStormy(isStormy));
  }

  /// Checks and closes all that the workers left, and audits the figures.
  void rest() throws InterruptedException {
    setStormy(false);
    sites.forEach(site -> site.pool.injectRefusal(0));
    branches.forEach(branch -> branch.moveLimit(branch.gauge().highestBytes));
    buffers.drain(held -> held.checkAndClose(judge));
    vaults.forEach(Vault::empty);
    for (Vault vault : vaults) {
      vault.audit();
    }
    for (Site site : sites) {
      site.audit();
    }
    auditLiveBytes();
    auditBudgets();
  }

  void close() throws IOException, InterruptedException {
    rest();
    for (Vault vault : vaults) {
      vault.close();
    }
    for (Site site : sites) {
      site.close();
    }
    turnstile.close();
    auditBudgets();
    judge.require(branches.getFirst().gauge().takenBytes() == 0, "Still held under the budget.");
    for (LateQueue queue : queues) {
      judge.requireSoon(() -> queue.openFences() == 0, () -> "Still held: a queue's fence.");
      queue.close();
    }
    Files.delete(folder);
  }

  private Site addSite(SplittableRandom random, Event strategy, Kind kind, boolean preallocate) {
    Branch branch = branches.get(1 + sites.size() % 2);
    sites.add(new Site(judge, random, strategy, kind, branch, queues, preallocate));
    return sites.getLast();
  }

  /// Only the keepsakes are live now, so a buffer that was lost shows in the round that lost it.
  private void auditLiveBytes() throws InterruptedException {
    judge.requireSoon(
        () ->
            sites.stream().mapToLong(Site::liveBytesBesideKeepsake).sum()
                == vaults.stream().mapToLong(Vault::residentBytes).sum(),
        () -> "Still held: " + sites.stream().map(site -> site.pool.dump()).toList());
  }

  private void auditBudgets() throws InterruptedException {
    for (Branch branch : branches) {
      judge.requireSoon(
          () -> branch.budget().usedBytes() == branch.gauge().takenBytes(),
          () -> "The resources count " + branch.gauge().takenBytes() + " in " + branch.budget());
    }
  }

  /// Gives up one buffer on every other call, so that a request can still be refused.
  private long reclaimOne() {
    int turn = nextToReclaim.incrementAndGet();
    Held held = turn % 2 == 0 ? buffers.take(turn) : null;
    if (held == null) {
      return 0;
    }
    judge.count(Event.RECLAIMED);
    held.checkAndClose(judge);
    return held.buffer().byteSize();
  }
}
