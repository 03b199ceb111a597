#pragma once

#include <trainhost/runner.h>

#include "host/config/experiment.hpp"
#include "host/config/plugin.hpp"

namespace trainhost {

// A [runner] table and its plugin.
class Runner {
 public:
  // `default_form` applies unless the table sets `tokenized`.
  explicit Runner(const Section& section, th_code_form default_form = TH_CODE_UNSTATED);

  // Has the plugin check its tools, the first time that it is called. Inference never needs them.
  void start();
  const th_judge* as_abi() const { return &abi_; }

 private:
  void judge(const th_trial* trials, size_t count, th_error* (*visit)(void*, const th_ruling*),
             void* visitor);

  Plugin<th_runner> plugin_;
  th_code_form code_form_;
  bool is_started_ = false;
  th_judge abi_;
};

// The runners that tasks and metrics have asked for.
class Runners {
 public:
  explicit Runners(Experiment& experiment) : experiment_(experiment) {}

  // A language that no table has gets the plugin of its name.
  const th_judge* find(const std::string& language);
  void start();

 private:
  Experiment& experiment_;
  std::map<std::string, Runner> by_language_;
};

}  // namespace trainhost
