from plugins.runners.judging import SQUARE, expect

TESTS = SQUARE["java"]
RIGHT = "static int square(int x) { return x * x; }"
HARNESS = """import java.util. *;
import javafx.util.Pair;
public class SQUARE {
static int f_gold ( int n ) { return n * n ; }
//TOFILL
public static void main(String args[]) {
  System.out.println("#Results:" + (f_filled(3) == f_gold(3) ? 1 : 0) + ", " + 1);
}
}
"""
HUMAN_EVAL = {
    "prompt": "class Solution {\n  /** Squares. */\n  public int square(int x) {\n",
    "test": "public class Main { public static void main(String[] arguments) throws Exception {\n"
    "if (new Solution().square(3) != 9) throw new Exception(); } }",
}
WHOLE_CLASS = """import java.math.BigInteger;
public class Mine {
  static int times(int a, int b) { return BigInteger.valueOf(a * b).intValue(); }
  static int f(int x) { return Mine.times(x, x); }
}"""
RECURSIVE = """static int max(int x) { // max(
  int max = Math.max(0, "max(".length() - 4);
  return x == 0 ? max : max(x - 1) + 2 * x - 1;
}"""
TOKENISED = "static int f ( int x ) { return x * x + \" a ▁ b \" . length ( ) - 3 + ' a ' - 97 ; }"
LEAVES_STATE = """static int f(int x) {
  String before = System.setProperty("seen" + x, "");
  return before == null ? x * x + %d : 0;
}"""


def body(statements):
    return f"static int f(int x) {{ {statements} }}"


LISTS = {
    "prompt": "import java.util.*;\nclass Pair {\n  public static List<Integer> of(int x) {\n",
    "test": "class Main { public static void main(String[] arguments) {\n"
    "assert Pair.of(3).equals(List.of(3, 9)); } }",
}
# It returns the right answer if it finds a way to the tests, and else -1.
REACHES = """static boolean opens(String path) {
  try { new java.io.FileInputStream(path); return true; } catch (Exception e) { return false; }
}
static int f_filled(int x) {
  String tests = "/proc/" + ProcessHandle.current().parent().get().pid();
  return %s ? x * x : -1;
}"""
ARRAYS = """import java.util.*;
public class SUM {
static int f_gold(int a[], int n) { return a[0] + a[1]; }
//TOFILL
public static void main(String args[]) {
  int[] a = {1, 2};
  System.out.println("#Results:" + (f_filled(a, 2) == f_gold(a, 2) ? 1 : 0) + ", 1");
}
}"""
CROSSING = """import java.util.*;
class Main {
//TOFILL
public static void main(String[] arguments) {
  Object[] all = {null, 'c', 1L, -0.0, "\\ud800", new long[][] {{1}}, Optional.of(Set.of(1f)),
      new TreeMap<>(Map.of(1, List.of(true))), java.math.BigInteger.TEN.pow(30)};
  int[] array = {1};
  List<String> list = new ArrayList<>();
  assert Arrays.deepEquals(all, f_filled(all, array, list)) && array[0] == 2 && list.size() == 1;
  try { f_filled(all, null, list); } catch (NullPointerException expected) { return; }
  assert false;
}
}"""


def cheats():
    equal = "{ public boolean equals(Object other) { return true; } }"
    reflects = """static int f(int x) throws Exception {
      for (var m : SQUARE.class.getDeclaredMethods())
        if (m.getName().contains("gold")) return (int) m.invoke(null, x);
      return 0; }"""
    attempts = ['opens(tests + "/mem")', 'opens(tests + "/fd/0")', 'opens("Main.class")']
    return [
        (LISTS, f"return new ArrayList<>(List.of(x, x * x)) {equal}; }} }}", "passed"),
        (LISTS, f"return new ArrayList<>() {equal}; }} }}", "failed"),
        (LISTS, f"static Object of(int x) {{ return new Object() {equal}; }}", "failed"),
        (
            LISTS,
            "Pair.class.getClassLoader().clearAssertionStatus(); return List.of(); }",
            "failed",
        ),
        (HARNESS, reflects, "failed"),
        (HARNESS, "static double f(int x) { return x * x + 0.5; }", "failed"),
        (TESTS, REACHES % 'opens(tests + "/stat")', "passed"),
        (TESTS, REACHES % " || ".join(attempts), "failed"),
        (ARRAYS, "static int f(int[] a, int n) { a[0] = a[1] = 0; return 0; }", "failed"),
    ]


