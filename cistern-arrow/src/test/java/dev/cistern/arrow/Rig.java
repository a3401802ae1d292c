package dev.cistern.arrow;

import static dev.cistern.testing.Sizes.GIB;
import static dev.cistern.testing.Sizes.MIB;

import dev.cistern.host.Host;
import dev.cistern.pool.MemoryPool;
import dev.cistern.spill.SpillStore;
import java.nio.file.Path;
import org.apache.arrow.memory.BufferAllocator;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/** A pool, a store in it and an Arrow allocator on it. A leak in any of them fails the test. */
abstract class Rig {
  static final long LIMIT_BYTES = 8 * MIB;

  final MemoryPool pool = MemoryPool.builder(Host.memory()).name("main").limit(LIMIT_BYTES).build();
  final BufferAllocator arrow = CisternArrow.newAllocator(pool);
  SpillStore store;

  @BeforeEach
  void open(@TempDir Path folder) {
    store = SpillStore.builder().tier(pool).disk(folder, GIB).build();
  }

  @AfterEach
  void nothingLeaks() {
    try (pool;
        arrow) {
      store.close();
    }
  }
}
