import java.io.BufferedOutputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.io.StringWriter;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import javax.tools.FileObject;
import javax.tools.ForwardingJavaFileManager;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileManager;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.StandardLocation;
import javax.tools.ToolProvider;

/**
 * Compiles one source after another in memory, and never runs any. Its argument is the CPU seconds
 * that one may take.
 *
 * <p>A request is a source. The answer is a verdict and its detail; or "passed", then each class's
 * name and bytes, and then an empty message. After "timeout" or "memory_limit" it exits.
 */
final class TrainhostCompiler {
  // Linking a string concatenation at run time takes longer than most tests.
  private static final List<String> OPTIONS =
      List.of("-proc:none", "-nowarn", "-Xmaxerrs", "1", "-XDstringConcat=inline");
  private static final JavaCompiler JAVAC = ToolProvider.getSystemJavaCompiler();
  private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
  private static final DataOutputStream OUT =
      new DataOutputStream(new BufferedOutputStream(System.out));

  public static void main(String[] arguments) throws Exception {
    double seconds = Double.parseDouble(arguments[0]);
    var files = JAVAC.getStandardFileManager(null, null, StandardCharsets.UTF_8);
    // The tests call TrainhostTests, which lies beside this class.
    var drivers = new File(System.getProperty("java.class.path"));
    files.setLocation(StandardLocation.CLASS_PATH, List.of(drivers));
    var in = new DataInputStream(System.in);
    while (true) {
      byte[] source = in.readNBytes(Integer.reverseBytes(in.readInt()));
      serve(new String(source, StandardCharsets.UTF_8), files, seconds);
    }
  }

  private static void serve(String source, JavaFileManager files, double seconds) throws Exception {
    var classes = new Classes(files);
    var messages = new StringWriter();
    var sources = List.of(new Source(source));
    var task = new FutureTask<>(JAVAC.getTask(messages, classes, null, OPTIONS, null, sources));
    if (succeeds(task, seconds)) {
      send("passed");
      for (var entry : classes.written.entrySet()) {
        send(entry.getKey());
        send(entry.getValue().toByteArray());
      }
      send("");
    } else if (messages.toString().contains("java.lang.OutOfMemoryError")) {
      giveUp("memory_limit the compiler ran out of memory");
    } else {
      send("compile_error " + messages);
    }
    OUT.flush();
  }

  private static boolean succeeds(FutureTask<Boolean> task, double seconds) throws Exception {
    var worker = new Thread(task);
    worker.start();
    while (THREADS.getThreadCpuTime(worker.getId()) < seconds * 1e9) {
      try {
        return task.get(100, TimeUnit.MILLISECONDS);
      } catch (ExecutionException crash) {
        return false;
      } catch (TimeoutException unfinished) {
        continue;
      }
    }
    giveUp("timeout the compiler took more than " + seconds + " s");
    return false;
  }

  private static void giveUp(String result) throws IOException {
    send(result);
    OUT.flush();
    Runtime.getRuntime().halt(0);
  }

  private static void send(String text) throws IOException {
    send(text.getBytes(StandardCharsets.UTF_8));
  }

  private static void send(byte[] bytes) throws IOException {
    OUT.writeInt(Integer.reverseBytes(bytes.length));
    OUT.write(bytes);
  }

  private static final class Source extends SimpleJavaFileObject {
    private final String text;

    Source(String text) {
      super(URI.create("memory:/Main.java"), Kind.SOURCE);
      this.text = text;
    }

    @Override
    public CharSequence getCharContent(boolean ignoreEncodingErrors) {
      return text;
    }

    /** A public class may have any name. */
    @Override
    public boolean isNameCompatible(String name, Kind kind) {
      return !name.endsWith("-info");
    }
  }

  private static final class Classes extends ForwardingJavaFileManager<JavaFileManager> {
    final Map<String, ByteArrayOutputStream> written = new LinkedHashMap<>();

    Classes(JavaFileManager files) {
      super(files);
    }

    @Override
    public JavaFileObject getJavaFileForOutput(
        Location location, String name, JavaFileObject.Kind kind, FileObject sibling) {
      return new SimpleJavaFileObject(URI.create("memory:/output.class"), kind) {
        @Override
        public OutputStream openOutputStream() {
          return written.computeIfAbsent(name, unused -> new ByteArrayOutputStream());
        }
      };
    }
  }
}
