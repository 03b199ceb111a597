// The Java runner. The candidate and its tests are compiled apart, and each runs in a fresh JVM.
#include <fmt/format.h>

#include "common/sandbox/verdict.hpp"
#include "common/serialize.hpp"
#include "runners/isolation/isolation.hpp"
#include "runners/java_compilers.hpp"
#include "runners/java_sources.hpp"
#include "runners/runner.hpp"

namespace runners {
namespace {

constexpr std::string_view kCandidate =
#include "Candidate.java.inc"
    ;
constexpr std::string_view kCompiler =
#include "Compiler.java.inc"
    ;
constexpr std::string_view kTests =
#include "Tests.java.inc"
    ;
constexpr std::string_view kValues =
#include "Values.java.inc"
    ;
// What a JVM needs besides its heap and the program's own threads.
constexpr int64_t kJvmOverheadBytes = 256 << 20;
constexpr int64_t kJvmOverheadThreads = 24;
constexpr size_t kMaxCachedTests = 16384;

// The command for a JVM that starts quickly and behaves the same on every machine. Without
// relocation, the JDK's class data archive is mapped instead of copied.
Strings jvm_command(const fs::path& java, const Strings& arguments) {
  Strings words{java};
  for (const char* flag :
       {"+IgnoreUnrecognizedVMOptions", "+UnlockDiagnosticVMOptions", "ArchiveRelocationMode=0",
        "+UseSerialGC", "TieredStopAtLevel=1", "-UsePerfData", "-UseContainerSupport",
        "+DisableAttachMechanism", "ActiveProcessorCount=2", "+DisplayVMOutputToStderr"}) {
    words.push_back(std::string("-XX:") + flag);
  }
  words.insert(words.end(), {"-Xlog:disable", "-Xrs", "-Xss8m"});
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

// The folder with the drivers' classes.
fs::path compile_drivers(const Toolchain& toolchain, const fs::path& java) {
  const auto recipe = [&](const fs::path& folder) {
    Job job{{{"TrainhostCandidate.java", std::string(kCandidate)},
             {"TrainhostCompiler.java", std::string(kCompiler)},
             {"TrainhostTests.java", std::string(kTests)},
             {"TrainhostValues.java", std::string(kValues)}}};
    Strings arguments{"-Xmx1g",
                      "-m",
                      "jdk.compiler/com.sun.tools.javac.Main",
                      "-nowarn",
                      "-XDstringConcat=inline",
                      "-d",
                      folder};
    for (const File& file : job.files) arguments.push_back(file.name);
    job.steps = {toolchain.compile_step(jvm_command(java, arguments))};
    return job;
  };
  return toolchain.build(recipe, {});
}

class Java : public Language {
 public:
  Java(const th::Host& host, Toolchain& toolchain)
      : toolchain_(toolchain),
        java_(toolchain.tool("java", host.get<std::string>("java"))),
        drivers_(compile_drivers(toolchain, java_)),
        // A candidate must not be able to change the classes that the tests' JVM has yet to load.
        isolation_(toolchain, {.readable = {drivers_}}),
        compilers_(toolchain.sandbox(),
                   toolchain.compile_step(
                       jvm_command(java_, {"-Xmx1g", "-cp", drivers_, "TrainhostCompiler",
                                           fmt::to_string(host.get<double>("compile_timeout"))})),
                   {.readable = {drivers_}}) {}

  Syntax syntax() const override { return Syntax::kJava; }

  SelfTest self_test() const override {
    return make_self_test(
        "class Main {\n//TOFILL\n"
        "public static void main(String[] x) { assert f_filled(2) == 4; }\n}\n",
        "static int f_filled(int x) { return x * x; }", "static int f_filled(int x) { return x; }");
  }

  th::Ruling run(const Program& program, const std::stop_token& stop) override {
    if (Tokens(program.head, Syntax::kJava).final_depth() != 1) {
      return {TH_VERDICT_UNJUDGEABLE, "the function must be a method of a top-level class"};
    }
    const std::optional<Signature> signature = signature_of(program, Syntax::kJava);
    if (!signature) return {TH_VERDICT_NO_SOLUTION, "it does not define " + program.entry};
    if (const std::string word = foreign_word_in(*signature); !word.empty()) {
      return verdict_for_type(*signature, "a value of the type " + word);
    }
    Compiled candidate = compilers_.compile(java_candidate_source(program, *signature), stop);
    if (const auto* ruling = std::get_if<th::Ruling>(&candidate)) return *ruling;
    const Compiled tests = compile_tests(program, *signature, stop);
    if (const auto* ruling = std::get_if<th::Ruling>(&tests)) {
      return verdict_for_tests(*signature, *ruling);
    }
    Job job = job_for(program, std::get<std::vector<File>>(tests));
    job.files = std::get<std::vector<File>>(std::move(candidate));
    const Strings command = trial_command(program, drivers_.string() + ":.",
                                          {"TrainhostCandidate", solution_class(program)});
    return isolation_.run(std::move(job), command, program, stop);
  }

  bool passes_stubs(const Program& program, const std::stop_token& stop) override {
    const Signature signature = signature_of(program, Syntax::kJava).value_or(Signature());
    const Compiled tests = compile_tests(program, signature, stop);
    const auto* classes = std::get_if<std::vector<File>>(&tests);
    return classes != nullptr && isolation_.passes_stubs(job_for(program, *classes), program, stop);
  }

 private:
  Compiled compile_tests(const Program& program, const Signature& signature,
                         const std::stop_token& stop) {
    const std::string source = java_tests_source(program, signature);
    const auto has_timed_out = [](const Compiled& compiled) {
      const auto* ruling = std::get_if<th::Ruling>(&compiled);
      return ruling != nullptr && is_compile_timeout(*ruling);
    };
    return tests_.get(source, [&] { return compilers_.compile(source, stop); }, has_timed_out);
  }

  // By default, reflection uses method handles, which take longer to set up than most tests to run.
  Strings trial_command(const Program& program, const std::string& class_path,
                        const Strings& main) const {
    const Limits limits = toolchain_.test_limits(program.limit_scale);
    Strings arguments{fmt::format("-Xmx{}", limits.memory_bytes),
                      "-Xms16m",
                      "-Djdk.reflect.useNativeAccessorOnly=true",
                      "-ea",
                      "-cp",
                      class_path};
    arguments.insert(arguments.end(), main.begin(), main.end());
    return jvm_command(java_, arguments);
  }

  Job job_for(const Program& program, const std::vector<File>& tests) const {
    const std::string main = main_class(program);
    Step step = toolchain_.test_step(
        trial_command(program, drivers_, {"TrainhostTests", main, program.reference}),
        common::serialize(tests), program.limit_scale);
    step.limits.memory_bytes += 2 * kJvmOverheadBytes;
    step.limits.processes += 2 * kJvmOverheadThreads;
    return {.steps = {step}};
  }

  const Toolchain& toolchain_;
  fs::path java_;
  fs::path drivers_;
  Isolation isolation_;
  JavaCompilers compilers_;
  // By their source.
  Memo<Compiled> tests_{kMaxCachedTests};
};

}  // namespace
}  // namespace runners

TH_EXPORT(runners::runner<runners::Java>({
    .name = "java",
    .summary =
        "Compiles and runs Java tests in a sandbox: a main that throws, or TransCoder's harnesses",
    .options = {th::option("java", TH_OPTION_STRING, "'java'",
                           "The `java` of a JDK: a name or a path")},
}))
