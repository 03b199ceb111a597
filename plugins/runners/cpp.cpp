// C++: GCC, with precompiled headers and mold.
#include <fmt/format.h>

#include <map>
#include <mutex>
#include <set>

#include "runners/rulings.hpp"
#include "runners/runner.hpp"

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
// Precompiling headers costs about as much as parsing them this often.
constexpr int kUsesBeforePrecompiling = 3;

// Where the #include lines that a program starts with end, and those lines alone.
std::pair<size_t, std::string> leading_includes(const std::string& head) {
  const Tokens tokens(head, Syntax::kCpp);
  std::pair<size_t, std::string> found;
  for (int i = 0; tokens[i] == "#" && tokens[i + 1] == "include";) {
    const size_t start = tokens[i++].offset;
    while (tokens[i].in_directive && !tokens[i].starts_line) ++i;
    found.first = tokens[i - 1].end();
    found.second.append(head, start, found.first - start).append("\n");
  }
  return found;
}

// The candidate's macros end where it does, so that they cannot rewrite the tests.
std::string fenced(const std::string& solution) {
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

Words joined(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

class Cpp : public Language {
 public:
  Cpp(const th::Host& host, Workshop& workshop)
      : workshop_(workshop), flags_(host.find<Words>("flags").value_or(Words())) {
    const fs::path compiler = workshop.tool("compiler", host.get<std::string>("compiler"));
    // GoogleTest and the C++ library may lie beside the compiler, where it does not look by itself.
    const fs::path prefix = compiler.parent_path().parent_path();
    compile_ = {compiler, "-pipe", "-w", "-fmax-errors=1", "-idirafter", prefix / "include"};
    link_ = {"-s", "-L", prefix / "lib", "-Wl,-rpath," + (prefix / "lib").string(),
             "-Wl,--wrap=main,--wrap=__assert_fail,--as-needed"};
    if (fs::exists(compiler.parent_path() / "ld.mold")) {
      link_ = joined(link_, {"-fuse-ld=mold", "-Wl,--no-fork,--no-threads"});
    }
    const auto compile_driver = [&](const fs::path& folder) {
      return Job{{{"driver.cpp", std::string(kDriver)}},
                 {compile_step({"-c", "driver.cpp", "-o", folder / "driver.o"})}};
    };
    driver_ = contents_of(workshop.build(compile_driver, {}) / "driver.o");
  }

  Syntax syntax() const override { return Syntax::kCpp; }

  Controls controls() const override {
    return controls_from("//TOFILL\nint main() { return f_filled(2) == 4 ? 0 : 1; }\n",
                         "int f_filled(int x) { return x * x; }",
                         "int f_filled(int x) { return x; }");
  }

  th::Ruling run(const Program& program, const std::stop_token& stop) override {
    const auto [includes_end, includes] = leading_includes(program.head);
    const std::optional<fs::path> header = precompiled(includes, stop);
    std::string source =
        program.head.substr(header ? includes_end : 0) + fenced(program.solution) + program.tests;
    Words arguments = joined({"main.cpp", "driver.o", "-o", "main"}, link_);
    Access access;
    if (header) {
      arguments = joined(arguments, {"-include", *header / "prefix.h"});
      access.readable = {*header};
    }
    if ((program.head + program.tests).find("gtest/gtest.h") != std::string::npos ||
        program.head.find("gmock/gmock.h") != std::string::npos) {
      source += kGoogleTestCheck;
      if (!Tokens(program.tests, Syntax::kCpp).mentions("main")) source += kGoogleTestMain;
      if (includes.find("gmock") != std::string::npos) arguments.emplace_back("-lgmock");
      arguments = joined(arguments, {"-lgtest", "-lpthread"});
    }
    const std::string token = make_token();
    const Job job{{{"main.cpp", source}, {"driver.o", driver_}},
                  {compile_step(arguments), workshop_.test_step({"./main"}, token)}};
    return ruling_on(job, workshop_.sandbox().run(job, access, stop), program, token);
  }

 private:
  Step compile_step(const Words& arguments) const {
    return workshop_.compile_step(joined(joined(compile_, arguments), flags_));
  }

  // The folder of the precompiled header for these lines, once they have proved common.
  std::optional<fs::path> precompiled(const std::string& includes, const std::stop_token& stop) {
    if (includes.empty()) return std::nullopt;
    const auto recipe = [&](const fs::path& folder) {
      return Job{
          {{"prefix.h", includes}},
          {compile_step({"-c", "-x", "c++-header", "prefix.h", "-o", folder / "prefix.h.gch"})}};
    };
    if (std::optional<fs::path> folder = workshop_.find_built(recipe)) return folder;
    {
      // One worker builds it, while the others carry on without.
      const std::scoped_lock lock(mutex_);
      if (++uses_[includes] != kUsesBeforePrecompiling) return std::nullopt;
    }
    try {
      return workshop_.build(recipe, stop);
    } catch (const th::InputError&) {
      // If the headers are at fault, compiling the candidate will say so.
      return std::nullopt;
    }
  }

  const Workshop& workshop_;
  Words flags_;
  Words compile_;
  Words link_;
  std::string driver_;
  std::mutex mutex_;
  std::map<std::string, int> uses_;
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
