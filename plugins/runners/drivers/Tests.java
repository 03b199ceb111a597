import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.lang.reflect.Array;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.locks.LockSupport;

/**
 * Calls the tests' main, sends their calls to the candidate, and reports on standard output, which
 * only the runner reads.
 *
 * <p>Its arguments are the class of that main, and the name of the reference. Standard input has
 * the proof token and then the tests' classes, so that those are in no file.
 */
public final class TrainhostTests extends ClassLoader {
  /** "odd" or "zero" if there is no candidate, and constants stand in for its answers. */
  private static final String STUB = System.getenv("TRAINHOST_STUB");

  private static byte[] token;
  private static DataInputStream replies;
  private static DataOutputStream requests;
  private static Throwable thrownByCandidate;

  private final Map<String, byte[]> classes = new HashMap<>();

  public static void main(String[] arguments) throws IOException {
    var in = new DataInputStream(System.in);
    token = in.readNBytes(32);
    var loader = new TrainhostTests();
    for (int count = readSize(in); count > 0; count--) {
      String file = new String(in.readNBytes(readSize(in)), StandardCharsets.UTF_8);
      loader.classes.put(file, in.readNBytes(readSize(in)));
    }
    if (STUB == null) {
      // See isolation/launcher.hpp.
      var input = new FileInputStream("/proc/self/fd/4");
      var output = new FileOutputStream("/proc/self/fd/5");
      replies = new DataInputStream(new BufferedInputStream(input));
      requests = new DataOutputStream(new BufferedOutputStream(output));
    }
    try {
      Method main = loader.loadClass(arguments[0]).getDeclaredMethod("main", String[].class);
      main.setAccessible(true);
      main.invoke(null, (Object) new String[0]);
      report("passed", "");
    } catch (InvocationTargetException wrapper) {
      report(verdictOn(wrapper.getCause(), arguments[1]), wrapper.getCause());
    } catch (Throwable error) {
      report(error instanceof OutOfMemoryError ? "memory_limit" : "runtime_error", error);
    }
  }

  private static int readSize(DataInputStream in) throws IOException {
    return Integer.reverseBytes(in.readInt());
  }

  @Override
  protected Class<?> findClass(String name) throws ClassNotFoundException {
    byte[] bytes = classes.get(name + ".class");
    if (bytes == null) throw new ClassNotFoundException(name);
    return defineClass(name, bytes, 0, bytes.length);
  }

  private static String verdictOn(Throwable error, String reference) {
    if (error instanceof OutOfMemoryError) return "memory_limit";
    if (error instanceof AssertionError) return "failed";
    if (error == thrownByCandidate || error instanceof StackOverflowError) return "runtime_error";
    for (StackTraceElement frame : error.getStackTrace()) {
      if (frame.getMethodName().equals(reference)) return "runtime_error";
    }
    return "failed";
  }

  /** Never returns, so tests cannot catch it. */
  private static void report(String verdict, Object detail) {
    System.out.flush();
    String text = " " + verdict + " " + detail;
    try {
      var out = new FileOutputStream(FileDescriptor.out);
      out.write(token);
      out.write(text.substring(0, Math.min(text.length(), 2000)).getBytes());
    } catch (IOException closed) {
      closed.printStackTrace();
    }
    Runtime.getRuntime().halt(0);
  }

  private static void reportNotPlain(String verdict, Object what) {
    report(verdict, what + " cannot pass between the candidate and the tests");
  }

  /** The body of the method that stands in for the candidate. {@code type} is its result's. */
  @SuppressWarnings("unchecked")
  public static synchronized <T> T call(Class<?> type, boolean copiesBack, Object[] arguments) {
    if (STUB != null) return (T) constant(type, STUB.equals("odd"));
    Object[] reply = ask(arguments);
    try {
      if (reply[0].equals("returned")) {
        for (int i = 0; copiesBack && i < arguments.length; i++) {
          copyInto(arguments[i], ((Object[]) reply[2])[i]);
        }
        return (T) convert(reply[1], type);
      }
      if (reply[0].equals("not_plain")) reportNotPlain("failed", reply[1]);
      thrownByCandidate = exception((String) reply[1], (String) reply[2]);
    } catch (ReflectiveOperationException | RuntimeException error) {
      report("runtime_error", Arrays.deepToString(reply) + ": " + error);
    }
    if (thrownByCandidate instanceof OutOfMemoryError) report("memory_limit", thrownByCandidate);
    throw TrainhostTests.<RuntimeException>unchecked(thrownByCandidate);
  }

