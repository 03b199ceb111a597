#pragma once

#include "host/cli/command.hpp"
#include "tools/verify/child.hpp"
#include "tools/verify/experiments.hpp"
#include "tools/verify/model_checks.hpp"

namespace trainhost::verify {

// The ABI's rules, tried on one library. Each check throws what it finds. The first two must pass
// before the others can be made.
class Checks {
 public:
  // `arguments` are those of `plugins verify`, and `scratch` is an empty folder.
  Checks(Arguments arguments, const fs::path& scratch);

  void descriptor();
  void run();
  void lifecycle();
  void repeat();
  void resume();
  void division();
  void handles();

  bool is_of_model() const { return plugin_.kind == TH_KIND_MODEL; }
  std::optional<std::string> why_model_is_unchecked() const;
  // On the model that `run` trained.
  void check_model(void (ModelChecks::*check)() const) const;

 private:
  // The command line of a short run into the folder `name`, with these further --set values.
  Arguments short_run(const std::string& name, std::vector<std::string> changes = {}) const;
  void train(const Arguments& run) const;

  Arguments arguments_;
  fs::path scratch_;
  Children children_;
  Subject plugin_;
  fs::path config_;
};

}  // namespace trainhost::verify
