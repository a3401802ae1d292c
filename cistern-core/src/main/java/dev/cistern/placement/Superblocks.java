package dev.cistern.placement;

import static dev.cistern.placement.SlabWords.CLOSED;
import static dev.cistern.placement.SlabWords.blocksIn;
import static dev.cistern.placement.SlabWords.classIn;
import static dev.cistern.placement.SlabWords.isEmpty;

import java.lang.foreign.MemorySegment;
import java.util.function.IntSupplier;

/// Superblocks, each divided into blocks of one power of two. Thread-safe and lock-free.
///
/// A take first counts itself in the superblock's header, by one compare-and-set that also checks
/// the class, and only then looks for a clear bit. A give first clears its bit, and then lowers the
/// count. So the count is never below the number of set bits: a thread that has been counted will
/// find a bit, and a count of 0 means that the superblock can change class or be closed.
///
/// Headers and bits are authoritative. Owners, hints and maps only speed up the search, and may be
/// stale.
public final class Superblocks {
  /// No block is free. Failures are negative; a block is `superblock << 32 | offset`.
  public static final long NO_ROOM = -1;

  /// Another thread takes from the same superblock: the caller would do better in another lane.
  public static final long CONTENDED = -2;

  /// With this many free superblocks or fewer, lanes share superblocks. Otherwise a lane could take
  /// the last empty one only to avoid contention, and a request of another class would be refused.
  private static final int SCARCE_SUPERBLOCKS = 8;

  /// How a superblock is used. `sizeClass` means nothing while `usedBlocks` is 0.
  public record Usage(boolean isOpen, int sizeClass, int usedBlocks, long requestedBytes) {}

  private final SlabGeometry shape;
  private final SlabWords words;
  private final int lanes;
  private final IntSupplier openable;

  /// A lane owns the superblocks that it uses, and has its own maps of them, so threads in
  /// different lanes write to different words. Every superblock starts closed.
  ///
  /// @param openable tells how many more superblocks could be given memory
  public Superblocks(SlabGeometry shape, int lanes, IntSupplier openable) {
    this(shape, lanes, openable, new SlabWords(shape, lanes));
  }

  private Superblocks(SlabGeometry shape, int lanes, IntSupplier openable, SlabWords words) {
    this.openable = openable;
    this.shape = shape;
    this.lanes = lanes;
    this.words = words;
  }

  /// Returns superblocks that lie side by side from `baseAddress`, and whose state is in a segment
  /// of [SharedSlabWords#byteSize].
  public static Superblocks shared(
      SlabGeometry shape, int lanes, MemorySegment state, long baseAddress) {
    return new Superblocks(
        shape, lanes, () -> 0, new SharedSlabWords(shape, lanes, state, baseAddress));
  }

  public static int superblockOf(long block) {
    return (int) (block >>> 32);
  }

  public static long offsetOf(long block) {
    return block & 0xFFFF_FFFFL;
  }

  /// Takes a block without getting in another lane's way: from the lane's current superblock, then
  /// from another of its own in that class, then from an empty one. When empty superblocks are
  /// scarce, other lanes' partly used ones are tried first. This can miss a block while another
  /// take is in progress, so call [#takeAnywhere] before refusing a request.
  public long take(int lane, int sizeClass, long requestedBytes) {
    int current = currentIn(lane, sizeClass);
    long block =
        current >= 0 && ownerOf(current) == lane
            ? takeFrom(current, sizeClass, requestedBytes)
            : NO_ROOM;
    return block != NO_ROOM ? block : takeElsewhere(lane, sizeClass, requestedBytes);
  }

