#include "host/telemetry/loggers.hpp"

#include <random>

#include "host/checkpoint/plugin_state.hpp"
#include "host/support/machine.hpp"
#include "host/telemetry/logger_queue.hpp"

namespace trainhost {
namespace {

using Kind = LoggerCall::Kind;
using Logger = Plugin<th_logger>;

// It is kept in the folder and not in checkpoints, so that a branch gets one of its own.
std::string resolve_run_id(const fs::path& folder, bool is_resumed) {
  const fs::path file = folder / "id";
  if (is_resumed && fs::exists(file)) {
    const std::string text = read_file(file);
    std::string id = text.substr(0, text.find_first_not_of("0123456789abcdef"));
    if (!id.empty()) return id;
  }
  std::random_device entropy;
  std::string id = fmt::format("{:08x}{:08x}", entropy(), entropy());
  write_atomically(file, id + "\n");
  return id;
}

// What a th_run points to.
struct RunTexts {
  std::string name, folder, config, id, config_json;
  NamedTexts facts;
};

LoggerCall start_call(const th_run& run, RunTexts texts) {
  return {Kind::kStart, [run, texts = std::move(texts)](const Logger& logger, size_t /*backlog*/) {
            std::vector<th_fact> facts;
            for (const auto& [name, value] : texts.facts) {
              facts.push_back({name.c_str(), value.c_str()});
            }
            th_run abi = run;
            abi.name = texts.name.c_str();
            abi.folder = texts.folder.c_str();
            abi.config = th::borrow(texts.config);
            abi.facts = facts.data();
            abi.fact_count = facts.size();
            abi.id = texts.id.c_str();
            abi.config_json = th::borrow(texts.config_json);
            logger.call_if_present("start", logger.table().start, &abi);
          }};
}

}  // namespace

Loggers::Loggers(Experiment& experiment, const Mesh& mesh) : experiment_(experiment), mesh_(mesh) {
  for (const Section* section : experiment.all("logger")) {
    const th_logger table =
        th::current(*static_cast<const th_logger*>(section->library().descriptor().functions));
    const auto config = section->as<LoggerConfig>();
    const Logger* logger = nullptr;
    if ((table.flags & TH_LOGGER_SYNCHRONOUS) != 0) {
      if (config.max_queued || config.wait_seconds) {
        config.refuse(config.max_queued ? "max_queued" : "wait_seconds",
                      "is of no use: this logger has no queue");
      }
      logger = &synchronous_.emplace_back(*section);

    } else {
      queued_.emplace_back(table, std::make_shared<LoggerQueue>(*section, config));
      logger = &queued_.back().second->plugin();
    }
    logger->require({{"report", table.report != nullptr}});
  }
}

Loggers::~Loggers() { finish(TH_FAILED); }

bool Loggers::runs_here(const th_logger& table) const {
  // The leader's tensor-parallel peers are the ranks that follow it.
  return mesh_.all.rank() < ((table.flags & TH_LOGGER_TENSOR_RANKS) != 0 ? mesh_.tensor.size() : 1);
}

void Loggers::start(int64_t first_step, int64_t last_step, const NamedTexts& facts) {
  const RunConfig& config = experiment_.config().run;
  const std::string id =
      mesh_.all.broadcast_result([&] { return resolve_run_id(config.dir, is_resumed_); });
  th_run run{.struct_size = sizeof(th_run), .first_step = first_step, .last_step = last_step};
  run.tensor_rank = mesh_.tensor.rank();
  run.tensor_ranks = mesh_.tensor.size();
  const LoggerCall call = start_call(run, {config.name, config.dir, experiment_.to_toml(config.dir),
                                           id, json_text(experiment_.to_json()), facts});
  for (const Logger& logger : synchronous_) {
    if (!runs_here(logger.table())) continue;
    call.make(logger, 0);
    started_.push_back(&logger);
  }
  for (const auto& [table, queue] : queued_) {
    if (!runs_here(table)) continue;
    queue->post(call);
    queue->start_thread();
    started_queues_.emplace_back(table, queue);
  }
}

template <class Function>
void Loggers::send(Function th_logger::* function, const LoggerCall& call) const {
  for (const Logger* logger : started_) {
    if (logger->table().*function != nullptr) call.make(*logger, 0);
  }
  for (const auto& [table, queue] : started_queues_) {
    if (table.*function != nullptr) queue->post(call);
  }
}

void Loggers::progress(const th_progress& progress) const {
  const auto make = [progress](const Logger& logger, size_t /*backlog*/) {
    logger.call("progress", logger.table().progress, &progress);
  };
  send(&th_logger::progress, {Kind::kProgress, make});
}

void Loggers::report(int64_t step, double time, const Metrics& metrics) const {
  const auto make = [step, time, now = unix_time(), shared = std::make_shared<Metrics>(metrics)](
                        const Logger& logger, size_t backlog) {
    std::vector<th_number> abi;
    for (const auto& [name, value] : *shared) abi.push_back({name.c_str(), value});
    const th_report report{sizeof(th_report), step, time, abi.data(), abi.size(), now, backlog};
    logger.call("report", logger.table().report, &report);
  };
  send(&th_logger::report, {Kind::kReport, make});
}

void Loggers::texts(int64_t step, const NamedTexts& texts) const {
  for (const auto& named : texts) {
    const auto make = [step, named](const Logger& logger, size_t /*backlog*/) {
      logger.call("text", logger.table().text, step, named.first.c_str(), th::borrow(named.second));
    };
    send(&th_logger::text, {Kind::kText, make});
  }
}

void Loggers::load(const Json& /*entry*/, const Checkpoint& checkpoint) {
  is_resumed_ = true;
  for (const Logger& logger : synchronous_) load_state(logger, &checkpoint);
  for (const auto& [table, queue] : queued_) queue->load(checkpoint);
}

Json Loggers::save(CheckpointDraft& draft) const {
  if (!draft.is_leader()) return {};
  const auto now = LoggerQueue::Clock::now();
  for (const auto& [table, queue] : started_queues_) queue->ask_to_flush();
  for (const Logger* logger : started_) {
    logger->call_if_present("flush", logger->table().flush);
    save_state(*logger, draft.folder());
  }
  for (const auto& [table, queue] : started_queues_) queue->save_into(draft.folder(), now);
  return {};
}

void Loggers::finish(th_outcome outcome) {
  const auto now = LoggerQueue::Clock::now();
  const auto make = [outcome](const Logger& logger, size_t /*backlog*/) {
    logger.call_if_present("finish", logger.table().finish, outcome);
  };
  for (const auto& [table, queue] : started_queues_) {
    queue->post({Kind::kFinish, make});
    queue->close();
  }
  for (const Logger* logger : std::exchange(started_, {})) {
    try {
      make(*logger, 0);
    } catch (const std::exception& error) {
      report_late_failure(error.what());
    }
  }
  for (const auto& [table, queue] : std::exchange(started_queues_, {})) queue->await_end(now);
}

}  // namespace trainhost
