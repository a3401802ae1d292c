package dev.cistern.cli.replay;

import de.siegmar.fastcsv.writer.CsvWriter;
import de.siegmar.fastcsv.writer.LineDelimiter;
import dev.cistern.MemoryBuffer;
import dev.cistern.spi.Block;
import dev.cistern.trace.Trace;
import java.io.IOException;
import java.io.Writer;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.Objects;

/// Records each buffer's lifetime and address in one pass, and writes them as MiniMalloc's CSV.
///
/// Time is the event's number, and a lifetime is `[lower, upper)`. A buffer that the trace never
/// frees lives to the end of the pass.
public final class Placements implements Replay.Observer {
  private static final long BLOCK_ALIGNMENT_BYTES = 2L << 20;

  private final Trace trace;
  private final int[] lowers;
  private final int[] uppers;
  private final long[] addresses;
  private final IdentityHashMap<Block, Long> blockStarts = new IdentityHashMap<>();
  private long blocksEnd;

  public Placements(Trace trace) {
    this.trace = trace;
    lowers = new int[trace.bufferCount()];
    uppers = new int[trace.bufferCount()];
    addresses = new long[trace.bufferCount()];
    Arrays.fill(uppers, trace.eventCount());
  }

  @Override
  public void after(int event, MemoryBuffer buffer) {
    int id = trace.buffer(event);
    if (trace.isAllocation(event)) {
      lowers[id] = event;
      addresses[id] = addressOf(buffer);
    } else {
      uppers[id] = event;
    }
  }

  /// A resource without addresses gets synthetic ones: its blocks are laid end to end, in the order
  /// of first use.
  private long addressOf(MemoryBuffer buffer) {
    if (buffer.resource().hasAddresses()) {
      return buffer.address();
    }
    if (buffer.byteSize() == 0) {
      return 0;
    }
    Block block = buffer.block();
    if (blockStarts.putIfAbsent(block, blocksEnd) == null) {
      blocksEnd += Math.ceilDiv(block.byteSize(), BLOCK_ALIGNMENT_BYTES) * BLOCK_ALIGNMENT_BYTES;
    }
    return Objects.requireNonNull(blockStarts.get(block)) + buffer.offset();
  }

  public long address(int id) {
    return addresses[id];
  }

  void writeTo(Writer out) throws IOException {
    try (CsvWriter csv = CsvWriter.builder().lineDelimiter(LineDelimiter.LF).build(out)) {
      csv.writeRecord("id", "lower", "upper", "size", "offset");
      for (int id = 0; id < addresses.length; id++) {
        csv.writeRecord(
            Integer.toString(id),
            Integer.toString(lowers[id]),
            Integer.toString(uppers[id]),
            Long.toString(trace.byteSize(id)),
            Long.toString(addresses[id]));
      }
    }
  }
}