  /// Takes a block wherever there is one. As a last resort it takes a block of the nearest larger
  /// class.
  public long takeAnywhere(int lane, int sizeClass, long requestedBytes) {
    for (int triedClass = sizeClass; triedClass <= shape.largestLog(); triedClass++) {
      for (int owner = 0; owner < lanes; owner++) {
        long block =
            search(words.roomMap(owner, triedClass), owner, owner, triedClass, requestedBytes);
        if (block == NO_ROOM && triedClass == sizeClass) {
          block = search(words.emptyMap(owner), owner, owner, sizeClass, requestedBytes);
        }
        if (block != NO_ROOM) {
          return block >= 0 ? block : takeByHeaders(lane, sizeClass, requestedBytes);
        }
      }
    }
    return takeByHeaders(lane, sizeClass, requestedBytes);
  }

  /// Reads every header, so that no stale map can cause a refusal.
  private long takeByHeaders(int lane, int sizeClass, long requestedBytes) {
    while (true) {
      int fallback = -1;
      int fallbackClass = Integer.MAX_VALUE;
      for (int superblock = 0; superblock < reach(); superblock++) {
        long header = words.get(words.header(superblock));
        if (serves(header, sizeClass)) {
          long block;
          do {
            block = adopt(superblock, lane, sizeClass, requestedBytes);
          } while (block == CONTENDED);
          if (block != NO_ROOM) {
            return block;
          }
        } else if (classIn(header) > sizeClass
            && classIn(header) < fallbackClass
            && hasRoom(header)) {
          fallback = superblock;
          fallbackClass = classIn(header);
        }
      }
      long block = fallback < 0 ? NO_ROOM : takeFrom(fallback, fallbackClass, requestedBytes);
      if (fallback < 0 || block >= 0) {
        return block;
      }
    }
  }

  /// Frees the block that contains `offset`. `requestedBytes` must be the value that it was taken
  /// with.
  public void give(int superblock, long offset, long requestedBytes) {
    int header = words.header(superblock);
    int sizeClass = classIn(words.get(header));
    int block = (int) (offset >>> sizeClass);
    // The bit is set and is this caller's, so a subtraction clears it, and cannot fail.
    words.getAndAdd(SlabWords.bits(header) + (block >>> 6), -(1L << block));
    words.advise(SlabWords.cursor(header), block >>> 6);
    long before = words.getAndAdd(header, -SlabWords.oneBlock(requestedBytes));
    int owner = ownerOf(superblock);
    mark(
        blocksIn(before) == 1 ? words.emptyMap(owner) : words.roomMap(owner, sizeClass),
        superblock);
  }

  /// Marks a closed superblock as having memory, and gives it to a lane. Only one thread may call
  /// this at a time.
  public void open(int superblock, int lane) {
    int header = words.header(superblock);
    words.getAndAdd(SlabWords.REACH, Math.max(0, superblock + 1 - reach()));
    words.advise(SlabWords.owner(header), lane);
    words.compareAndSet(header, CLOSED, SlabWords.emptyHeader(shape.smallestLog()));
    mark(words.emptyMap(lane), superblock);
  }

  /// Closes a superblock if it is empty. Its memory is then the caller's to give back.
  public boolean closeIfEmpty(int superblock) {
    long header = words.get(words.header(superblock));
    return isEmpty(header) && words.compareAndSet(words.header(superblock), header, CLOSED);
  }

  /// Closes a superblock that is on a map of empty ones, and returns it; or -1.
  public int closeAnEmptyOne() {
    for (int word = (reach() - 1) >> 6; word >= 0; word--) {
      for (int owner = 0; owner < lanes; owner++) {
        int map = words.emptyMap(owner);
        for (long marks = words.get(map + word); marks != 0; marks &= marks - 1) {
          int superblock = (word << 6) + Long.numberOfTrailingZeros(marks);
          if (revalidate(map, owner, superblock, 0) && closeIfEmpty(superblock)) {
            return superblock;
          }
        }
      }
    }
    return -1;
  }

  /// Lets a shared state's segment be freed. Called once, when every superblock is closed.
  public void detachState() {
    words.detach();
  }

  /// Returns the high-water mark: one more than the highest superblock that has ever been open.
  public int reach() {
    return (int) words.get(SlabWords.REACH);
  }

