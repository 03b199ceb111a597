// The Java runner. Long-running compiler processes compile the candidates, and each candidate runs
// in a fresh JVM.
#include <fmt/format.h>

#include <condition_variable>
#include <mutex>

#include "runners/runner.hpp"
#include "runners/verdict.hpp"

namespace runners {
namespace {

constexpr std::string_view kDriver =
#include "Driver.java.inc"
    ;
constexpr std::string_view kCompiler =
#include "Compiler.java.inc"
    ;
// Each compiler process takes a few hundred megabytes, and is fast enough for several jobs.
constexpr int kMaxCompilers = 8;
// What a JVM needs besides its heap and the program's own threads.
constexpr int64_t kJvmOverheadBytes = 256 << 20;
constexpr int64_t kJvmOverheadThreads = 24;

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

// The class of the last `main`, which is the tests' even if the candidate has one too.
std::string main_class(const std::string& source) {
  const Tokens tokens(source, Syntax::kJava);
  std::string_view outer;
  std::string_view found = "Main";
  for (int i = 0; i < tokens.size(); ++i) {
    if (tokens[i].depth == 0 && tokens[i].is_any_of({"class", "interface", "enum", "record"})) {
      outer = tokens[i + 1].text;
    }
    if (tokens[i].depth == 1 && tokens[i] == "main" && tokens[i - 1] == "void") found = outer;
  }
  return std::string(found);
}

// The class files, or the verdict if compiling failed.
using Compiled = std::variant<std::vector<File>, th::Ruling>;

// A running drivers/Compiler.java, in a sandbox of its own.
class Compiler {
 public:
  Compiler(const Sandbox& sandbox, const Job& job, const Mounts& access,
           const std::stop_token& stop)
      : process_(sandbox.open(access, stop)) {
    process_->start(job);
  }

  // Nothing if the compiler has died.
  std::optional<Compiled> compile(const std::string& source, const std::stop_token& stop) const {
    common::send_message(process_->service(), source);
    const auto next = [&] { return await_message(process_->service(), stop); };
    std::optional<th::Ruling> result = parse_verdict(next().value_or(""));
    if (!result) return std::nullopt;
    if (!result->passed()) return *std::move(result);
    std::vector<File> classes;
    while (const std::optional<std::string> name = next()) {
      if (name->empty()) return classes;
      classes.push_back({*name + ".class", next().value_or("")});
    }
    return std::nullopt;
  }

  std::string exit_reason(const std::stop_token& stop) const {
    return describe(process_->outcome(stop));
  }

 private:
  std::unique_ptr<SandboxProcess> process_;
};

class Java : public Language {
 public:
  Java(const th::Host& host, Toolchain& toolchain)
      : toolchain_(toolchain), java_(toolchain.tool("java", host.get<std::string>("java"))) {
    const auto compile_helpers = [&](const fs::path& folder) {
      return Job{
          {{"Driver.java", std::string(kDriver)}, {"Compiler.java", std::string(kCompiler)}},
          {toolchain.compile_step(jvm_command(
              java_, {"-Xmx1g", "-m", "jdk.compiler/com.sun.tools.javac.Main", "-nowarn",
                      "-XDstringConcat=inline", "-d", folder, "Driver.java", "Compiler.java"}))}};
    };
    helpers_ = toolchain.build(compile_helpers, {});
    driver_ = common::read_file_or_empty(helpers_ / "TrainhostDriver.class");
    Step service = toolchain.compile_step(
        jvm_command(java_, {"-Xmx1g", "-cp", helpers_, "TrainhostCompiler",
                            fmt::to_string(host.get<double>("compile_timeout"))}));
    service.limits.seconds = std::numeric_limits<double>::infinity();
    service.is_service = true;
    compiler_job_.steps = {service};
  }

  Syntax syntax() const override { return Syntax::kJava; }

  SelfTest self_test() const override {
    return make_self_test(
        "class Main {\n//TOFILL\n"
        "public static void main(String[] x) { assert f_filled(2) == 4; }\n}\n",
        "static int f_filled(int x) { return x * x; }", "static int f_filled(int x) { return x; }");
  }

  th::Ruling run(const Program& program, const std::stop_token& stop) override {
    // All of TransCoder's harnesses import javafx.util.Pair. None uses it, and the JDK no longer
    // has it.
    const std::string source = replace_all(program.head, "import javafx.util.Pair;", "") +
                               program.solution + program.tests;
    Compiled compiled = compile(source, stop);
    if (const auto* result = std::get_if<th::Ruling>(&compiled)) return *result;

    const std::string token = make_proof_token();
    const std::string heap = fmt::format("-Xmx{}", toolchain_.test_limits().memory_bytes);
    Step step = toolchain_.test_step(
        jvm_command(java_, {heap, "-Xms16m", "-ea", "-cp", ".", "TrainhostDriver",
                            main_class(source), program.entry}),
        token);
    step.limits.memory_bytes += kJvmOverheadBytes;
    step.limits.processes += kJvmOverheadThreads;
    Job job{std::get<std::vector<File>>(std::move(compiled)), {step}};
    job.files.push_back({"TrainhostDriver.class", driver_});
    return verdict_for(job, toolchain_.sandbox().run(job, {}, stop), program, token);
  }

 private:
  // Waits for one of kMaxCompilers slots, takes an idle compiler from the pool if there is one, and
  // returns both when destroyed.
  class CompilerLease {
   public:
    explicit CompilerLease(Java& java) : java_(java) {
      std::unique_lock lock(java_.mutex_);
      java_.lease_ended_.wait(lock, [&] { return java_.leases_ < kMaxCompilers; });
      ++java_.leases_;
      if (java_.idle_.empty()) return;
      compiler = std::move(java_.idle_.back());
      java_.idle_.pop_back();
    }
    CompilerLease(const CompilerLease&) = delete;
    CompilerLease& operator=(const CompilerLease&) = delete;
    ~CompilerLease() {
      const std::scoped_lock lock(java_.mutex_);
      // A compiler that an exception interrupted is discarded: its reply would go to the next
      // request.
      if (compiler && std::uncaught_exceptions() == 0) java_.idle_.push_back(std::move(compiler));
      --java_.leases_;
      java_.lease_ended_.notify_one();
    }

    std::unique_ptr<Compiler> compiler;

   private:
    Java& java_;
  };

  Compiled compile(const std::string& source, const std::stop_token& stop) {
    CompilerLease lease(*this);
    for (int fresh_starts = 0;;) {
      if (!lease.compiler) {
        lease.compiler = std::make_unique<Compiler>(toolchain_.sandbox(), compiler_job_,
                                                    Mounts{{helpers_}}, stop);
        ++fresh_starts;
      }
      if (std::optional<Compiled> compiled = lease.compiler->compile(source, stop))
        return *std::move(compiled);
      if (fresh_starts == 2) {
        throw th::InputError("the Java compiler stopped: " + lease.compiler->exit_reason(stop));
      }
      lease.compiler.reset();
    }
  }

  const Toolchain& toolchain_;
  fs::path java_;
  fs::path helpers_;
  std::string driver_;
  Job compiler_job_;
  std::mutex mutex_;
  std::condition_variable lease_ended_;
  int leases_ = 0;
  std::vector<std::unique_ptr<Compiler>> idle_;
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
