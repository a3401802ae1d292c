package dev.cistern.pool.diagnostics;

import dev.cistern.pool.buffer.PooledBuffer;
import dev.cistern.pool.jfr.Recorder;
import dev.cistern.pool.limit.Charge;
import dev.cistern.pool.limit.Quota;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/// Sees a pool's buffers given out and freed, for the flight recorder and for sampled stacks.
public final class AllocationTracker {
  /// What is known of one buffer. It stands in as the charge, since a buffer has no field to spare.
  private record Watched(Quota quota, @Nullable Charge charge, long id, @Nullable Sample sample)
      implements Charge {
    @Override
    public @Nullable String owner() {
      return charge == null ? null : charge.owner();
    }

    @Override
    public void refundBelow(@Nullable Quota keeper, long byteSize) {
      if (charge != null) {
        charge.refundBelow(keeper, byteSize);
      }
    }
  }

  public final Samples samples = new Samples();
  private final Recorder recorder;
  private final Quota root;
  private final int sampleEvery;

  public AllocationTracker(Recorder recorder, Quota root, int sampleEvery) {
    this.recorder = recorder;
    this.root = root;
    this.sampleEvery = sampleEvery;
  }

  /// Returns where a buffer was allocated, if that is known.
  public static @Nullable Sample sampleOf(PooledBuffer buffer) {
    return buffer.charge instanceof Watched watched ? watched.sample() : null;
  }

  public static boolean isToldOfFree(PooledBuffer buffer) {
    return buffer.charge instanceof Watched || Recorder.recordsFrees();
  }

  /// For a charged buffer that is about to be given out. The caller holds no lock.
  public PooledBuffer allocated(PooledBuffer buffer, long byteAlignment) {
    boolean isSampled = sampleEvery > 0 && ThreadLocalRandom.current().nextInt(sampleEvery) == 0;
    if (isSampled || Recorder.recordsAllocations()) {
      watch(buffer, byteAlignment, isSampled);
    }
    return buffer;
  }

  /// The same for a block of a stacked pool, whose own buffers are the ones to sample.
  public void pinned(PooledBuffer buffer, long byteAlignment) {
    if (Recorder.recordsAllocations()) {
      watch(buffer, byteAlignment, false);
    }
  }

  public void freed(PooledBuffer buffer) {
    Sample sample = sampleOf(buffer);
    if (sample != null) {
      samples.forget(sample);
    }
    if (Recorder.recordsFrees()) {
      try {
        recorder.freed(
            buffer, buffer.charge instanceof Watched watched ? watched.id() : 0, labelOf(buffer));
      } catch (OutOfMemoryError _) {
        // The memory must go back, recorded or not.
      }
    }
  }

  public String labelOf(PooledBuffer buffer) {
    return buffer.charge == null
        ? root.labelOf(null)
        : buffer.charge.quota().labelOf(buffer.charge.owner());
  }

  private void watch(PooledBuffer buffer, long byteAlignment, boolean isSampled) {
    try {
      Quota quota = buffer.charge == null ? root : buffer.charge.quota();
      String label = labelOf(buffer);
      long alignment = Math.max(byteAlignment, buffer.pool().upstream.defaultAlignment);
      long id = recorder.allocated(buffer, alignment, label);
      Sample sample = isSampled ? samples.take(buffer, quota, label) : null;
      buffer.disableSoleClose();
      buffer.charge = new Watched(quota, buffer.charge, id, sample);
    } catch (OutOfMemoryError | StackOverflowError _) {
      // The buffer is placed and charged. It had better go unwatched than be lost.
    }
  }
}