  public Usage usage(int superblock) {
    long header = words.get(words.header(superblock));
    return new Usage(
        header != CLOSED, classIn(header), blocksIn(header), SlabWords.bytesIn(header));
  }

  /// Returns the backing array, not a copy.
  long[] state() {
    return words.words;
  }

  private long takeFrom(int superblock, int sizeClass, long requestedBytes) {
    int header = words.header(superblock);
    for (long seen = words.get(header); serves(seen, sizeClass); ) {
      long base = isEmpty(seen) ? SlabWords.emptyHeader(sizeClass) : seen;
      if (words.compareAndSet(header, seen, base + SlabWords.oneBlock(requestedBytes))) {
        return (long) superblock << 32 | (long) claimBit(header, sizeClass) << sizeClass;
      }
      int blocksBefore = blocksIn(seen);
      seen = words.get(header);
      // Losing to a give is not contention: gives cannot choose a lane, so moving would not help.
      if (blocksIn(seen) >= blocksBefore) {
        return CONTENDED;
      }
    }
    return NO_ROOM;
  }

  private int claimBit(int header, int sizeClass) {
    int blocks = shape.blocksOf(sizeClass);
    int lastWord = (blocks - 1) >>> 6;
    long beyondLast = blocks < Long.SIZE ? -1L << blocks : 0;
    for (int word = (int) words.get(SlabWords.cursor(header)) & lastWord; ; ) {
      long bits = words.get(SlabWords.bits(header) + word);
      long lowestClear = Long.lowestOneBit(~(bits | beyondLast));
      if (lowestClear == 0) {
        word = (word + 1) & lastWord;
        words.advise(SlabWords.cursor(header), word);
      } else if (words.compareAndSet(SlabWords.bits(header) + word, bits, bits | lowestClear)) {
        return (word << 6) + Long.numberOfTrailingZeros(lowestClear);
      }
    }
  }

  private long takeElsewhere(int lane, int sizeClass, long requestedBytes) {
    long block = search(words.roomMap(lane, sizeClass), lane, lane, sizeClass, requestedBytes);
    if (block == NO_ROOM && sizeClass < shape.superblockLog() && isScarce()) {
      block = takeFromAnyLane(lane, sizeClass, requestedBytes);
    }
    for (int step = 0; step < lanes && block == NO_ROOM; step++) {
      int owner = lane + step < lanes ? lane + step : lane + step - lanes;
      block = search(words.emptyMap(owner), owner, lane, sizeClass, requestedBytes);
    }
    return block;
  }

  private boolean isScarce() {
    int free = openable.getAsInt();
    for (int owner = 0; owner < lanes && free <= SCARCE_SUPERBLOCKS; owner++) {
      int map = words.emptyMap(owner);
      for (int word = 0; word << 6 < reach() && free <= SCARCE_SUPERBLOCKS; word++) {
        long marks = words.get(map + word);
        for (; marks != 0 && free <= SCARCE_SUPERBLOCKS; marks &= marks - 1) {
          free +=
              revalidate(map, owner, (word << 6) + Long.numberOfTrailingZeros(marks), 0) ? 1 : 0;
        }
      }
    }
    return free <= SCARCE_SUPERBLOCKS;
  }

  /// Takes from any lane's superblock of the class. The maps lag behind the headers, so two threads
  /// could each start a new superblock. That waste matters in a pool of up to 64 superblocks, so
  /// there the headers are read instead.
  private long takeFromAnyLane(int lane, int sizeClass, long requestedBytes) {
    long block = NO_ROOM;
    if (reach() > Long.SIZE) {
      for (int owner = 0; owner < lanes && block == NO_ROOM; owner++) {
        block = search(words.roomMap(owner, sizeClass), owner, owner, sizeClass, requestedBytes);
      }
      return block;
    }
    while (block == NO_ROOM) {
      int superblock = firstThatServes(sizeClass);
      if (superblock < 0) {
        break;
      }
      block = adopt(superblock, lane, sizeClass, requestedBytes);
    }
    return block;
  }

