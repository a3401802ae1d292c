package dev.cistern.trace;

import java.io.IOException;
import java.io.InputStream;
import java.io.PushbackInputStream;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/// Opens a file, picks its reader and its device, and words every way in which that can fail.
final class TraceFile {
  private static final Comparator<DeviceLog> BUSYNESS =
      Comparator.comparingInt(DeviceLog::recordedEvents)
          .thenComparingLong(DeviceLog::peakLiveBytes);

  private TraceFile() {}

  static Trace read(Path file, @Nullable String source, LongConsumer progress)
      throws TraceException {
    try {
      return choose(devicesIn(file, progress), source);
    } catch (IOException e) {
      throw new TraceException(file, problem(e), e);
    } catch (OutOfMemoryError e) {
      // All that was read is unreachable by now, so the heap is as it was before the call.
      long heapMebibytes = Runtime.getRuntime().maxMemory() >> 20;
      throw new TraceException(
          file, "it does not fit in the Java heap of " + heapMebibytes + " MiB; raise -Xmx", e);
    }
  }

  private static List<DeviceLog> devicesIn(Path file, LongConsumer progress) throws IOException {
    if (Files.isDirectory(file)) {
      throw new FormatException("it is a directory");
    }
    try (var input =
        new PushbackInputStream(new MeteredInput(Files.newInputStream(file), progress::accept))) {
      int firstByte = input.read();
      input.unread(firstByte);
      return devicesIn(input, firstByte);
    }
  }

  /// A format is known by its contents, because names are lost in pipes and downloads.
  private static List<DeviceLog> devicesIn(InputStream input, int firstByte) throws IOException {
    return switch (firstByte) {
      case -1 -> throw new FormatException("it is empty");
      case DataUnpickler.FIRST_BYTE -> TorchSnapshot.read(input);
      default ->
          throw new FormatException(
              "it is not a PyTorch memory snapshot, the pickle that"
                  + " torch.cuda.memory._dump_snapshot() writes");
    };
  }

  private static Trace choose(List<DeviceLog> devices, @Nullable String source)
      throws FormatException {
    List<DeviceLog> used = devices.stream().filter(device -> !device.isEmpty()).toList();
    if (used.isEmpty()) {
      throw new FormatException("it holds no allocation");
    }
    List<String> names = used.stream().map(DeviceLog::name).toList();
    if (source != null && !names.contains(source)) {
      throw new FormatException(
          "it has no source '" + source + "', only " + String.join(", ", names));
    }
    return (source == null ? Collections.max(used, BUSYNESS) : used.get(names.indexOf(source)))
        .toTrace(names);
  }

  private static String problem(IOException e) {
    return switch (e) {
      case NoSuchFileException _ -> "there is no such file";
      case AccessDeniedException _ -> "permission denied";
      case FileSystemException refusal when refusal.getReason() != null -> refusal.getReason();
      default -> String.valueOf(e.getMessage());
    };
  }
}
