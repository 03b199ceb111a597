// A logger shows or stores what a run reports. This one writes a metric's lowest value into the run
// folder. <trainhost/logger.hpp> lists the other methods that a logger may have.
#include <cmath>
#include <fstream>
#include <sstream>
#include <trainhost/logger.hpp>

namespace {

class Logger {
 public:
  explicit Logger(const th::Host& host) : metric_(host.get<std::string>("metric")) {}

  // The constructor must write no file: it is also called just to check a config.
  void start(const th_run& run) { path_ = std::string(run.folder) + "/lowest.txt"; }

  void report(const th_report& report) {
    for (const th_number& number : th::numbers(report)) {
      if (number.name == metric_ && number.value < lowest_) lowest_ = number.value;
    }
  }

  void finish(th_outcome /*outcome*/) const {
    std::ofstream file(path_);
    file << metric_ << ' ' << lowest_ << '\n' << std::flush;
    if (!file) throw std::runtime_error("cannot write " + path_);
  }

  // The state goes into every checkpoint, and comes back when the run resumes.
  std::string save() const {
    std::ostringstream text;
    text << std::hexfloat << lowest_;
    return text.str();
  }
  void load(std::string_view state) { lowest_ = std::stod(std::string(state)); }

 private:
  std::string metric_;
  std::string path_;
  double lowest_ = INFINITY;
};

}  // namespace

TH_EXPORT(th::logger<Logger>({
    .name = "@NAME@",
    .summary = "Writes a metric's lowest value to lowest.txt",
    .options = {th::option("metric", TH_OPTION_STRING, "'train/loss'", "The metric's full name")},
}))
