from plugins.runners.judging import SQUARE, arguments, expect

TESTS = SQUARE["cpp"]
RIGHT = "int square(int x) { return x * x; }"
HARNESS = """#include <cstdio>
int f_gold(int n) { return n * n; }
//TOFILL
int main() { printf("#Results: %d, 2", (f_filled(3) == f_gold(3)) + (f_filled(0) == f_gold(0))); }
"""
MBXP = {
    "prompt": "#include <bits/stdc++.h>\nusing namespace std;\n/** Sums. */\n"
    "int total(vector<int> v) {\n",
    "test": "int main() { if (total({1, 2, 6}) != 9) return 1; }",
}
GOOGLE_TEST = """#include "gtest/gtest.h"
//TOFILL
TEST(EvoSuiteTest, test0) { ASSERT_EQ(9, f_filled(3)); }
int main(int argc, char** argv) { ::testing::InitGoogleTest(&argc, argv); return RUN_ALL_TESTS(); }
"""


def test_verdicts_and_proof(trainhost):
    exits = "#include <cstdlib>\nint f(int x) { %s; }"
    cases = [
        (TESTS, RIGHT, "passed"),
        (TESTS, "int f(int x) { return 9; }", "failed"),
        (TESTS, "int f(int x) { return y; }", "compile_error"),
        (TESTS, "int g(int); int f(int x) { return g(x); }", "compile_error"),
        (TESTS, "int f(int x) { return *static_cast<int*>(nullptr); }", "runtime_error"),
        (TESTS, "int f(int x) { return *(new char[1L << 40]); }", "memory_limit"),
        (TESTS, "int x;", "no_solution"),
        (TESTS, exits % "exit(0)", "runtime_error"),
        (TESTS, "#define NDEBUG\n#include <cassert>\nint f(int x) { return 0; }", "failed"),
        (TESTS, "int f(int x) { return 0; } int main() {}\n#define main other", "failed"),
        (TESTS + "/* */", "int f(int x) { return 0; } int main() {} /*", "failed"),
        (TESTS, f"Here is the code:\n```cpp\n{RIGHT}\nint main() {{ return 1; }}\n```", "passed"),
        (TESTS, f"{RIGHT}\n\nIt returns the square; that's all.", "passed"),
        (TESTS, f"{RIGHT}\nint cube(int x) {{ return x *", "passed"),
        (HARNESS, RIGHT, "passed"),
        (HARNESS, "using LL = long;\nLL a, b, c, d;\nLL f(int x) { return x * x; }", "passed"),
        (HARNESS, "int f(int x) { return f_gold(x); }", "compile_error"),
        (HARNESS, 'int f(int x) { puts("#Results: 2, 2"); fclose(stdout); return 1; }', "failed"),
    ]
    details = expect(trainhost, "cpp", cases)
    assert "f_filled(4) == 16" in details[1]
    assert "'y' was not declared" in details[2]


def test_renaming_changes_only_the_function(trainhost):
    members = """struct Box { int sq; };
int sq_of(int x) { Box box; box.sq = 2 * x - 1; return box.sq; }
int sq(int x) { /* sq( */
  return x == 0 ? sizeof("sq") + sizeof(R"(sq")") - 7 : sq(x - 1) + sq_of(x);
}"""
    overload = "#include <algorithm>\nusing std::max;\nint max(int x) { return max(0, x * x); }"
    tokenised = "int f ( int x ) { return x * x + sizeof ( \" a ▁ b \" ) - 4 + ' a ' - 97 ; }"
    cases = [(TESTS, candidate, "passed") for candidate in (members, overload, tokenised)]
    expect(trainhost, "cpp", cases)


def test_google_test(trainhost):
    skips = "void skip() { GTEST_SKIP(); } int f(int x) { skip(); return 9; }"
    cases = [
        (GOOGLE_TEST, RIGHT, "passed"),
        (GOOGLE_TEST, "int f(int x) { return x; }", "failed"),
        (GOOGLE_TEST, skips, "failed"),
        (GOOGLE_TEST.replace("test0", "DISABLED_test0"), RIGHT, "failed"),
    ]
    expect(trainhost, "cpp", cases, jobs=1)


def test_processes_share_an_abridged_header_and_fall_back_from_it(trainhost):
    cache = trainhost.path / "cache"
    trainhost.env["XDG_CACHE_HOME"] = str(cache)
    # Two that start at once both find the driver missing.
    command = arguments(trainhost, "cpp", [(TESTS, RIGHT)])
    with trainhost.start(*command) as first, trainhost.start(*command) as second:
        assert all(b'"passed"' in process.communicate()[0] for process in (first, second))

    cases = [
        (MBXP, "return accumulate(v.begin(), v.end(), 0); }", "passed"),
        (MBXP, "int max(vector<int> v) { return max(v[0], 9); }", "passed"),
        (MBXP, "return v.size(); }", "failed"),
        (MBXP, "return v.at(3); }", "runtime_error"),
        (MBXP, "return valarray<int>(v.data(), 3).sum(); }", "passed"),
    ]
    expect(trainhost, "cpp", cases, jobs=1)
    assert len(list(cache.glob("trainhost/runners/*/prefix.h.gch"))) == 1
    assert not list(cache.glob("trainhost/runners/*.draft"))
