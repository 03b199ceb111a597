#pragma once

#include <trainhost/logger.h>

#include "host/parallel/mesh.hpp"
#include "host/train/step.hpp"

namespace trainhost {

struct LoggerCall;
class LoggerQueue;

// All the [logger] tables, called as one. Those that are not synchronous get their calls through
// queues.
class Loggers {
 public:
  Loggers(Experiment& experiment, const Mesh& mesh, const Checkpoint* resumed);
  Loggers(const Loggers&) = delete;
  Loggers& operator=(const Loggers&) = delete;
  ~Loggers();

  // All ranks call it together. `run` needs only its name, folder, config and steps. Until then,
  // the other calls do nothing.
  void start(th_run run, const Texts& facts);
  void progress(const th_progress& progress) const;
  void report(int64_t step, double time, const Numbers& numbers) const;
  void texts(int64_t step, const Texts& texts) const;
  // Makes what was logged durable, and adds the loggers' state to a checkpoint.
  void save_into(const fs::path& checkpoint_folder) const;
  // One that fails here does not keep the others from finishing.
  void finish(th_outcome outcome);

 private:
  bool runs_here(const th_logger& table) const;
  // To those that have the function.
  template <class Function>
  void send(Function th_logger::* function, const LoggerCall& call) const;

  const Experiment& experiment_;
  const Mesh& mesh_;
  bool is_resumed_;
  std::list<Plugin<th_logger>> synchronous_;
  std::vector<std::pair<th_logger, std::shared_ptr<LoggerQueue>>> queued_;
  // Those of them that run on this rank.
  std::vector<const Plugin<th_logger>*> started_;
  decltype(queued_) started_queues_;
};

}  // namespace trainhost
