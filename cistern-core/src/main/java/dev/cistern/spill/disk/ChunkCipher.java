package dev.cistern.spill.disk;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;
import javax.crypto.AEADBadTagException;
import javax.crypto.Cipher;
import javax.crypto.KeyGenerator;
import javax.crypto.SecretKey;
import javax.crypto.spec.GCMParameterSpec;

/// Encrypts the chunks of one spill file with AES-256-GCM, under a random key that never leaves
/// this object. Thread-safe.
///
/// Every encryption takes the next value of a counter as its nonce, so none is used twice, even
/// when a write is repeated or its place in the file is reused. Nonces and tags stay in memory. So
/// the file is no longer than its data, and an older chunk cannot be put back unnoticed.
public final class ChunkCipher {
  /// What it takes, beside the key, to decrypt one chunk.
  record Seal(long nonce, long tagStart, long tagEnd) {}

  static final int TAG_BYTES = 16;
  private static final int NONCE_BYTES = 12;
  private static final int KEY_BITS = 256;

  private final SecretKey key;
  private final AtomicLong lastNonce = new AtomicLong();

  /// Ciphers are kept for reuse, since finding one costs more than a small chunk does.
  private final Queue<Cipher> idle = new ConcurrentLinkedQueue<>();

  /// @throws IllegalStateException if this JVM's security providers have no AES-GCM
  public ChunkCipher() {
    try {
      KeyGenerator generator = KeyGenerator.getInstance("AES");
      generator.init(KEY_BITS);
      key = generator.generateKey();
      idle.add(cipherFor(Cipher.DECRYPT_MODE, 0));
    } catch (GeneralSecurityException fault) {
      throw unavailable(fault);
    }
  }

  /// Puts the encrypted bytes at the start of `scratch`, which is [#TAG_BYTES] longer than `clear`.
  Seal encrypt(MemorySegment clear, MemorySegment scratch) {
    long nonce = lastNonce.incrementAndGet();
    try {
      Cipher cipher = cipherFor(Cipher.ENCRYPT_MODE, nonce);
      cipher.doFinal(clear.asByteBuffer(), scratch.asByteBuffer());
      idle.add(cipher);
    } catch (GeneralSecurityException fault) {
      throw unavailable(fault);
    }
    ByteBuffer tag = scratch.asSlice(clear.byteSize()).asByteBuffer();
    return new Seal(nonce, tag.getLong(), tag.getLong());
  }

  /// Undoes [#encrypt]. Returns false if the bytes in `scratch` are not those that were sealed.
  boolean decrypt(MemorySegment scratch, Seal seal, MemorySegment clear) {
    scratch.asSlice(clear.byteSize()).asByteBuffer().putLong(seal.tagStart).putLong(seal.tagEnd);
    try {
      Cipher cipher = cipherFor(Cipher.DECRYPT_MODE, seal.nonce);
      cipher.doFinal(scratch.asByteBuffer(), clear.asByteBuffer());
      idle.add(cipher);
      return true;
    } catch (AEADBadTagException _) {
      return false;
    } catch (GeneralSecurityException fault) {
      throw unavailable(fault);
    }
  }

  private Cipher cipherFor(int mode, long nonce) throws GeneralSecurityException {
    Cipher kept = idle.poll();
    Cipher cipher = kept != null ? kept : Cipher.getInstance("AES/GCM/NoPadding");
    byte[] iv = ByteBuffer.allocate(NONCE_BYTES).putLong(nonce).array();
    cipher.init(mode, key, new GCMParameterSpec(TAG_BYTES * Byte.SIZE, iv));
    return cipher;
  }

  private static IllegalStateException unavailable(GeneralSecurityException fault) {
    return new IllegalStateException(
        "This JVM cannot encrypt a spill file with AES-256-GCM. Check its security providers.",
        fault);
  }
}
