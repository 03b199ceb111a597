#include "host/train/loggers.hpp"

#include "host/support/messages.hpp"

namespace trainhost {

Loggers::Loggers(Experiment& experiment, const Checkpoint* resumed) {
  for (const Section* section : experiment.all("logger")) {
    const Plugin<th_logger>& logger = all_.emplace_back(*section);
    logger.require({{"report", logger.table().report != nullptr}});
    logger.restore(resumed);
  }
}

void Loggers::start(th_run run, const Texts& facts) {
  std::vector<th_fact> lent;
  for (const auto& [name, value] : facts) lent.push_back({name.c_str(), value.c_str()});
  run.facts = lent.data();
  run.fact_count = lent.size();
  for (const Plugin<th_logger>& logger : all_) {
    logger.call_if_present("start", logger.table().start, &run);
    started_.push_back(&logger);
  }
}

void Loggers::progress(const th_progress& progress) const {
  for (const auto* logger : started_) {
    logger->call_if_present("progress", logger->table().progress, &progress);
  }
}

void Loggers::report(int64_t step, double time, const Numbers& numbers) const {
  std::vector<th_number> lent;
  for (const auto& [name, value] : numbers) lent.push_back({name.c_str(), value});
  const th_report report{sizeof(th_report), step, time, lent.data(), lent.size()};
  for (const auto* logger : started_) logger->call("report", logger->table().report, &report);
}

void Loggers::texts(int64_t step, const Texts& texts) const {
  for (const auto& [name, text] : texts) {
    for (const auto* logger : started_) {
      logger->call_if_present("text", logger->table().text, step, name.c_str(), th::borrow(text));
    }
  }
}

void Loggers::save_into(const fs::path& checkpoint_folder) const {
  for (const auto* logger : started_) {
    logger->call_if_present("flush", logger->table().flush);
    logger->save_into(checkpoint_folder);
  }
}

void Loggers::finish(th_outcome outcome) {
  for (const auto* logger : std::exchange(started_, {})) {
    try {
      logger->call_if_present("finish", logger->table().finish, outcome);
    } catch (const std::exception& error) {
      report_late_failure(error.what());
    }
  }
}

}  // namespace trainhost
