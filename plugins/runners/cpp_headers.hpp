// Precompiled headers for the #include lines that C++ problems start with.
#pragma once

#include <map>
#include <mutex>

#include "common/sandbox/toolchain.hpp"
#include "runners/program.hpp"

namespace runners {

// The #include lines at the start of a program's head, and what follows them.
struct Includes {
  std::string lines;
  std::string rest;
};

Includes split_includes(const std::string& head);

// Only a solution that is a lone function may get the reduced header. Other code might clash with a
// name in a header that is left out, and would then compile although it should not.
bool is_one_function(const std::string& solution);

class PrecompiledHeaders {
 public:
  // The compiler's arguments that replace the #include lines, and the folder that they refer to.
  struct Precompiled {
    fs::path folder;
    Strings arguments;
  };
  using CompileStep = std::function<Step(const Strings& arguments)>;

  PrecompiledHeaders(const Toolchain& toolchain, CompileStep compile_step)
      : toolchain_(toolchain), compile_step_(std::move(compile_step)) {}

  // Precompiles exactly these #include lines. Returns nothing until they have been used a few
  // times.
  std::optional<Precompiled> exact(const std::string& lines, const std::stop_token& stop);

  // Even precompiled, <bits/stdc++.h> takes longer to compile than a small program. This header has
  // only the parts that the code seems to need, so after a compile error, retry with `exact`.
  std::optional<Precompiled> reduced(const std::string& lines, const std::string& code,
                                     const std::stop_token& stop);

 private:
  std::optional<Precompiled> precompiled(const std::string& lines, const Strings& instances,
                                         const std::stop_token& stop);

  const Toolchain& toolchain_;
  CompileStep compile_step_;
  std::mutex mutex_;
  std::map<std::string, int> uses_;
};

}  // namespace runners
