// The signature of the function under test, in C++ or Java. The tests are compiled against it.
#pragma once

#include <optional>

#include "runners/program.hpp"

namespace runners {

struct Parameter {
  // Without the default value.
  std::string declaration;
  std::string name;
  // Such as "= 0", or empty.
  std::string default_value;
};

// Its texts are made of tokens alone, with no comments or annotations.
struct Signature {
  // What comes before the name: the modifiers and the result's type.
  std::string prefix{};
  std::vector<Parameter> parameters{};
  // What comes between the parameters and the body.
  std::string suffix{};
  // Whether it is the problem's, and not the candidate's.
  bool is_stated = false;

  // The parameters' declarations, with commas.
  std::string parameter_list() const;
};

// That of the prompt's function or of the reference. If the problem has neither, it is that of the
// candidate's function, as far as the tests give arguments. Nothing if there is no such function.
std::optional<Signature> signature_of(const Program& program, Syntax syntax);

// The verdict on a signature with a type that is not plain. It blames whoever chose the type.
th::Ruling verdict_for_type(const Signature& signature, std::string_view type);
// The verdict if the tests do not compile against a signature.
th::Ruling verdict_for_tests(const Signature& signature, th::Ruling compiler);

}  // namespace runners