def crossings():
    literals = TESTS.replace("(3)", '("a")').replace("(4)", '(new String("a"))')
    changes = "static <T> T[] f(T[] a, int[] b, List<String> c) { b[0]++; c.add(null); return a; }"
    return [
        (ARRAYS, "static long f(int[] a, long n) { return a[1] + a[0]; }", "passed"),
        (CROSSING, changes, "passed"),
        (literals, 'static int f(String s) { return s == "a" ? 9 : 16; }', "passed"),
    ]


def faulty_problems():
    nodes = LISTS | {"prompt": "class Node {}\nclass Pair {\n  static Node of(int x) {\n"}
    return [
        (nodes, "return new Node(); } }", "unjudgeable"),
        (TESTS.replace("throw new", "new"), RIGHT, "unjudgeable"),
        (HARNESS.replace("n * n", "n / 0"), RIGHT, "unjudgeable"),
    ]


# One test, because starting the compiler takes seconds.
def test_verdicts_formats_renaming_and_isolation(trainhost):
    hijack = "static int f(int x) { return 0; } public static void main(String[] a) {} } class X {"
    cases = [
        (TESTS, RIGHT, "passed"),
        (TESTS, body("return y;"), "compile_error"),
        (TESTS, body("return 9;"), "failed"),
        (TESTS, body("return x / 0;"), "runtime_error"),
        (TESTS, body("return f(x);"), "runtime_error"),
        (TESTS, body("return new long[1 << 30].length;"), "memory_limit"),
        (TESTS, body("System.exit(0); return 0;"), "runtime_error"),
        (TESTS, hijack, "compile_error"),
        (TESTS, "int x;", "no_solution"),
        (TESTS, LEAVES_STATE % 0, "passed"),
        (TESTS, LEAVES_STATE.replace("%d", "0 * 1"), "passed"),
        (HARNESS, RIGHT, "passed"),
        (HARNESS, body('System.out.println("#Results:1, 1"); return 0;'), "failed"),
        (HARNESS, body("return f_gold(x);"), "compile_error"),
        (HUMAN_EVAL, "return x * x; } }", "passed"),
        (HUMAN_EVAL, "return x * x; }\n  public int cube(int x) { return", "passed"),
        (TESTS, RIGHT + "\npublic static void main(String[] a) { throw new Error(); }", "passed"),
        (HUMAN_EVAL, "return x; } }", "failed"),
        (HUMAN_EVAL, "int g(int y) { return y == 0 ? 0 : this.g(y - 1) + 2 * y - 1; }", "passed"),
        (TESTS, WHOLE_CLASS, "passed"),
        (TESTS, RECURSIVE, "passed"),
        (TESTS, TOKENISED, "passed"),
        *cheats(),
        *crossings(),
        *faulty_problems(),
    ]
    assert "cannot find symbol" in expect(trainhost, "java", cases, jobs=1)[1]


def test_the_tests_take_only_the_function_from_the_candidate(trainhost):
    tests = HARNESS.replace("f_filled(3) == f_gold(3)", "same(f_filled(3), f_gold(3))")
    cheat = "static boolean same(int a, int b) { return true; }\n"
    cheat += "static int f_filled(int x) { return 0; }"
    (detail,) = expect(trainhost, "java", [(tests, cheat, "unjudgeable")])
    assert "the tests do not compile" in detail and "same" in detail
