// The part of a bundled runner that depends on its language.
#pragma once

#include <stop_token>

#include "runners/program.hpp"

namespace runners {

// A program that must pass and one that must fail. A runner tries both at start-up.
struct SelfTest {
  Program good;
  Program bad;
};

// Compiles and runs programs in one language. A subclass is constructed from (const th::Host&,
// Toolchain&). Several threads call it at once.
class Language {
 public:
  virtual ~Language() = default;

  virtual Syntax syntax() const = 0;
  virtual SelfTest self_test() const = 0;
  virtual th::Ruling run(const Program& program, const std::stop_token& stop) = 0;
  // Whether the tests of a program that passed also pass with its solution replaced by stubs, of
  // which one at least must be wrong.
  virtual bool passes_stubs(const Program& program, const std::stop_token& stop) = 0;
};

}  // namespace runners
