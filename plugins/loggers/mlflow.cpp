// Logs to an MLflow tracking server. Each call may be repeated after a failure.
#include <fmt/format.h>

#include <chrono>
#include <trainhost/logger.hpp>

#include "common/environment.hpp"
#include "common/unicode.hpp"
#include "loggers/mlflow_server.hpp"
#include "loggers/sample_names.hpp"

namespace {

using loggers::Json;
using Settings = std::map<std::string, std::string>;

constexpr const char* kIdTag = "trainhost.id";
constexpr int kUploadRetries = 2;
// The server's limits.
constexpr size_t kMetricsInBatch = 1000;
constexpr size_t kParametersInBatch = 100;
constexpr size_t kNameBytes = 250;
constexpr size_t kValueBytes = 6000;

int64_t milliseconds_now() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(now).count();
}

// MLflow allows few characters in a key, and a key must be a normalised path.
std::string key_for(std::string_view name) {
  std::string key;
  for (const char letter : name) {
    const bool opens_part = key.empty() || key.ends_with('/');
    const bool is_allowed = std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
                            letter == '-' || letter == ' ' ||
                            (!opens_part && (letter == '.' || letter == '/'));
    key += letter == '@' ? "_at_" : std::string(1, is_allowed ? letter : '_');
  }
  key.resize(std::min(key.size(), kNameBytes));
  if (key.ends_with('/')) key.back() = '_';
  return key;
}

void flatten(const Json& table, const std::string& prefix, Settings& settings) {
  for (const auto& [name, value] : table.items()) {
    if (value.is_object()) {
      flatten(value, prefix + name + ".", settings);
    } else {
      const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
      settings[key_for(prefix + name)] = unicode::to_valid_utf8(text.substr(0, kValueBytes));
    }
  }
}

Json pair(const std::string& key, const std::string& value) {
  return {{"key", key}, {"value", value}};
}

Json items_of(const Json& run, const char* list) {
  return run.value("data", Json::object()).value(list, Json::array());
}

class Mlflow {
 public:
  static constexpr uint32_t kFlags = TH_LOGGER_RETRY;

  explicit Mlflow(const th::Host& host) : host_(host), server_(host) {}

  void start(const th_run& run) {
    const Json remote = find_or_create(run);
    id_ = remote.at("info").at("run_id");
    server_.post("runs/update", {{"run_id", id_}, {"status", "RUNNING"}});
    log_settings(Json::parse(th::view(run.config_json)), remote);

    for (const Json& metric : items_of(remote, "metrics")) {
      const auto step = metric.value("step", int64_t{0});
      last_steps_on_server_[metric.at("key")] = step;
      last_step_on_server_ = std::max(last_step_on_server_, step);
    }
    if (last_step_on_server_ >= run.first_step) {
      host_.note(fmt::format("MLflow cannot forget steps, so it keeps its values up to step {}",
                             last_step_on_server_));
    }

    artifacts_ = server_.artifacts_url(remote.at("info").value("artifact_uri", ""));
    if (artifacts_.empty()) {
      host_.note("the server keeps no artifacts itself, so it gets no samples or config.toml");
    }
    upload("config.toml", th::view(run.config));
  }

  void report(const th_report& report) {
    if (std::exchange(last_reported_, report.step) != report.step) {
      add("time", report.time, report);
      for (const th_number& number : th::numbers(report)) add(number.name, number.value, report);
    }
    if (report.backlog == 0 || unsent_.size() >= kMetricsInBatch) flush();
  }

  void text(int64_t step, std::string_view name, std::string_view text) {
    upload(fmt::format("samples/step-{:08}/{}.txt", step, key_for(names_.next(step, name))), text);
  }

  // The server ignores a value that it already has with the same step and time.
  void flush() {
    while (!unsent_.empty()) {
      const auto end = unsent_.begin() + std::min<ptrdiff_t>(std::ssize(unsent_), kMetricsInBatch);
      try {
        server_.post("runs/log-batch",
                     {{"run_id", id_}, {"metrics", Json::array_t(unsent_.begin(), end)}});
      } catch (const th::Error& error) {
        if (error.code() == TH_ERROR_INPUT) unsent_.erase(unsent_.begin(), end);
        throw;
      }
      unsent_.erase(unsent_.begin(), end);
    }
  }

  void finish(th_outcome outcome) {
    flush();
    const char* unfinished = outcome == TH_STOPPED ? "KILLED" : "FAILED";
    server_.post("runs/update", {{"run_id", id_},
                                 {"status", outcome == TH_DONE ? "FINISHED" : unfinished},
                                 {"end_time", milliseconds_now()}});
  }

