import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.lang.reflect.Array;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.AbstractMap;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Hashtable;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.LinkedList;
import java.util.Map;
import java.util.Optional;
import java.util.PriorityQueue;
import java.util.Set;
import java.util.SortedMap;
import java.util.SortedSet;
import java.util.Stack;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.Vector;

/**
 * The plain values that cross between Java tests and their candidate. Each travels as the name of a
 * class, and then its text or its items.
 *
 * <p>The drivers start for every trial, so they use no lambdas, which are slow to link.
 */
final class TrainhostValues {
  static final class NotPlainException extends IOException {
    NotPlainException(String type) {
      super("a value of the type " + type);
    }
  }

  /** An interned string. It is interned on arrival too, so {@code ==} works as in one JVM. */
  private static final String LITERAL = "literal";

  private static final Set<String> SCALAR_KINDS =
      Set.of(
          LITERAL, "java.lang.Boolean", "java.lang.Character", "java.lang.Byte", "java.lang.Short",
          "java.lang.Integer", "java.lang.Long", "java.lang.Float", "java.lang.Double",
          "java.lang.String", "java.lang.StringBuilder", "java.lang.StringBuffer",
          "java.math.BigInteger", "java.math.BigDecimal");
  private static final Set<String> CONTAINER_KINDS =
      Set.of(
          "java.util.ArrayList", "java.util.Arrays$ArrayList", "java.util.LinkedList",
          "java.util.Stack", "java.util.Vector", "java.util.ArrayDeque", "java.util.PriorityQueue",
          "java.util.HashSet", "java.util.LinkedHashSet", "java.util.TreeSet", "java.util.HashMap",
          "java.util.LinkedHashMap", "java.util.TreeMap", "java.util.Hashtable",
          "java.util.Optional");

  static void write(DataOutputStream out, Object value) throws IOException {
    String kind = kindOf(value);
    out.writeUTF(kind);
    if (SCALAR_KINDS.contains(kind)) {
      String text = value.toString();
      out.writeInt(text.length());
      out.writeChars(text);
      return;
    }
    Object items = itemsOf(value);
    out.writeInt(Array.getLength(items));
    for (int i = 0; i < Array.getLength(items); i++) write(out, Array.get(items, i));
  }

  /** Builds nothing but the JDK's own classes that {@code write} names, whatever it is given. */
  static Object read(DataInputStream in) throws IOException {
    String kind = in.readUTF();
    int size = in.readInt();
    if (SCALAR_KINDS.contains(kind)) {
      char[] text = new char[size];
      for (int i = 0; i < size; i++) text[i] = in.readChar();
      return scalar(kind, new String(text));
    }
    Object[] items = new Object[size];
    for (int i = 0; i < size; i++) items[i] = read(in);
    return kind.startsWith("[") ? array(kind, items) : container(kind, items);
  }

  /** A subclass travels as its plain base, and any other collection as one that keeps its order. */
  private static String kindOf(Object value) throws NotPlainException {
    if (value == null) return "null";
    if (value instanceof String && new String((String) value).intern() == value) return LITERAL;
    Class<?> type = value.getClass();
    if (type.isArray() && type.getClassLoader() == null) return type.getName();
    for (Class<?> base = type; base != null; base = base.getSuperclass()) {
      String name = base.getName();
      if (SCALAR_KINDS.contains(name)) return name;
      if (CONTAINER_KINDS.contains(name) && !hasComparator(value)) return name;
    }
    if (value instanceof Map) return "java.util.LinkedHashMap";
    if (value instanceof Set) return "java.util.LinkedHashSet";
    if (value instanceof Collection && !hasComparator(value)) return "java.util.ArrayList";
    if (value instanceof Map.Entry) return "java.util.Map$Entry";
    throw new NotPlainException(type.getTypeName());
  }

  private static boolean hasComparator(Object value) {
    if (value instanceof SortedMap) return ((SortedMap<?, ?>) value).comparator() != null;
    if (value instanceof SortedSet) return ((SortedSet<?>) value).comparator() != null;
    return value instanceof PriorityQueue && ((PriorityQueue<?>) value).comparator() != null;
  }

