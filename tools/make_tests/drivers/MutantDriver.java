import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.PrintStream;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticCollector;
import javax.tools.FileObject;
import javax.tools.ForwardingJavaFileManager;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileManager;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;

/**
 * Compiles the variants of a Java function in memory, and calls each on a new thread. The protocol
 * is in driver.hpp. A thread cannot be stopped, so it exits once it has reported a time-out.
 */
public final class MutantDriver {
  private static final long CPU_NANOSECONDS_PER_RUN = 3_000_000_000L;
  private static final long WALL_NANOSECONDS_PER_RUN = 20_000_000_000L;
  private static final long STACK_BYTES = 2 << 20;
  private static final int LONGEST_ANSWER = 2000;
  private static final List<String> OPTIONS =
      List.of("-proc:none", "-nowarn", "-g:none", "-Xmaxerrs", "9999", "-XDstringConcat=inline");
  private static final JavaCompiler JAVAC = ToolProvider.getSystemJavaCompiler();
  private static final JavaFileManager FILES = JAVAC.getStandardFileManager(null, null, null);
  private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
  private static final Error OUT_OF_STEPS = new Error("out of steps");

  private static ClassLoader variants;
  private static long stepsLeft;

  /** Returns false, or throws once the call has used up its steps. */
  public static boolean step() {
    if (--stepsLeft < 0) throw OUT_OF_STEPS;
    return false;
  }

  public static void main(String[] arguments) throws Exception {
    var requests = new DataInputStream(System.in);
    var replies = new DataOutputStream(System.out);
    System.setIn(InputStream.nullInputStream());
    System.setOut(new PrintStream(OutputStream.nullOutputStream()));
    while (true) {
      byte[] request = requests.readNBytes(Integer.reverseBytes(requests.readInt()));
      String[] fields = new String(request, StandardCharsets.UTF_8).split("\0");
      String reply = fields[0].equals("load") ? load(fields) : run(fields);
      byte[] bytes = reply.getBytes(StandardCharsets.UTF_8);
      replies.writeInt(Integer.reverseBytes(bytes.length));
      replies.write(bytes);
      replies.flush();
      if (reply.endsWith("timeout\n")) Runtime.getRuntime().halt(0);
    }
  }

  private static String load(String[] fields) {
    var sources = new ArrayList<Source>();
    for (int i = 1; i < fields.length; i++) {
      if (!fields[i].isEmpty()) sources.add(new Source(i - 1, fields[i]));
    }
    if (sources.isEmpty()) return "";
    var classes = new Classes();
    var diagnostics = new DiagnosticCollector<JavaFileObject>();
    JAVAC.getTask(null, classes, diagnostics, OPTIONS, null, sources).call();
    var errors = new StringBuilder();
    for (var each : diagnostics.getDiagnostics()) {
      if (each.getKind() != Diagnostic.Kind.ERROR) continue;
      errors.append(each.getSource() instanceof Source ? ((Source) each.getSource()).index : 0);
      errors.append(' ').append(each.getMessage(null).replaceAll("\\s+", " ")).append('\n');
    }
    variants = classes.loader();
    return errors.toString();
  }

  private static Method entryOf(String index) throws ReflectiveOperationException {
    Class<?> variant = variants.loadClass("Variant" + index);
    Field name = variant.getDeclaredField("ENTRY");
    name.setAccessible(true);
    for (Method method : variant.getDeclaredMethods()) {
      if (!method.getName().equals(name.get(null))) continue;
      method.setAccessible(true);
      return method;
    }
    throw new NoSuchMethodException();
  }

  private static String run(String[] fields) throws Exception {
    Method entry = entryOf(fields[1]);
    long steps = Long.parseLong(fields[2]);
    var answers = new StringBuffer();
    Runnable calls =
        () -> {
          for (String call : fields[3].split("\n")) {
            String expected = call.substring(call.indexOf('\t') + 1);
            String answer = answerTo(entry, call, steps);
            answers.append(answer + "\n");
            if (!expected.isEmpty() && !answer.equals(expected)) return;
          }
        };
    var worker = new Thread(null, calls, "calls", STACK_BYTES);
    long start = System.nanoTime();
    worker.start();
    for (worker.join(50); worker.isAlive(); worker.join(50)) {
      if (THREADS.getThreadCpuTime(worker.getId()) > CPU_NANOSECONDS_PER_RUN
          || System.nanoTime() - start > WALL_NANOSECONDS_PER_RUN) {
        return answers + "timeout\n";
      }
    }
    return answers.toString();
  }

