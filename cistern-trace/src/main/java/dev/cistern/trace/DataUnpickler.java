package dev.cistern.trace;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import net.razorvine.pickle.Opcodes;
import net.razorvine.pickle.PickleException;
import net.razorvine.pickle.PickleUtils;
import net.razorvine.pickle.Unpickler;
import org.jspecify.annotations.Nullable;

/// Unpickles dicts, lists, tuples, strings and numbers, and refuses every other opcode.
///
/// Time and memory are linear in the bytes read, whatever they are, and nothing recurses. To keep
/// that true, this class handles three kinds of opcode itself. The library allocates a declared
/// length before it has the bytes, hashes keys that may contain themselves, and copies a list on
/// every batch of appends.
final class DataUnpickler extends Unpickler {
  /// Every pickle of protocol 2 or later starts with this.
  static final int FIRST_BYTE = Opcodes.PROTO;

  /// Python writes containers in batches of 1,000 items, so a real file stays far below this.
  private static final int MAX_STACK_ITEMS = 1_000_000;

  private final PickleInput bytes;
  private final Set<String> keptKeys;
  private long opcodeOffset;

  private DataUnpickler(PickleInput bytes, Set<String> keptKeys) {
    this.bytes = bytes;
    this.keptKeys = keptKeys;
  }

  /// Returns the pickled value, whose dicts hold only `keptKeys`. Its containers may be shared, or
  /// contain themselves: never hash, compare or print them.
  static @Nullable Object unpickle(PickleInput bytes, Set<String> keptKeys) throws IOException {
    DataUnpickler unpickler = new DataUnpickler(bytes, keptKeys);
    try {
      return unpickler.load(bytes);
    } catch (PickleException | IndexOutOfBoundsException e) {
      // The library checks few operands: an empty stack, for one, shows as a bad index.
      throw new FormatException(unpickler.at("the pickle is damaged"), e);
    }
  }

  @Override
  protected Object dispatch(short opcode) throws IOException {
    opcodeOffset = bytes.offset() - 1;
    if (stack.size() > MAX_STACK_ITEMS) {
      throw new FormatException(at("the pickle is nested too deeply"));
    }
    switch (opcode) {
      case Opcodes.PROTO,
          Opcodes.FRAME,
          Opcodes.STOP,
          Opcodes.MARK,
          Opcodes.MEMOIZE,
          Opcodes.BINPUT,
          Opcodes.LONG_BINPUT,
          Opcodes.BINGET,
          Opcodes.LONG_BINGET,
          Opcodes.NONE,
          Opcodes.NEWTRUE,
          Opcodes.NEWFALSE,
          Opcodes.BININT,
          Opcodes.BININT1,
          Opcodes.BININT2,
          Opcodes.LONG1,
          Opcodes.BINFLOAT,
          Opcodes.SHORT_BINUNICODE,
          Opcodes.EMPTY_DICT,
          Opcodes.EMPTY_LIST,
          Opcodes.EMPTY_TUPLE,
          Opcodes.TUPLE,
          Opcodes.TUPLE1,
          Opcodes.TUPLE2,
          Opcodes.TUPLE3 -> {
        return super.dispatch(opcode);
      }
      case Opcodes.BINUNICODE -> pushString();
      case Opcodes.APPEND -> append(Arrays.asList(new Object[] {stack.pop()}));
      case Opcodes.APPENDS -> append(stack.pop_all_since_marker());
      case Opcodes.SETITEM -> put(Arrays.asList(stack.pop(), stack.pop()).reversed());
      case Opcodes.SETITEMS -> put(stack.pop_all_since_marker());
      case Opcodes.GLOBAL,
          Opcodes.STACK_GLOBAL,
          Opcodes.REDUCE,
          Opcodes.BUILD,
          Opcodes.INST,
          Opcodes.OBJ,
          Opcodes.NEWOBJ,
          Opcodes.NEWOBJ_EX,
          Opcodes.EXT1,
          Opcodes.EXT2,
          Opcodes.EXT4,
          Opcodes.PERSID,
          Opcodes.BINPERSID ->
          throw new FormatException(
              at("the pickle asks for a Python class or object")
                  + ", but a memory snapshot is plain data");
      default ->
          throw new FormatException(
              at("it is damaged or not a memory snapshot: opcode 0x%02x".formatted(opcode)));
    }
    return NO_RETURN_VALUE;
  }

  private void pushString() throws IOException {
    int byteSize = PickleUtils.bytes_to_integer(bytes.readNBytes(Integer.BYTES));
    if (byteSize < 0) {
      throw new FormatException(at("the pickle is damaged: a string claims 2 GiB or more"));
    }
    // readNBytes allocates as the bytes arrive, so a false length costs nothing.
    stack.add(new String(bytes.readNBytes(byteSize), UTF_8));
  }

  @SuppressWarnings("unchecked") // Every list here is the library's list of objects.
  private void append(List<Object> items) throws FormatException {
    if (!(stack.peek() instanceof List<?> list)) {
      throw new FormatException(at("the pickle is damaged: items have no list"));
    }
    ((List<Object>) list).addAll(items);
  }

  @SuppressWarnings("unchecked") // Every dict here is the library's map of objects.
  private void put(List<Object> keysAndValues) throws FormatException {
    if (!(stack.peek() instanceof Map<?, ?> dict) || keysAndValues.size() % 2 != 0) {
      throw new FormatException(at("the pickle is damaged: items have no dict or no key"));
    }
    for (int i = 0; i < keysAndValues.size(); i += 2) {
      if (keysAndValues.get(i) instanceof String key && keptKeys.contains(key)) {
        ((Map<Object, Object>) dict).put(key, keysAndValues.get(i + 1));
      }
    }
  }

  private String at(String problem) {
    return String.format(Locale.ROOT, "%s at byte %,d", problem, opcodeOffset);
  }
}
