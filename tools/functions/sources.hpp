// Reads source code from files, folders, and MBXP's or HumanEval's JSON lines.
#pragma once

#include "host/support/files.hpp"
#include "host/support/metrics.hpp"

namespace trainhost {

struct SourceFile {
  std::string name;
  // The sources of one group are never divided between splits.
  std::string group;
  std::string language;
  std::string code;
};

// A file is named by its path within `path`, or if `is_one_of_several`, by its whole path.
void visit_sources(const fs::path& path, bool is_one_of_several, Counters& skipped,
                   const std::function<void(const SourceFile&)>& visit);

}  // namespace trainhost
