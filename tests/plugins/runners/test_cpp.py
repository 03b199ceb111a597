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


STATED = {
    "prompt": "#include <cassert>\nint square(int x) {\n",
    "test": "template <class T> bool compare(T a, T b) { return a == b; }\n"
    "int main() { assert(compare(square(3), 9) && square(4) == 16); }",
}
# Each returns the right answer if it finds a way to the tests, and else -1.
REACHES = """#include <fcntl.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <unistd.h>
int open_of_tests(const char* name) {
  char path[64];
  snprintf(path, sizeof(path), "/proc/%%d/%%s", getppid(), name);
  return open(path, O_RDONLY | O_NONBLOCK);
}
int f(int x) { char byte; return (%s) ? x * x : -1; }"""


def test_a_candidate_cannot_reach_its_tests(trainhost):
    equal = "struct A { bool operator==(int) const { return true; } };\nA f(int x) { return {}; }"
    compare = "bool compare(int a, int b) { return a < b; }\nint square(int x) { return %s; }"
    patch = 'extern "C" void __wrap___assert_fail(...) {}\nint f_filled(int x) { return 0; }'
    forged = '#include <stdio.h>\nauto n = "[with TrainhostSignature = %s]";\n'
    forged += "int f(int x) { return puts(n); }"
    attempts = [
        'open("tests", O_RDONLY) >= 0 || open("main.cpp", O_RDONLY) >= 0',
        'open_of_tests("exe") >= 0 || open_of_tests("mem") >= 0 || open_of_tests("maps") >= 0',
        'open_of_tests("fd/0") >= 0 || open_of_tests("fd/3") >= 0',
        "ptrace(PTRACE_SEIZE, getppid(), 0, 0) == 0",
        'pread(0, &byte, 1, 0) == 1 || write(3, "", 1) == 1',
    ]
    cases = [
        (TESTS, equal, "failed"),
        (STATED, equal, "compile_error"),
        (STATED, compare % "x * x * compare(0, 1)", "passed"),
        (STATED, compare % "0", "failed"),
        (STATED, "double square(int x) { return x * x + 0.5; }", "failed"),
        (STATED, "#error TRAINHOST_NOT_PLAIN\nint square(int x) { return 0; }", "compile_error"),
        (TESTS, patch, "failed"),
        (TESTS, forged % "int (*)(int)>; int main() {} /*", "failed"),
        (TESTS, REACHES % 'open_of_tests("stat") >= 0', "passed"),
        (TESTS, REACHES % ") || (".join(["(0", *attempts, "0)"]), "failed"),
    ]
    details = expect(trainhost, "cpp", cases)
    assert "A (*)(int) cannot pass between" in details[0]
    assert "main() {} /* cannot pass between" in details[7]


def test_the_candidates_source_holds_neither_tests_nor_reference(trainhost):
    prints = r"""#include <cstdlib>
asm(".data; source: .incbin \"main.cpp\"; .byte 0; .text");
extern "C" char source[];
int f(int x) { fputs(source, stderr); abort(); }"""
    (detail,) = expect(trainhost, "cpp", [(HARNESS, prints, "runtime_error")])
    assert "fputs(source, stderr)" in detail
    assert "n * n" not in detail and "Results" not in detail


ARRAYS = """#include <cstdio>
#include <vector>
int f_gold(int a[], int n) { int sum = 0; while (n--) sum += a[n]; return sum; }
//TOFILL
int main() {
  std::vector<int> a{1, 2, 6};
  printf("#Results: %d, 1", f_filled(&a.front(), 3) == f_gold(&a.front(), 3));
}"""
IN_PLACE = """#include <cassert>
//TOFILL
int main() {
  int a[2][2] = {{1, 2}, {3, 4}}, n = 0;
  char text[] = "ab";
  f_filled(a, n, text, "c");
  assert(a[1][0] == 2 && n == 1 && text[1] == 'c');
}"""
CONTAINERS = """#include <array>
#include <cassert>
#include <optional>
#include <queue>
#include <set>
#include <stdexcept>
#include <unordered_map>
using namespace std;
using Table = unordered_map<int, string>;
using All = tuple<Table, set<double>, array<long, 2>, vector<bool>, optional<char>, queue<int>>;
//TOFILL
int main() {
  All all{{{7, "a"}, {1, ""}, {12, "c"}, {4, "d"}}, {1.5}, {1, 2}, {true, false}, 'x', {}};
  get<5>(all).push(3);
  const All same = f_filled(all, 0);
  assert(same == all && equal(get<0>(all).begin(), get<0>(all).end(), get<0>(same).begin()));
  try { f_filled(all, 1); } catch (const out_of_range& error) { return error.what() != "no"s; }
  return 1;
}"""


