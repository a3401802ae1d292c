package dev.cistern.internal;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;

/// Finds a class's own fields for atomic access.
public final class Fields {
  private Fields() {}

  public static VarHandle of(MethodHandles.Lookup owner, String name, Class<?> type) {
    try {
      return owner.findVarHandle(owner.lookupClass(), name, type);
    } catch (ReflectiveOperationException missing) {
      throw new LinkageError(name, missing);
    }
  }
}