  private static String answerTo(Method entry, String call, long steps) {
    try {
      var reader = new Reader(call);
      Type[] types = entry.getGenericParameterTypes();
      Object[] arguments = new Object[types.length];
      for (int i = 0; i < types.length; i++) arguments[i] = reader.read(types[i]);
      stepsLeft = steps;
      String answer = json(entry.invoke(null, arguments));
      return stepsLeft >= 0 && answer.length() <= LONGEST_ANSWER ? answer : "failed";
    } catch (Throwable error) {
      return "failed";
    }
  }

  private static String json(Object value) {
    if (value instanceof String || value instanceof Character) {
      String text = value.toString();
      var quoted = new StringBuilder("\"");
      for (char letter : text.substring(0, Math.min(text.length(), LONGEST_ANSWER)).toCharArray()) {
        boolean isPlain = letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
        quoted.append(isPlain ? String.valueOf(letter) : String.format("\\u%04x", (int) letter));
      }
      return quoted + "\"";
    }
    if (value instanceof List) value = ((List<?>) value).toArray();
    if (value == null || !value.getClass().isArray()) return String.valueOf(value);
    var items = new StringJoiner(",", "[", "]");
    for (int i = 0; i < Math.min(Array.getLength(value), LONGEST_ANSWER); i++) {
      items.add(json(Array.get(value, i)));
    }
    return items.toString();
  }

  /** Reads the items of a JSON array that has no spaces, and only printable ASCII. */
  private static final class Reader {
    private final String text;
    private int at = 1;

    Reader(String text) {
      this.text = text;
    }

    Object read(Type type) {
      if (text.charAt(at) == ',') at++;
      if (type instanceof ParameterizedType) {
        return readList(((ParameterizedType) type).getActualTypeArguments()[0]);
      }
      Class<?> kind = (Class<?>) type;
      if (kind.isArray()) {
        List<Object> items = readList(kind.getComponentType());
        Object array = Array.newInstance(kind.getComponentType(), items.size());
        for (int i = 0; i < items.size(); i++) Array.set(array, i, items.get(i));
        return array;
      }
      if (kind == String.class) return readString();
      if (kind == char.class || kind == Character.class) return readString().charAt(0);
      int start = at;
      while (text.charAt(at) != ',' && text.charAt(at) != ']') at++;
      String word = text.substring(start, at);
      if (kind == boolean.class || kind == Boolean.class) return Boolean.valueOf(word);
      if (kind == int.class || kind == Integer.class) return Integer.valueOf(word);
      if (kind == long.class || kind == Long.class) return Long.valueOf(word);
      if (kind == float.class || kind == Float.class) return Float.valueOf(word);
      return Double.valueOf(word);
    }

    private List<Object> readList(Type itemType) {
      var items = new ArrayList<Object>();
      for (at++; text.charAt(at) != ']'; ) items.add(read(itemType));
      at++;
      return items;
    }

    /** It is interned as a test's literal is, which a comparison with == can tell. */
    private String readString() {
      var value = new StringBuilder();
      for (at++; text.charAt(at) != '"'; at++) {
        if (text.charAt(at) == '\\') at++;
        value.append(text.charAt(at));
      }
      at++;
      return value.toString().intern();
    }
  }

  private static final class Source extends SimpleJavaFileObject {
    final int index;
    private final String text;

    Source(int index, String text) {
      super(URI.create("memory:/Variant" + index + ".java"), Kind.SOURCE);
      this.index = index;
      this.text = text;
    }

    @Override
    public CharSequence getCharContent(boolean ignoreEncodingErrors) {
      return text;
    }
  }

  private static final class Classes extends ForwardingJavaFileManager<JavaFileManager> {
    private final Map<String, ByteArrayOutputStream> written = new HashMap<>();

    Classes() {
      super(FILES);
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

    ClassLoader loader() {
      return new ClassLoader() {
        @Override
        protected Class<?> findClass(String name) throws ClassNotFoundException {
          if (!written.containsKey(name)) throw new ClassNotFoundException(name);
          byte[] bytes = written.get(name).toByteArray();
          return defineClass(name, bytes, 0, bytes.length);
        }
      };
    }
  }
}