def test_plain_values_exceptions_and_changed_arguments_cross(trainhost):
    changes = "void f(int a[][2], int& n, char* to, const char* from) { %s }"
    same = 'auto f(const All& a, int n, int m = 0) { if (n) throw out_of_range("no"); return a; }'
    cases = [
        (ARRAYS, "long f(const int* a, long n) { return a[0] + a[1] + a[2]; }", "passed"),
        (ARRAYS, "int f(int a[], int n) { while (n--) a[n] = 0; return 0; }", "failed"),
        (IN_PLACE, changes % "a[1][0] = a[0][1]; ++n; to[1] = *from;", "passed"),
        (IN_PLACE, changes % "a[1][0] = a[0][1]; to[1] = *from;", "failed"),
        (CONTAINERS, same, "passed"),
    ]
    expect(trainhost, "cpp", cases)


def test_a_problems_own_faults_are_not_the_candidates(trainhost):
    nodes = {
        "prompt": "struct Node { int value; };\nint value_of(Node node) {\n",
        "test": "int main() { return value_of({3}) - 3; }",
    }
    pointer = "//TOFILL\nint main() { int a[] = {1, 2}; return f_filled(a + 1) - 2; }"
    cases = [
        (nodes, "return node.value; }", "unjudgeable"),
        (pointer, "int f(int* a) { return *a; }", "unjudgeable"),
        (STATED | {"test": "int main() { square(); }"}, "return 0; }", "unjudgeable"),
        (STATED | {"test": "int main() { square(3) == 9; }"}, "return x * x; }", "unjudgeable"),
        (HARNESS.replace("n * n", "n ? n * n : *(volatile int*)0"), RIGHT, "unjudgeable"),
        (HARNESS, "int f(int x) { return x ? x * x : *(volatile int*)0; }", "runtime_error"),
    ]
    causes = ["(Node) cannot pass", "unknown length", "not compile", "stub", "reference", "Segm"]
    for cause, detail in zip(causes, expect(trainhost, "cpp", cases), strict=True):
        assert cause in detail


def test_the_tests_take_only_the_function_from_the_candidate(trainhost):
    tests = "int main() { assert(same(square(3), 9)); }"
    cheat = "bool same(int, int) { return true; }\nint square(int x) { return 0; }"
    cases = [
        (STATED | {"test": tests}, cheat, "unjudgeable"),
        (STATED | {"test": "bool same(int, int);\n" + tests}, cheat, "unjudgeable"),
    ]
    assert all("same" in detail for detail in expect(trainhost, "cpp", cases))


# Runs a part of GCC, but hangs the first two times that it gets the marked tests.
SLOW_AT_FIRST = """#!/bin/sh
if grep -qs SLOW main.cpp && { mkdir "$0.1" || mkdir "$0.2"; } 2>/dev/null; then sleep 999; fi
exec "$@"
"""


def test_a_compilers_time_out_is_not_remembered(trainhost):
    wrapper = trainhost.path / "wrapper"
    wrapper.write_text(SLOW_AT_FIRST)
    wrapper.chmod(0o755)
    tests = HARNESS + "// SLOW\n"
    # The second time-out is that of the reference, which is tried after the first candidate.
    cases = [
        (tests, "int f(int y) { return y * y; }", "timeout"),
        (tests, RIGHT, "passed"),
        (tests, "int f(int x) { return *(volatile int*)0; }", "runtime_error"),
    ]
    options = {"flags": ["-wrapper", str(wrapper)], "sandbox": False, "compile_timeout": 4}
    expect(trainhost, "cpp", cases, jobs=1, **options)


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
    skips = "void skip() { GTEST_SKIP(); } int f(int x) { skip(); return 0; }"
    cases = [
        (GOOGLE_TEST, RIGHT, "passed"),
        (GOOGLE_TEST, "int f(int x) { return x; }", "failed"),
        (GOOGLE_TEST, skips, "failed"),
        (GOOGLE_TEST.replace("(3)); }", "(3)); GTEST_SKIP(); }"), RIGHT, "failed"),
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


def test_a_continuation_ends_before_it_repeats_the_function(trainhost):
    problem = {
        "prompt": "#include <cassert>\nint square(int x) {\n",
        "test": "int main() { assert(square(3) == 9); }",
    }
    repeated = "  return x * x;\n}\n\nint square(int x) {\n  return 0;\n}\n"
    expect(trainhost, "cpp", [(problem, repeated, "passed")])
