package dev.cistern.spill;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.channels.ReadableByteChannel;
import java.nio.channels.WritableByteChannel;

/** A real spill file with a hook before each read and write, which can stall or fail it. */
final class FaultyChannel extends FileChannel {
  interface Hook {
    void before(long position, ByteBuffer bytes) throws IOException, InterruptedException;
  }

  static final Hook NONE = (_, _) -> {};

  volatile Hook beforeWrite = NONE;
  volatile Hook beforeRead = NONE;

  /** The most that one call moves, since a real one may also move less than it is asked to. */
  volatile int maxBytes = Integer.MAX_VALUE;

  FileChannel real;

  FileChannel around(FileChannel real) {
    this.real = real;
    return this;
  }

  @Override
  public int read(ByteBuffer target, long position) throws IOException {
    run(beforeRead, position, target);
    return advance(target, real.read(partOf(target), position));
  }

  @Override
  public int read(ByteBuffer target) {
    throw new UnsupportedOperationException();
  }

  @Override
  public long read(ByteBuffer[] targets, int offset, int length) {
    throw new UnsupportedOperationException();
  }

  @Override
  public int write(ByteBuffer source) {
    throw new UnsupportedOperationException();
  }

  @Override
  public long write(ByteBuffer[] sources, int offset, int length) {
    throw new UnsupportedOperationException();
  }

  @Override
  public int write(ByteBuffer source, long position) throws IOException {
    run(beforeWrite, position, source);
    return advance(source, real.write(partOf(source), position));
  }

  @Override
  public long size() throws IOException {
    return real.size();
  }

  @Override
  public FileChannel truncate(long size) throws IOException {
    real.truncate(size);
    return this;
  }

  @Override
  protected void implCloseChannel() throws IOException {
    real.close();
  }

  private ByteBuffer partOf(ByteBuffer bytes) {
    return bytes.slice(bytes.position(), Math.min(maxBytes, bytes.remaining()));
  }

  private static int advance(ByteBuffer bytes, int count) {
    bytes.position(bytes.position() + Math.max(0, count));
    return count;
  }

  private static void run(Hook hook, long position, ByteBuffer bytes) throws IOException {
    try {
      hook.before(position, bytes);
    } catch (InterruptedException interrupt) {
      throw new AssertionError("A thread that uses the file was interrupted.", interrupt);
    }
  }

  @Override
  public long position() {
    throw new UnsupportedOperationException();
  }

  @Override
  public FileChannel position(long position) {
    throw new UnsupportedOperationException();
  }

  @Override
  public void force(boolean metaData) {
    throw new UnsupportedOperationException();
  }

  @Override
  public long transferTo(long position, long count, WritableByteChannel target) {
    throw new UnsupportedOperationException();
  }

  @Override
  public long transferFrom(ReadableByteChannel source, long position, long count) {
    throw new UnsupportedOperationException();
  }

  @Override
  public MappedByteBuffer map(MapMode mode, long position, long size) {
    throw new UnsupportedOperationException();
  }

  @Override
  public FileLock lock(long position, long size, boolean shared) {
    throw new UnsupportedOperationException();
  }

  @Override
  public FileLock tryLock(long position, long size, boolean shared) {
    throw new UnsupportedOperationException();
  }
}
