#pragma once

#include <trainhost/logger.h>

#include "host/checkpoint/checkpointer.hpp"
#include "host/config/experiment.hpp"
#include "host/config/plugin.hpp"
#include "host/support/metrics.hpp"

namespace trainhost {

struct LoggerCall;
class LoggerQueue;

// All the [logger] tables, called as one. Those that are not synchronous get their calls through
// queues.
class Loggers : public Stateful {
 public:
  Loggers(Experiment& experiment, const Mesh& mesh);
  Loggers(const Loggers&) = delete;
  Loggers& operator=(const Loggers&) = delete;
  ~Loggers() override;

  // All ranks call it together. Until then, the other calls do nothing.
  void start(int64_t first_step, int64_t last_step, const NamedTexts& facts);
  void progress(const th_progress& progress) const;
  void report(int64_t step, double time, const Metrics& metrics) const;
  void texts(int64_t step, const NamedTexts& texts) const;
  // Makes what was logged durable, and adds the loggers' state to a checkpoint.
  Json save(CheckpointDraft& draft) const override;
  void load(const Json& entry, const Checkpoint& checkpoint) override;
  bool has_entry() const override { return false; }
  // One that fails here does not keep the others from finishing.
  void finish(th_outcome outcome);

 private:
  bool runs_here(const th_logger& table) const;
  // Sends the call to the loggers that have the function.
  template <class Function>
  void send(Function th_logger::* function, const LoggerCall& call) const;

  const Experiment& experiment_;
  const Mesh& mesh_;
  bool is_resumed_ = false;
  std::list<Plugin<th_logger>> synchronous_;
  std::vector<std::pair<th_logger, std::shared_ptr<LoggerQueue>>> queued_;
  // The loggers that run on this rank.
  std::vector<const Plugin<th_logger>*> started_;
  decltype(queued_) started_queues_;
};

}  // namespace trainhost
