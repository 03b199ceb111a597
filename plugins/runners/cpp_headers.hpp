// Precompiled headers for the #include lines that C++ problems start with.
#pragma once

#include <map>
#include <mutex>

#include "runners/program.hpp"
#include "runners/workshop.hpp"

namespace runners {

// The #include lines at the start of a program's head, and what follows them.
struct Includes {
  std::string lines;
  std::string rest;
};

Includes split_includes(const std::string& head);

class Headers {
 public:
  // What to give the compiler in place of the lines.
  struct Precompiled {
    fs::path folder;
    Words arguments;
  };
  using CompileStep = std::function<Step(const Words& arguments)>;

  Headers(const Workshop& workshop, CompileStep compile_step)
      : workshop_(workshop), compile_step_(std::move(compile_step)) {}

  // Nothing until the lines have proved common.
  std::optional<Precompiled> exact(const std::string& lines, const std::stop_token& stop);

  // Even precompiled, <bits/stdc++.h> costs more than a small program does. This has only the parts
  // of it that the program seems to need, so an error under it proves nothing.
  std::optional<Precompiled> abridged(const std::string& lines, const Program& program,
                                      const std::stop_token& stop);

 private:
  std::optional<Precompiled> precompiled(const std::string& lines, const Words& instances,
                                         const std::stop_token& stop);

  const Workshop& workshop_;
  CompileStep compile_step_;
  std::mutex mutex_;
  std::map<std::string, int> uses_;
};

}  // namespace runners
