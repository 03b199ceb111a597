import java.io.FileOutputStream;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;

/** Calls the tests' main, and reports on descriptor 3. Arguments: that class, and the function. */
final class TrainhostDriver {
  public static void main(String[] arguments) throws IOException {
    byte[] token = new byte[64];
    int length = System.in.read(token);
    FileOutputStream report = new FileOutputStream("/proc/self/fd/3");
    String result = run(arguments[0], arguments[1]);
    System.out.flush();
    report.write(token, 0, length);
    report.write(result.substring(0, Math.min(result.length(), 2000)).getBytes());
    Runtime.getRuntime().halt(0);
  }

  private static String run(String tests, String function) {
    try {
      Method main = Class.forName(tests).getDeclaredMethod("main", String[].class);
      main.setAccessible(true);
      main.invoke(null, (Object) new String[0]);
      return " passed";
    } catch (InvocationTargetException wrapper) {
      return verdictOn(wrapper.getCause(), function) + wrapper.getCause();
    } catch (Throwable error) {
      return (error instanceof OutOfMemoryError ? " memory_limit " : " runtime_error ") + error;
    }
  }

  private static String verdictOn(Throwable error, String function) {
    if (error instanceof OutOfMemoryError) return " memory_limit ";
    if (error instanceof AssertionError) return " failed ";
    for (StackTraceElement frame : error.getStackTrace()) {
      if (frame.getMethodName().equals(function)) return " runtime_error ";
    }
    return error instanceof StackOverflowError ? " runtime_error " : " failed ";
  }
}
