// The C++ runner. It builds the candidate and its tests as two programs, with GCC. It saves time
// with precompiled headers and the mold linker, and builds a problem's tests only once.
#include <fmt/format.h>

#include <future>

#include "common/sandbox/verdict.hpp"
#include "common/serialize.hpp"
#include "runners/cpp_headers.hpp"
#include "runners/cpp_sources.hpp"
#include "runners/isolation/isolation.hpp"
#include "runners/isolation/launcher.hpp"
#include "runners/runner.hpp"

namespace runners {
namespace {

constexpr std::string_view kBoundary =
#include "boundary.hh.inc"
    ;
constexpr std::string_view kCandidateDriver =
#include "candidate.cc.inc"
    ;
constexpr std::string_view kTestsDriver =
#include "tests.cc.inc"
    ;
constexpr std::string_view kGoogleTestCheck = R"(
extern "C" bool trainhost_every_test_passed() {
  const ::testing::UnitTest& all = *::testing::UnitTest::GetInstance();
  return all.test_to_run_count() > 0 && all.successful_test_count() == all.test_to_run_count();
}
)";
constexpr std::string_view kGoogleTestMain =
    "int main(int argc, char** argv) { ::testing::InitGoogleTest(&argc, argv); "
    "return RUN_ALL_TESTS(); }\n";

// Each takes some tens of kilobytes.
constexpr size_t kMaxCachedTests = 2048;

// A program's file, if the compiler's ruling is `passed`.
struct Built {
  th::Ruling ruling;
  std::string binary{};
};

// One of a trial's two programs.
struct Source {
  std::string head;
  std::string rest;
  const std::string& driver;
  Strings link_flags{};
  // The code whose names decide what a reduced header holds. Empty if it must not be reduced.
  std::string header_user{};
};

bool uses_google_test(const std::string& code) {
  return code.find("gtest/gtest.h") != std::string::npos ||
         code.find("gmock/gmock.h") != std::string::npos;
}

Strings concatenated(Strings words, const Strings& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

class Cpp : public Language {
 public:
  Cpp(const th::Host& host, Toolchain& toolchain)
      : toolchain_(toolchain),
        isolation_(toolchain),
        flags_(host.find<Strings>("flags").value_or(Strings())),
        headers_(toolchain, [this](const Strings& arguments) { return compile_step(arguments); }) {
    const fs::path compiler = toolchain.tool("compiler", host.get<std::string>("compiler"));
    // GoogleTest and the C++ library may be installed in the compiler's prefix, which it does not
    // search by default.
    const fs::path prefix = compiler.parent_path().parent_path();
    compile_ = {compiler, "-pipe", "-w", "-fmax-errors=1", "-idirafter", prefix / "include"};
    link_ = {"-s", "-L", prefix / "lib", "-Wl,-rpath," + (prefix / "lib").string(),
             "-Wl,--as-needed,--gc-sections"};
    if (fs::exists(compiler.parent_path() / "ld.mold")) {
      link_ = concatenated(link_, {"-fuse-ld=mold", "-Wl,--no-fork,--no-threads"});
    }
    std::future<std::string> other =
        std::async(std::launch::async, [this] { return compile_driver(kCandidateDriver); });
    tests_driver_ = compile_driver(kTestsDriver);
    candidate_driver_ = other.get();
  }

  Syntax syntax() const override { return Syntax::kCpp; }

  SelfTest self_test() const override {
    return make_self_test("//TOFILL\nint main() { return f_filled(2) == 4 ? 0 : 1; }\n",
                          "int f_filled(int x) { return x * x; }",
                          "int f_filled(int x) { return x; }");
  }

  th::Ruling run(const Program& program, const std::stop_token& stop) override {
    if (Tokens(program.head, Syntax::kCpp).final_depth() != 0) {
      return {TH_VERDICT_UNJUDGEABLE, "the function must not be inside a class or a namespace"};
    }
    const std::optional<Signature> signature = signature_of(program, Syntax::kCpp);
    if (!signature) return {TH_VERDICT_NO_SOLUTION, "it does not define " + program.entry};
    if (Tokens(signature->prefix, Syntax::kCpp).mentions("template")) {
      return verdict_for_type(*signature, "a template's unknown types");
    }
    const Built candidate = build_candidate(program, *signature, stop);
    if (!candidate.ruling.passed()) return candidate.ruling;
    const auto type = types_.get(key_of(program), [&] { return type_in(candidate.binary); });
    const Built tests = build_tests(program, *signature, type, stop);
    if (!tests.ruling.passed()) return tests.ruling;
    Job job = job_for(program, tests);
    job.files.push_back({"candidate", candidate.binary});
    return isolation_.run(std::move(job), {"./candidate"}, program, stop);
  }

  bool passes_stubs(const Program& program, const std::stop_token& stop) override {
    const Signature signature = signature_of(program, Syntax::kCpp).value_or(Signature());
    const std::string type = types_.get(
        key_of(program), [&] { return type_in(build_candidate(program, signature, stop).binary); });
    const Built tests = build_tests(program, signature, type, stop);
    return tests.ruling.passed() && isolation_.passes_stubs(job_for(program, tests), program, stop);
  }

 private:
  static std::string key_of(const Program& program) { return common::serialize(program); }

  Step compile_step(const Strings& arguments) const {
    return toolchain_.compile_step(concatenated(concatenated(compile_, arguments), flags_));
  }

  std::string compile_driver(std::string_view source) const {
    const auto recipe = [&](const fs::path& folder) {
      return Job{{{"driver.cpp", std::string(source)}, {"boundary.hh", std::string(kBoundary)}},
                 {compile_step({"-c", "driver.cpp", "-o", folder / "driver.o"})}};
    };
    return common::read_file_or_empty(toolchain_.build(recipe, {}) / "driver.o");
  }

  Job job_for(const Program& program, const Built& tests) const {
    return {{{kTestsFile, tests.binary}},
            {toolchain_.test_step({fmt::format("./{}", kTestsFile)}, "", program.limit_scale)}};
  }

  // Its sandbox holds neither the tests nor the reference, so it cannot include them.
  Built build_candidate(const Program& program, const Signature& signature,
                        const std::stop_token& stop) {
    Source source{without_reference(program.head, program, Syntax::kCpp),
                  candidate_source(program, signature), candidate_driver_};
    // With the tests' names too, both programs mostly get the same header.
    if (is_one_function(program.solution)) {
      source.header_user = program.head + program.solution + program.tests;
    }
    return build(source, stop);
  }

  Built build_tests(const Program& program, const Signature& signature, const std::string& type,
                    const std::stop_token& stop) {
    const std::string described = "a function of the type " + type;
    if (!signature.is_stated && !is_standard_type(type)) {
      return {verdict_for_type(signature, described)};
    }
    Source source{program.head,
                  tests_source(program, signature, type),
                  tests_driver_,
                  {"-Wl,--wrap=main,--wrap=__assert_fail", "-lpthread"}};
    if (uses_google_test(program.head + program.tests)) {
      source.rest += kGoogleTestCheck;
      if (!Tokens(program.tests, Syntax::kCpp).mentions("main")) source.rest += kGoogleTestMain;
    }
    source.header_user = source.head + source.rest;
    Built tests = tests_.get(
        source.header_user, [&] { return build(source, stop); },
        [](const Built& built) { return is_compile_timeout(built.ruling); });
    if (tests.ruling.passed()) return tests;
    if (tests.ruling.detail.find(kNotPlainMessage) != std::string::npos) {
      return {verdict_for_type(signature, described)};
    }
    return {verdict_for_tests(signature, tests.ruling)};
  }

  Built build(const Source& source, const std::stop_token& stop) {
    const std::string lines = split_includes(source.head).lines;
    if (!source.header_user.empty()) {
      if (const auto header = headers_.reduced(lines, source.header_user, stop)) {
        Built built = build_with(header, source, stop);
        if (built.ruling.verdict != TH_VERDICT_COMPILE_ERROR) return built;
      }
    }
    return build_with(headers_.exact(lines, stop), source, stop);
  }

  Built build_with(const std::optional<PrecompiledHeaders::Precompiled>& header,
                   const Source& source, const std::stop_token& stop) const {
    const std::string text = "#include \"boundary.hh\"\n#line 1\n" +
                             (header ? split_includes(source.head).rest : source.head) +
                             source.rest;
    Strings arguments = concatenated({"main.cpp", "driver.o", "-o", "main"}, link_);
    arguments = concatenated(arguments, source.link_flags);
    Mounts mounts;
    if (header) {
      arguments = concatenated(header->arguments, arguments);
      mounts.readable = {header->folder};
    }
    if (const std::string whole = source.head + source.rest; uses_google_test(whole)) {
      if (whole.find("gmock/gmock.h") != std::string::npos) arguments.emplace_back("-lgmock");
      arguments = concatenated(arguments, {"-lgtest", "-lpthread"});
    }
    const Job job{
        {{"main.cpp", text}, {"boundary.hh", std::string(kBoundary)}, {"driver.o", source.driver}},
        {compile_step(arguments)},
        "main"};
    Outcome outcome = toolchain_.sandbox().run(job, mounts, stop);
    return {verdict_for_compiler(job, outcome), std::move(outcome.product)};
  }

  const Toolchain& toolchain_;
  Isolation isolation_;
  Strings flags_;
  PrecompiledHeaders headers_;
  Strings compile_;
  Strings link_;
  std::string candidate_driver_;
  std::string tests_driver_;
  // The type of each recent candidate's function, and the tests by their source.
  Memo<std::string> types_{kMaxCachedTests};
  Memo<Built> tests_{kMaxCachedTests};
};

}  // namespace
}  // namespace runners

TH_EXPORT(runners::runner<runners::Cpp>({
    .name = "cpp",
    .summary =
        "Compiles and runs C++ tests in a sandbox: a main, GoogleTest or TransCoder's harnesses",
    .options =
        {
            th::option("compiler", TH_OPTION_STRING, "'g++'",
                       "GCC's C++ compiler: a name or a path"),
            th::option("flags", TH_OPTION_STRING, nullptr,
                       "More arguments for it, such as -O2 or -lcrypto", nullptr, TH_OPTION_LIST),
        },
}))