  /// Returns the first superblock of a class that has room, or else the first empty one, or -1.
  private int firstThatServes(int sizeClass) {
    int firstEmpty = -1;
    for (int superblock = 0; superblock < reach(); superblock++) {
      long header = words.get(words.header(superblock));
      if (isEmpty(header)) {
        firstEmpty = firstEmpty < 0 ? superblock : firstEmpty;
      } else if (serves(header, sizeClass)) {
        return superblock;
      }
    }
    return firstEmpty;
  }

  /// Searches one of `owner`'s maps on behalf of `lane`.
  private long search(int map, int owner, int lane, int sizeClass, long requestedBytes) {
    for (int word = 0; word << 6 < reach(); word++) {
      for (long marks = words.get(map + word); marks != 0; marks &= marks - 1) {
        int superblock = (word << 6) + Long.numberOfTrailingZeros(marks);
        if (revalidate(map, owner, superblock, sizeClass)
            && (owner == lane || !isCurrentIn(owner, superblock))) {
          long block = adopt(superblock, lane, sizeClass, requestedBytes);
          if (block != NO_ROOM) {
            return block;
          }
        }
      }
    }
    return NO_ROOM;
  }

  /// Takes a block, and makes its superblock the lane's own and its current one for the class.
  private long adopt(int superblock, int lane, int sizeClass, long requestedBytes) {
    long block = takeFrom(superblock, sizeClass, requestedBytes);
    if (block >= 0) {
      words.advise(SlabWords.owner(words.header(superblock)), lane);
      words.advise(words.hint(lane, sizeClass), superblock + 1L);
      if (sizeClass < shape.superblockLog()) {
        mark(words.roomMap(lane, sizeClass), superblock);
      }
    }
    return block;
  }

  /// Tells whether a superblock still belongs on a map, and unmarks it if not.
  private boolean revalidate(int map, int owner, int superblock, int sizeClass) {
    if (belongsOn(map, owner, superblock, sizeClass)) {
      return true;
    }
    unmark(map, superblock);
    // Check again: a concurrent give may have seen the old mark, and so not have set it.
    boolean belongs = belongsOn(map, owner, superblock, sizeClass);
    if (belongs) {
      mark(map, superblock);
    }
    return belongs;
  }

  private boolean belongsOn(int map, int owner, int superblock, int sizeClass) {
    long header = words.get(words.header(superblock));
    return ownerOf(superblock) == owner
        && (map == words.emptyMap(owner)
            ? isEmpty(header)
            : classIn(header) == sizeClass && hasRoom(header));
  }

  private int ownerOf(int superblock) {
    return (int) words.get(SlabWords.owner(words.header(superblock)));
  }

  /// Returns the superblock that a lane last used for a class, or -1.
  private int currentIn(int lane, int sizeClass) {
    return (int) words.get(words.hint(lane, sizeClass)) - 1;
  }

  /// Other lanes leave a current superblock alone even when it is empty, since its own lane is
  /// likely to use it again at once.
  private boolean isCurrentIn(int lane, int superblock) {
    int sizeClass = classIn(words.get(words.header(superblock)));
    return sizeClass >= 0 && currentIn(lane, sizeClass) == superblock;
  }

  private boolean serves(long header, int sizeClass) {
    return isEmpty(header) || (classIn(header) == sizeClass && hasRoom(header));
  }

  private boolean hasRoom(long header) {
    return blocksIn(header) < shape.blocksOf(classIn(header));
  }

  private void mark(int map, int superblock) {
    int word = map + (superblock >>> 6);
    long marks = words.get(word);
    while ((marks & 1L << superblock) == 0
        && !words.compareAndSet(word, marks, marks | 1L << superblock)) {
      marks = words.get(word);
    }
  }

  private void unmark(int map, int superblock) {
    int word = map + (superblock >>> 6);
    long marks = words.get(word);
    words.compareAndSet(word, marks, marks & ~(1L << superblock));
  }
}
