// Java: compilers that stay warm, and a fresh virtual machine for each candidate.
#include <fmt/format.h>

#include <condition_variable>
#include <mutex>

#include "runners/rulings.hpp"
#include "runners/runner.hpp"

namespace runners {
namespace {

constexpr std::string_view kDriver =
#include "Driver.java.inc"
    ;
constexpr std::string_view kCompiler =
#include "Compiler.java.inc"
    ;
// Each holds a few hundred megabytes, and keeps several jobs busy.
constexpr int kMaxCompilers = 8;
// What a virtual machine needs besides its heap.
constexpr int64_t kMachineBytes = 256 << 20;
constexpr int64_t kMachineThreads = 24;

// It starts quickly, and the same on every computer. Left where it was made, the JDK's archive of
// classes is mapped and not copied.
Words machine(const fs::path& java, const Words& arguments) {
  Words words{java};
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

using Compiled = std::variant<std::vector<File>, th::Ruling>;

// Compiler.java, in a sandbox of its own.
class Compiler {
 public:
  Compiler(const Sandbox& sandbox, const Job& job, const Access& access,
           const std::stop_token& stop)
      : warden_(sandbox.open(access, stop)) {
    warden_->start(job);
  }

  // Nothing if the compiler has died.
  std::optional<Compiled> compile(const std::string& source, const std::stop_token& stop) const {
    common::send_message(warden_->service(), source);
    const auto next = [&] { return await_message(warden_->service(), stop); };
    std::optional<th::Ruling> ruling = parse_ruling(next().value_or(""));
    if (!ruling) return std::nullopt;
    if (!ruling->passed()) return *std::move(ruling);
    std::vector<File> classes;
    while (const std::optional<std::string> name = next()) {
      if (name->empty()) return classes;
      classes.push_back({*name + ".class", next().value_or("")});
    }
    return std::nullopt;
  }

  std::string cause_of_death(const std::stop_token& stop) const {
    return describe(warden_->outcome(stop));
  }

 private:
  std::unique_ptr<Warden> warden_;
};

class Java : public Language {
 public:
  Java(const th::Host& host, Workshop& workshop)
      : workshop_(workshop), java_(workshop.tool("java", host.get<std::string>("java"))) {
    const auto compile_helpers = [&](const fs::path& folder) {
      return Job{
          {{"Driver.java", std::string(kDriver)}, {"Compiler.java", std::string(kCompiler)}},
          {workshop.compile_step(machine(
              java_, {"-Xmx1g", "-m", "jdk.compiler/com.sun.tools.javac.Main", "-nowarn",
                      "-XDstringConcat=inline", "-d", folder, "Driver.java", "Compiler.java"}))}};
    };
    helpers_ = workshop.build(compile_helpers, {});
    driver_ = common::read_file_or_empty(helpers_ / "TrainhostDriver.class");
    Step service = workshop.compile_step(
        machine(java_, {"-Xmx1g", "-cp", helpers_, "TrainhostCompiler",
                        fmt::to_string(host.get<double>("compile_timeout"))}));
    service.limits.seconds = std::numeric_limits<double>::infinity();
    service.is_service = true;
    compiler_job_.steps = {service};
  }

  Syntax syntax() const override { return Syntax::kJava; }

  Controls controls() const override {
    return controls_from(
        "class Main {\n//TOFILL\n"
        "public static void main(String[] x) { assert f_filled(2) == 4; }\n}\n",
        "static int f_filled(int x) { return x * x; }", "static int f_filled(int x) { return x; }");
  }

  th::Ruling run(const Program& program, const std::stop_token& stop) override {
    // TransCoder's harnesses all import it, none uses it, and it has left the JDK.
    const std::string source = replace_all(program.head, "import javafx.util.Pair;", "") +
                               program.solution + program.tests;
    Compiled compiled = compile(source, stop);
    if (const auto* ruling = std::get_if<th::Ruling>(&compiled)) return *ruling;

    const std::string token = make_token();
    const std::string heap = fmt::format("-Xmx{}", workshop_.test_limits().memory_bytes);
    Step step =
        workshop_.test_step(machine(java_, {heap, "-Xms16m", "-ea", "-cp", ".", "TrainhostDriver",
                                            main_class(source), program.entry}),
                            token);
    step.limits.memory_bytes += kMachineBytes;
    step.limits.processes += kMachineThreads;
    Job job{std::get<std::vector<File>>(std::move(compiled)), {step}};
    job.files.push_back({"TrainhostDriver.class", driver_});
    return ruling_on(job, workshop_.sandbox().run(job, {}, stop), program, token);
  }

 private:
  // The right to use one compiler. It holds an idle one if there is any, and gives it back.
  class Turn {
   public:
    explicit Turn(Java& java) : java_(java) {
      std::unique_lock lock(java_.mutex_);
      java_.turn_ended_.wait(lock, [&] { return java_.turns_ < kMaxCompilers; });
      ++java_.turns_;
      if (java_.idle_.empty()) return;
      compiler = std::move(java_.idle_.back());
      java_.idle_.pop_back();
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      const std::scoped_lock lock(java_.mutex_);
      // One that was left in the middle of a request would give its answer to the next.
      if (compiler && std::uncaught_exceptions() == 0) java_.idle_.push_back(std::move(compiler));
      --java_.turns_;
      java_.turn_ended_.notify_one();
    }

    std::unique_ptr<Compiler> compiler;

   private:
    Java& java_;
  };

  Compiled compile(const std::string& source, const std::stop_token& stop) {
    Turn turn(*this);
    for (int fresh_starts = 0;;) {
      if (!turn.compiler) {
        turn.compiler = std::make_unique<Compiler>(workshop_.sandbox(), compiler_job_,
                                                   Access{{helpers_}}, stop);
        ++fresh_starts;
      }
      if (std::optional<Compiled> compiled = turn.compiler->compile(source, stop))
        return *std::move(compiled);
      if (fresh_starts == 2) {
        throw th::InputError("the Java compiler stopped: " + turn.compiler->cause_of_death(stop));
      }
      turn.compiler.reset();
    }
  }

  const Workshop& workshop_;
  fs::path java_;
  fs::path helpers_;
  std::string driver_;
  Job compiler_job_;
  std::mutex mutex_;
  std::condition_variable turn_ended_;
  int turns_ = 0;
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
