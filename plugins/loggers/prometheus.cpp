// Serves the newest value of each metric at /metrics, for Prometheus to scrape.
#include <fmt/format.h>

#include <cmath>
#include <map>
#include <mutex>
#include <trainhost/logger.hpp>

#include "common/unicode.hpp"
#include "loggers/http_server.hpp"

namespace {

using loggers::HttpServer;

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char letter : unicode::to_valid_utf8(value)) {
    if (letter == '\\' || letter == '"' || letter == '\n') text += '\\';
    text += letter == '\n' ? 'n' : letter;
  }
  return text + '"';
}

std::string number(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "+Inf" : "-Inf";
  return fmt::to_string(value);
}

class Prometheus {
 public:
  // Starting is retried, since a run that is ending may still hold the port.
  static constexpr uint32_t kFlags = TH_LOGGER_RETRY;

  explicit Prometheus(const th::Host& host)
      : host_(host), address_(host.get<std::string>("address")) {
    if (!HttpServer::is_ip_address(address_)) {
      throw th::OptionError("address", "must be an IP address, such as 127.0.0.1, 0.0.0.0 or ::");
    }
  }

  void start(const th_run& run) {
    run_ = label("run", run.name);
    last_step_ = run.last_step;
    server_.emplace(address_, host_.get<int>("port"),
                    HttpServer::Page{"/metrics", "text/plain; version=0.0.4; charset=utf-8",
                                     [this] { return page(); }});
    const bool is_ipv6 = address_.find(':') != std::string::npos;
    host_.note(fmt::format("serving http://{}:{}/metrics",
                           is_ipv6 ? "[" + address_ + "]" : address_, server_->port()));
  }

  void report(const th_report& report) {
    const std::scoped_lock lock(mutex_);
    latest_ = {report.step, report.time, report.unix_time};
    // An evaluation's score holds until the next one, but a monitor's reading is dropped once it is
    // no longer reported.
    std::erase_if(values_, [](const auto& each) { return each.first.starts_with("monitor/"); });
    for (const th_number& each : th::numbers(report)) values_[each.name] = each.value;
  }

  void finish(th_outcome /*outcome*/) { server_.reset(); }

 private:
  struct Timestamp {
    int64_t step;
    double time;
    double unix_time;
  };

  std::string page() const {
    const std::scoped_lock lock(mutex_);
    std::string text;
    const auto declare = [&](const char* name, const char* help) {
      text += fmt::format("# HELP trainhost_{0} {1}\n# TYPE trainhost_{0} gauge\n", name, help);
    };
    const auto add = [&](const char* name, const char* help, double value) {
      declare(name, help);
      text += fmt::format("trainhost_{}{{{}}} {}\n", name, run_, number(value));
    };
    add("last_step", "The step at which the run ends.", static_cast<double>(last_step_));
    if (!latest_) return text;
    add("step", "The newest step that was logged.", static_cast<double>(latest_->step));
    add("time_seconds", "Time spent training, over all restarts.", latest_->time);
    add("logged_timestamp_seconds", "When that step was logged.", latest_->unix_time);
    declare("metric", "The newest value of each name in metrics.jsonl.");
    for (const auto& [name, value] : values_) {
      text +=
          fmt::format("trainhost_metric{{{},{}}} {}\n", run_, label("name", name), number(value));
    }
    return text;
  }

  th::Host host_;
  std::string address_;
  std::string run_;
  int64_t last_step_ = 0;

  mutable std::mutex mutex_;
  std::optional<Timestamp> latest_;
  std::map<std::string, double> values_;
  // Declared last, so that its threads end before the members that they read are destroyed.
  std::optional<HttpServer> server_;
};

}  // namespace

TH_EXPORT(th::logger<Prometheus>({
    .name = "prometheus",
    .summary = "Serves the newest metrics at /metrics",
    .options =
        {
            th::option("address", TH_OPTION_STRING, "'127.0.0.1'",
                       "Where to listen; 0.0.0.0 opens the page to the network", nullptr,
                       TH_OPTION_MUTABLE),
            th::option("port", TH_OPTION_INT, "9464", "0 takes any that is free, and prints it",
                       "[0, 65535]", TH_OPTION_MUTABLE),
        },
}))
