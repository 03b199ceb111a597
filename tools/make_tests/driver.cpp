#include "tools/make_tests/driver.hpp"

#include <fmt/format.h>

#include "tools/make_tests/driver_sources.hpp"

namespace make_tests {
namespace {

namespace fs = std::filesystem;
using runners::Job;
using runners::Strings;

Strings joined(Strings words, const Strings& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

const th_value* find_option(void* options, const char* name) {
  return static_cast<const trainhost::Value*>(options)->find(name);
}

}  // namespace

Driver::Driver(const trainhost::Section& runner, Syntax syntax)
    : options_(runner.plugin_options()),
      host_{.struct_size = sizeof(th_host), .context = &options_, .option = find_option},
      toolchain_(th::Host(&host_)) {
  if (syntax == Syntax::kPython) build_for_python();
  if (syntax == Syntax::kCpp) build_for_cpp();
  if (syntax == Syntax::kJava) build_for_java();
}

void Driver::build_for_python() {
  const fs::path python = toolchain_.tool("python", th::Host(&host_).get<std::string>("python"));
  files_ = {{"driver.py", kPythonDriver}};
  command_ = {python, "-S", "-s", "-B", "driver.py"};
}

void Driver::build_for_cpp() {
  const th::Host host(&host_);
  const fs::path compiler = toolchain_.tool("compiler", host.get<std::string>("compiler"));
  // Undefined behaviour must end a call, and not give a result that becomes a test.
  Strings compile{compiler,
                  "-std=gnu++17",
                  "-pipe",
                  "-w",
                  "-fPIC",
                  "-D_GLIBCXX_ASSERTIONS",
                  "-ftrivial-auto-var-init=zero",
                  "-fsanitize=signed-integer-overflow,integer-divide-by-zero,shift,return",
                  "-fsanitize=bounds,vla-bound,float-cast-overflow",
                  "-fsanitize-undefined-trap-on-error"};
  compile = joined(compile, host.find<Strings>("flags").value_or(Strings()));
  Strings link{"-Wl,-rpath," + (compiler.parent_path().parent_path() / "lib").string()};
  if (fs::exists(compiler.parent_path() / "ld.mold")) {
    link = joined(link, {"-fuse-ld=mold", "-Wl,--no-fork,--no-threads"});
  }
  const auto recipe = [&](const fs::path& folder) {
    const Strings header{"-c", "-x", "c++-header", "prelude.hh", "-o", folder / "prelude.hh.gch"};
    const Strings program{"-include", folder / "prelude.hh", "driver.cc", "-rdynamic", "-ldl",
                          "-o",       folder / "driver"};
    return Job{{{"prelude.hh", kCppPrelude}, {"driver.cc", kCppDriver}},
               {toolchain_.compile_step(joined(compile, header)),
                toolchain_.compile_step(joined(joined(compile, program), link))}};
  };
  const fs::path folder = toolchain_.build(recipe, {});
  mounts_.readable = {folder};
  command_ = joined({folder / "driver"}, joined(compile, link));
  command_ = joined(command_, {"-include", folder / "prelude.hh"});
}

void Driver::build_for_java() {
  const fs::path java = toolchain_.tool("java", th::Host(&host_).get<std::string>("java"));
  const Strings jvm{
      java,   "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
      "-Xrs", "-Xmx384m",         "-Xlog:disable",           "-XX:+DisplayVMOutputToStderr"};
  const auto recipe = [&](const fs::path& folder) {
    const Strings javac{"-m",      "jdk.compiler/com.sun.tools.javac.Main",
                        "-nowarn", "-d",
                        folder,    "MutantDriver.java"};
    return Job{{{"MutantDriver.java", kJavaDriver}}, {toolchain_.compile_step(joined(jvm, javac))}};
  };
  const fs::path folder = toolchain_.build(recipe, {});
  mounts_.readable = {folder};
  command_ = joined(jvm, {"-ea", "-cp", folder, "MutantDriver"});
}

std::unique_ptr<runners::SandboxProcess> Driver::start(int hash_seed) const {
  runners::Step step = toolchain_.compile_step(command_);
  step.environment.push_back(fmt::format("PYTHONHASHSEED={}", hash_seed));
  // It limits the time of each call itself.
  step.limits.seconds = std::numeric_limits<double>::infinity();
  step.is_service = true;
  std::unique_ptr<runners::SandboxProcess> process = toolchain_.sandbox().open(mounts_, {});
  process->start({files_, {step}});
  return process;
}

}  // namespace make_tests
