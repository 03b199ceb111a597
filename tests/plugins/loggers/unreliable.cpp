// A logger that logs its calls, and fails or blocks when told.
#include <filesystem>
#include <fstream>
#include <thread>
#include <trainhost/logger.hpp>

namespace {

class Unreliable {
 public:
  explicit Unreliable(const th::Host& host) : host_(host) {}

  void start(const th_run& run) { enter("start", run.id); }
  void report(const th_report& report) {
    enter("report", std::to_string(report.step));
    ++reports_;
  }
  void flush() { enter("flush", std::to_string(reports_)); }
  void finish(th_outcome outcome) { enter("finish", std::to_string(outcome)); }

  std::string save() const { return std::to_string(reports_); }
  void load(std::string_view state) { reports_ = std::stoi(std::string(state)); }

 private:
  void enter(const std::string& call, const std::string& detail) const {
    if (host_.find<std::string>("fail_in") == call) throw std::runtime_error("as scripted");
    while (host_.find<std::string>("block_in") == call && !std::filesystem::exists("unblock")) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    std::ofstream("diary.txt", std::ios::app) << call << ' ' << detail << '\n';
  }

  th::Host host_;
  int reports_ = 0;
};

}  // namespace

TH_EXPORT(th::logger<Unreliable>({
    .name = "unreliable",
    .summary = "Misbehaves on request",
    .options = {th::option("fail_in", TH_OPTION_STRING, nullptr, "The call that fails"),
                th::option("block_in", TH_OPTION_STRING, nullptr,
                           "The call that blocks until the file `unblock` exists")},
}))