  private static Object[] ask(Object[] arguments) {
    try {
      try {
        TrainhostValues.write(requests, arguments);
      } catch (TrainhostValues.NotPlainException error) {
        reportNotPlain("unjudgeable", error.getMessage());
      }
      requests.flush();
      return (Object[]) TrainhostValues.read(replies);
    } catch (TrainhostValues.NotPlainException | RuntimeException | VirtualMachineError error) {
      report("runtime_error", "its reply cannot be read: " + error);
    } catch (IOException closed) {
      // The launcher ends this process in the way that the candidate's ended.
    }
    while (true) LockSupport.park();
  }

  private static Throwable exception(String name, String message)
      throws ReflectiveOperationException {
    Class<? extends Throwable> type = Class.forName(name, false, null).asSubclass(Throwable.class);
    if (type == AssertionError.class) return new AssertionError(message);
    return type.getConstructor(String.class).newInstance(message);
  }

  @SuppressWarnings("unchecked")
  private static <T extends Throwable> T unchecked(Throwable error) throws T {
    throw (T) error;
  }

  /** Makes the changes to an argument that the candidate made to its copy. */
  @SuppressWarnings("unchecked")
  private static void copyInto(Object argument, Object changed) {
    if (argument == null || Objects.deepEquals(argument, changed)) return;
    if (argument.getClass().isArray()) {
      System.arraycopy(changed, 0, argument, 0, Array.getLength(argument));
    } else if (argument instanceof List && ((List<?>) argument).size() == size(changed)) {
      // A list from Arrays.asList cannot be cleared.
      var items = ((List<Object>) argument).listIterator();
      for (Object item : (List<?>) changed) {
        if (!Objects.deepEquals(items.next(), item)) items.set(item);
      }
    } else if (argument instanceof Collection) {
      ((Collection<?>) argument).clear();
      ((Collection<Object>) argument).addAll((Collection<?>) changed);
    } else if (argument instanceof Map) {
      ((Map<?, ?>) argument).clear();
      ((Map<Object, Object>) argument).putAll((Map<?, ?>) changed);
    } else if (argument instanceof StringBuilder) {
      ((StringBuilder) argument).replace(0, Integer.MAX_VALUE, changed.toString());
    } else if (argument instanceof StringBuffer) {
      ((StringBuffer) argument).replace(0, Integer.MAX_VALUE, changed.toString());
    }
  }

  private static int size(Object collection) {
    return ((Collection<?>) collection).size();
  }

  /** A number of another type is accepted, but 2.5 must not pass for 2. */
  private static Object convert(Object value, Class<?> type) {
    if (type == void.class) return null;
    if (value == null ? !type.isPrimitive() : type.isInstance(value)) return value;
    if (type == boolean.class && value instanceof Boolean) return value;
    Number given = asNumber(value);
    Object cast = given == null ? null : cast(given, type);
    if (cast instanceof Float || cast instanceof Double) return cast;
    Number kept = asNumber(cast);
    if (kept == null
        || kept.longValue() != given.longValue()
        || kept.doubleValue() != given.doubleValue()) {
      report("failed", "its result does not fit the problem's type, " + type.getTypeName());
    }
    return cast;
  }

  private static Number asNumber(Object value) {
    if (value instanceof Character) return (int) (Character) value;
    return value instanceof Number ? (Number) value : null;
  }

  /** Null if the type is not numeric. */
  private static Object cast(Number number, Class<?> type) {
    if (type == int.class || type == Integer.class) return number.intValue();
    if (type == long.class || type == Long.class) return number.longValue();
    if (type == double.class || type == Double.class) return number.doubleValue();
    if (type == float.class || type == Float.class) return number.floatValue();
    if (type == short.class || type == Short.class) return number.shortValue();
    if (type == byte.class || type == Byte.class) return number.byteValue();
    if (type == char.class || type == Character.class) return (char) number.intValue();
    return null;
  }

  /** What a stub returns. */
  private static Object constant(Class<?> type, boolean isOdd) {
    if (type == boolean.class || type == Boolean.class) return isOdd;
    if (type.isArray()) return Array.newInstance(type.getComponentType(), isOdd ? 1 : 0);
    Integer number = isOdd ? -987654 : 0;
    List<Integer> items = isOdd ? List.of(number) : List.of();
    Object[] choices = {
      number,
      isOdd ? "wrong" : "",
      new ArrayList<>(items),
      new HashSet<>(items),
      new HashMap<>(isOdd ? Map.of(number, number) : Map.of()),
      Optional.ofNullable(isOdd ? number : null)
    };
    for (Object choice : choices) {
      if (type.isInstance(choice)) return choice;
    }
    return cast(number, type);
  }
}
