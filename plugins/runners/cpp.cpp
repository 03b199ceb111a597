// The C++ runner. It compiles with GCC, and saves time with precompiled headers and the mold
// linker.
#include <fmt/format.h>

#include <set>

#include "runners/cpp_headers.hpp"
#include "runners/runner.hpp"
#include "runners/verdict.hpp"

namespace runners {
namespace {

constexpr std::string_view kDriver =
#include "driver.cc.inc"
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

// Saves and restores each macro that the candidate defines, so that it cannot rewrite the tests.
std::string with_scoped_macros(const std::string& solution) {
  const Tokens tokens(solution, Syntax::kCpp);
  std::set<std::string_view> macros;
  for (int i = 0; i < tokens.size(); ++i) {
    if (tokens[i] == "#" && tokens[i + 1].is_any_of({"define", "undef"}))
      macros.insert(tokens[i + 2].text);
  }
  if (macros.contains("NDEBUG")) macros.insert("assert");
  std::string before;
  std::string after;
  for (const std::string_view name : macros) {
    before += fmt::format("#pragma push_macro(\"{}\")\n", name);
    after += fmt::format("#pragma pop_macro(\"{}\")\n", name);
  }
  return fmt::format("\n{}#line 1 \"solution\"\n{}\n{}#line 1 \"tests\"\n", before, solution,
                     after);
}

bool includes(const Program& program, std::string_view header) {
  return (program.head + program.tests).find(header) != std::string::npos;
}

Strings concatenated(Strings words, const Strings& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

class Cpp : public Language {
 public:
  Cpp(const th::Host& host, Toolchain& toolchain)
      : toolchain_(toolchain),
        flags_(host.find<Strings>("flags").value_or(Strings())),
        headers_(toolchain, [this](const Strings& arguments) { return compile_step(arguments); }) {
    const fs::path compiler = toolchain.tool("compiler", host.get<std::string>("compiler"));
    // GoogleTest and the C++ library may be installed in the compiler's prefix, which it does not
    // search by default.
    const fs::path prefix = compiler.parent_path().parent_path();
    compile_ = {compiler, "-pipe", "-w", "-fmax-errors=1", "-idirafter", prefix / "include"};
    link_ = {"-s", "-L", prefix / "lib", "-Wl,-rpath," + (prefix / "lib").string(),
             "-Wl,--wrap=main,--wrap=__assert_fail,--as-needed"};
    if (fs::exists(compiler.parent_path() / "ld.mold")) {
      link_ = concatenated(link_, {"-fuse-ld=mold", "-Wl,--no-fork,--no-threads"});
    }
    const auto compile_driver = [&](const fs::path& folder) {
      return Job{{{"driver.cpp", std::string(kDriver)}},
                 {compile_step({"-c", "driver.cpp", "-o", folder / "driver.o"})}};
    };
    driver_ = common::read_file_or_empty(toolchain.build(compile_driver, {}) / "driver.o");
  }

  Syntax syntax() const override { return Syntax::kCpp; }

  SelfTest self_test() const override {
    return make_self_test("//TOFILL\nint main() { return f_filled(2) == 4 ? 0 : 1; }\n",
                          "int f_filled(int x) { return x * x; }",
                          "int f_filled(int x) { return x; }");
  }

  th::Ruling run(const Program& program, const std::stop_token& stop) override {
    const std::string lines = split_includes(program.head).lines;
    if (const auto header = headers_.reduced(lines, program, stop)) {
      th::Ruling result = run_with(header, program, stop);
      if (result.verdict != TH_VERDICT_COMPILE_ERROR) return result;
    }
    return run_with(headers_.exact(lines, stop), program, stop);
  }

 private:
  Step compile_step(const Strings& arguments) const {
    return toolchain_.compile_step(concatenated(concatenated(compile_, arguments), flags_));
  }

  th::Ruling run_with(const std::optional<PrecompiledHeaders::Precompiled>& header,
                      const Program& program, const std::stop_token& stop) const {
    std::string source = header ? split_includes(program.head).rest : program.head;
    source += with_scoped_macros(program.solution) + program.tests;
    Strings arguments = concatenated({"main.cpp", "driver.o", "-o", "main"}, link_);
    Mounts mounts;
    if (header) {
      arguments = concatenated(header->arguments, arguments);
      mounts.readable = {header->folder};
    }
    const bool uses_mocks = includes(program, "gmock/gmock.h");
    if (uses_mocks || includes(program, "gtest/gtest.h")) {
      source += kGoogleTestCheck;
      if (!Tokens(program.tests, Syntax::kCpp).mentions("main")) source += kGoogleTestMain;
      if (uses_mocks) arguments.emplace_back("-lgmock");
      arguments = concatenated(arguments, {"-lgtest", "-lpthread"});
    }
    const std::string token = make_proof_token();
    const Job job{{{"main.cpp", source}, {"driver.o", driver_}},
                  {compile_step(arguments), toolchain_.test_step({"./main"}, token)}};
    return verdict_for(job, toolchain_.sandbox().run(job, mounts, stop), program, token);
  }

  const Toolchain& toolchain_;
  Strings flags_;
  PrecompiledHeaders headers_;
  Strings compile_;
  Strings link_;
  std::string driver_;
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