  /** An array. A map's keys and values alternate in it. */
  private static Object itemsOf(Object value) {
    if (value == null) return new Object[0];
    if (value instanceof Collection) return ((Collection<?>) value).toArray();
    if (value instanceof Optional) return new Object[] {((Optional<?>) value).orElse(null)};
    if (value instanceof Map.Entry) {
      var entry = (Map.Entry<?, ?>) value;
      return new Object[] {entry.getKey(), entry.getValue()};
    }
    if (!(value instanceof Map)) return value;
    var items = new ArrayList<Object>();
    for (Map.Entry<?, ?> entry : ((Map<?, ?>) value).entrySet()) {
      items.add(entry.getKey());
      items.add(entry.getValue());
    }
    return items.toArray();
  }

  private static Object scalar(String kind, String text) {
    switch (kind) {
      case LITERAL: return text.intern();
      case "java.lang.Boolean": return Boolean.valueOf(text);
      case "java.lang.Character": return text.charAt(0);
      case "java.lang.Byte": return Byte.valueOf(text);
      case "java.lang.Short": return Short.valueOf(text);
      case "java.lang.Integer": return Integer.valueOf(text);
      case "java.lang.Long": return Long.valueOf(text);
      case "java.lang.Float": return Float.valueOf(text);
      case "java.lang.Double": return Double.valueOf(text);
      case "java.lang.StringBuilder": return new StringBuilder(text);
      case "java.lang.StringBuffer": return new StringBuffer(text);
      case "java.math.BigInteger": return new BigInteger(text);
      case "java.math.BigDecimal": return new BigDecimal(text);
      default: return text;
    }
  }

  private static Object array(String kind, Object[] items) throws NotPlainException {
    try {
      // The boot loader knows only the JDK.
      Class<?> type = Class.forName(kind, false, null);
      Object array = Array.newInstance(type.getComponentType(), items.length);
      for (int i = 0; i < items.length; i++) Array.set(array, i, items[i]);
      return array;
    } catch (ClassNotFoundException unknown) {
      throw new NotPlainException(kind);
    }
  }

  private static Object container(String kind, Object[] items) throws NotPlainException {
    switch (kind) {
      case "null": return null;
      case "java.util.Optional": return Optional.ofNullable(items[0]);
      case "java.util.Map$Entry": return new AbstractMap.SimpleEntry<>(items[0], items[1]);
      case "java.util.Arrays$ArrayList": return Arrays.asList(items);
      case "java.util.ArrayList": return filled(new ArrayList<>(), items);
      case "java.util.LinkedList": return filled(new LinkedList<>(), items);
      case "java.util.Stack": return filled(new Stack<>(), items);
      case "java.util.Vector": return filled(new Vector<>(), items);
      case "java.util.ArrayDeque": return filled(new ArrayDeque<>(), items);
      case "java.util.PriorityQueue": return filled(new PriorityQueue<>(), items);
      case "java.util.HashSet": return filled(new HashSet<>(), items);
      case "java.util.LinkedHashSet": return filled(new LinkedHashSet<>(), items);
      case "java.util.TreeSet": return filled(new TreeSet<>(), items);
      case "java.util.HashMap": return filled(new HashMap<>(), items);
      case "java.util.LinkedHashMap": return filled(new LinkedHashMap<>(), items);
      case "java.util.TreeMap": return filled(new TreeMap<>(), items);
      case "java.util.Hashtable": return filled(new Hashtable<>(), items);
      default: throw new NotPlainException(kind);
    }
  }

  private static Object filled(Collection<Object> collection, Object[] items) {
    for (Object item : items) collection.add(item);
    return collection;
  }

  private static Object filled(Map<Object, Object> map, Object[] items) {
    for (int i = 0; i < items.length; i += 2) map.put(items[i], items[i + 1]);
    return map;
  }
}
