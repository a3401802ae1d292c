package dev.cistern.internal;

import java.lang.reflect.Constructor;

/// Makes the api's results. Their constructors are private, since they take types that are not
/// exported, and each has only one.
public final class Results {
  private static final ClassValue<Constructor<?>> CONSTRUCTORS =
      new ClassValue<>() {
        @Override
        protected Constructor<?> computeValue(Class<?> type) {
          Constructor<?> only = type.getDeclaredConstructors()[0];
          only.setAccessible(true);
          return only;
        }
      };

  private Results() {}

  public static <T> T make(Class<T> type, Object... parts) {
    try {
      return type.cast(CONSTRUCTORS.get(type).newInstance(parts));
    } catch (ReflectiveOperationException fault) {
      throw fault.getCause() instanceof Error error
          ? error
          : new LinkageError(type.getName(), fault);
    }
  }
}