 private:
  // The option comes first, and then MLflow's variables, which must agree with each other.
  std::string experiment_id() {
    const std::optional<std::string> option = host_.find<std::string>("experiment");
    const std::string id = option ? "" : env::get("MLFLOW_EXPERIMENT_ID");
    const std::string name =
        option.value_or(env::get("MLFLOW_EXPERIMENT_NAME", id.empty() ? "trainhost" : ""));
    const Json found = server_.find(
        name.empty() ? "experiments/get?experiment_id=" + http::percent_encoded(id)
                     : "experiments/get-by-name?experiment_name=" + http::percent_encoded(name));
    if (found.is_null() && name.empty()) {
      throw th::InputError(fmt::format("MLFLOW_EXPERIMENT_ID names no experiment: {}", id));
    }
    if (found.is_null()) {
      return server_.post("experiments/create", {{"name", name}}).at("experiment_id");
    }
    std::string found_id = found.at("experiment").at("experiment_id");
    if (!id.empty() && id != found_id) {
      throw th::InputError(fmt::format("MLFLOW_EXPERIMENT_ID is {}, but the experiment '{}' has {}",
                                       id, name, found_id));
    }
    return found_id;
  }

  Json find_or_create(const th_run& run) {
    // A launcher, such as `mlflow run`, has made the run.
    if (const std::string id = env::get("MLFLOW_RUN_ID"); !id.empty()) {
      const Json found = server_.find("runs/get?run_id=" + http::percent_encoded(id));
      if (found.is_null()) throw th::InputError("MLFLOW_RUN_ID names no run: " + id);
      server_.post("runs/set-tag", {{"run_id", id}, {"key", kIdTag}, {"value", run.id}});
      return found.at("run");
    }
    const std::string experiment = experiment_id();
    const Json found =
        server_.post("runs/search", {{"experiment_ids", Json::array({experiment})},
                                     {"filter", fmt::format("tags.`{}` = '{}'", kIdTag, run.id)}});
    if (const Json runs = found.value("runs", Json::array()); !runs.empty()) {
      // If the response to runs/create was lost, the retry left an empty duplicate. Take the run
      // that has the parameters.
      return *std::ranges::max_element(
          runs, {}, [](const Json& each) { return items_of(each, "params").size(); });
    }
    return server_
        .post("runs/create", {{"experiment_id", experiment},
                              {"run_name", run.name},
                              {"start_time", milliseconds_now()},
                              {"tags", Json::array({pair(kIdTag, run.id)})}})
        .at("run");
  }

  // MLflow's parameters are immutable, so a setting that has changed is logged as the tag
  // `changed.KEY`.
  void log_settings(const Json& config, const Json& remote) {
    Settings settings;
    flatten(config, "", settings);
    Settings logged;
    for (const char* list : {"params", "tags"}) {
      for (const Json& each : items_of(remote, list))
        logged[each.at("key")] = each.value("value", "");
    }
    Json batch;
    size_t count = 0;
    const auto send = [&] {
      batch["run_id"] = id_;
      server_.post("runs/log-batch", std::exchange(batch, {}));
    };
    for (const auto& [key, value] : settings) {
      const std::string tag = key_for("changed." + key);
      if (!logged.contains(key)) {
        batch["params"].push_back(pair(key, value));
      } else if (logged[logged.contains(tag) ? tag : key] != value) {
        batch["tags"].push_back(pair(tag, value));
      } else {
        continue;
      }
      if (++count % kParametersInBatch == 0) send();
    }
    if (!batch.is_null()) send();
  }

  void add(std::string_view name, double value, const th_report& report) {
    const std::string key = key_for(name);
    if (const auto on_server = last_steps_on_server_.find(key);
        on_server != last_steps_on_server_.end() && on_server->second >= report.step)
      return;
    unsent_.push_back({{"key", key},
                       {"value", loggers::number_or_name(value)},
                       {"step", report.step},
                       {"timestamp", static_cast<int64_t>(report.unix_time * 1000)}});
  }

  // An upload gets few retries, so that a broken artifact store does not delay the metrics.
  void upload(const std::string& name, std::string_view text) {
    if (artifacts_.empty()) return;
    try {
      server_.upload(artifacts_ + "/" + http::percent_encoded(name), unicode::to_valid_utf8(text),
                     has_upload_failed_ ? 0 : kUploadRetries);
    } catch (const std::runtime_error& error) {
      if (std::exchange(has_upload_failed_, true)) return;
      host_.warn(fmt::format("{} was not uploaded, and others may not be: {}", name, error.what()));
    }
  }

  th::Host host_;
  loggers::MlflowServer server_;
  std::string id_;
  std::string artifacts_;
  // The last step of each metric that the server had when this process began.
  std::map<std::string, int64_t> last_steps_on_server_;
  int64_t last_step_on_server_ = -1;
  int64_t last_reported_ = -1;
  Json::array_t unsent_;
  loggers::SampleNames names_;
  bool has_upload_failed_ = false;
};

}  // namespace

TH_EXPORT(th::logger<Mlflow>({
    .name = "mlflow",
    .summary = "Sends metrics, settings and samples to an MLflow tracking server",
    .options =
        {
            th::option("url", TH_OPTION_STRING, nullptr,
                       "The server, without credentials; by default MLFLOW_TRACKING_URI", nullptr,
                       TH_OPTION_MUTABLE),
            th::option("experiment", TH_OPTION_STRING, nullptr,
                       "Made if need be; by default MLFLOW_EXPERIMENT_NAME or _ID, else trainhost",
                       nullptr, TH_OPTION_MUTABLE),
        },
}))
