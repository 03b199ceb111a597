#pragma once

#include "host/cli/command.hpp"
#include "host/support/files.hpp"
#include "host/tensor/runtime.hpp"

namespace trainhost {

// What the command line of `export` asks for.
struct ExportForm {
  enum class Kind { kModel, kAdapter, kGguf };

  // Refuses flags that do not go together, and a destination that is taken.
  explicit ExportForm(const Arguments& arguments);

  fs::path destination;
  Kind kind = Kind::kModel;
  th_dtype dtype = TH_F32;
  // As model.init would name it.
  std::optional<std::string> base;
};

}  // namespace trainhost
