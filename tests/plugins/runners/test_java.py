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


# One test, because starting the compiler takes seconds.
def test_verdicts_proof_formats_and_renaming(trainhost):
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
    ]
    assert "cannot find symbol" in expect(trainhost, "java", cases, jobs=1)[1]
