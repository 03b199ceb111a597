import java.io.BufferedInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.lang.reflect.Constructor;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;

/**
 * Answers the calls that TrainhostTests sends. Its argument is the candidate's class.
 *
 * <p>A request is an array of arguments. A reply is an array too: "returned", the result and the
 * arguments; "threw", a class and a message; or "not_plain" and a description.
 */
final class TrainhostCandidate {
  private static Method bridge;
  private static Object instance;

  public static void main(String[] arguments) throws Exception {
    // See isolation/launcher.hpp.
    var requests =
        new DataInputStream(new BufferedInputStream(new FileInputStream("/proc/self/fd/4")));
    var replies = new FileOutputStream("/proc/self/fd/5");
    for (Method method : Class.forName(arguments[0]).getDeclaredMethods()) {
      if (method.getName().equals("trainhostCall")) bridge = method;
    }
    bridge.setAccessible(true);
    if (!Modifier.isStatic(bridge.getModifiers())) {
      Constructor<?> constructor = bridge.getDeclaringClass().getDeclaredConstructor();
      constructor.setAccessible(true);
      instance = constructor.newInstance();
    }
    while (true) {
      byte[] reply = answer((Object[]) TrainhostValues.read(requests));
      System.out.flush();
      replies.write(reply);
    }
  }

  private static byte[] answer(Object[] arguments) throws IOException {
    try {
      return encode("returned", bridge.invoke(instance, arguments), arguments);
    } catch (TrainhostValues.NotPlainException error) {
      return encode("not_plain", error.getMessage());
    } catch (InvocationTargetException wrapper) {
      return encodeError(wrapper.getCause());
    } catch (Throwable error) {
      return encodeError(error);
    }
  }

  /** An exception of the candidate's own class travels as its base in the JDK. */
  private static byte[] encodeError(Throwable error) throws IOException {
    Class<?> base = error.getClass();
    while (base.getClassLoader() != null) base = base.getSuperclass();
    return encode("threw", base.getName(), error.getMessage());
  }

  private static byte[] encode(Object... reply) throws IOException {
    var bytes = new ByteArrayOutputStream();
    TrainhostValues.write(new DataOutputStream(bytes), reply);
    return bytes.toByteArray();
  }
}
