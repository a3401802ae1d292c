package dev.cistern.races.rig;

import dev.cistern.pool.MemoryPool;
import java.lang.reflect.Field;
import java.util.Arrays;

/// Puts every thread on the same stripe of a pool.
///
/// A pool spreads threads over its stripes by their ids, and two actors have consecutive ids. Left
/// alone they would never meet. The pool rightly has no setting for this, hence the reflection.
final class Seats {
  private static final Field POOL = field("dev.cistern.pool.MemoryPool", "pool");
  private static final Field LAYOUT = field("dev.cistern.pool.engine.Pool", "layout");
  private static final Field SEATS = field("dev.cistern.pool.layout.AutoLayout", "slots");

  private Seats() {}

  static void gather(MemoryPool pool) {
    try {
      Object[] seats = (Object[]) SEATS.get(LAYOUT.get(POOL.get(pool)));
      Arrays.fill(seats, seats[0]);
    } catch (IllegalAccessException denied) {
      throw new LinkageError("Cannot reach the pool's seats.", denied);
    }
  }

  private static Field field(String className, String name) {
    try {
      Field field = Class.forName(className).getDeclaredField(name);
      field.setAccessible(true);
      return field;
    } catch (ReflectiveOperationException missing) {
      throw new LinkageError(className + " has no field " + name + ".", missing);
    }
  }
}
