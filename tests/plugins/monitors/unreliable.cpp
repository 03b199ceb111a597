// A monitor that counts its samples, and fails or hangs when told.
#include <thread>
#include <trainhost/monitor.hpp>

namespace {

class Unreliable {
 public:
  explicit Unreliable(const th::Host& host) : fault_(host.get<std::string>("fault")) {}

  void sample(const th::Readings& readings) {
    readings.add("samples", ++samples_);
    if (fault_ == "fail") throw std::runtime_error("as scripted");
    if (fault_ == "hang_at_once" || (fault_ == "hang" && samples_ > 1)) {
      std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }

 private:
  std::string fault_;
  int samples_ = 0;
};

}  // namespace

TH_EXPORT(th::monitor<Unreliable>({
    .name = "unreliable",
    .summary = "Misbehaves on request",
    .options = {th::option("fault", TH_OPTION_STRING, nullptr, "What it does",
                           "fail|hang|hang_at_once")},
}))
