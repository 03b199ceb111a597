#pragma once

#include <trainhost/logger.h>

#include "host/train/step.hpp"

namespace trainhost {

// All the [logger] tables, called as one.
class Loggers {
 public:
  Loggers(Experiment& experiment, const Checkpoint* resumed);

  // `run` comes without its facts. Until this is called, the other calls do nothing.
  void start(th_run run, const Texts& facts);
  void progress(const th_progress& progress) const;
  void report(int64_t step, double time, const Numbers& numbers) const;
  void texts(int64_t step, const Texts& texts) const;
  // Makes what was logged durable, and adds the loggers' state to a checkpoint.
  void save_into(const fs::path& checkpoint_folder) const;
  // One that fails here does not keep the others from finishing.
  void finish(th_outcome outcome);

 private:
  std::list<Plugin<th_logger>> all_;
  std::vector<const Plugin<th_logger>*> started_;
};

}  // namespace trainhost
