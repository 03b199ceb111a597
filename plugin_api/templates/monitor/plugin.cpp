// A monitor measures the machine while a run trains. This one reads the free space of a disk.
#include <filesystem>
#include <trainhost/monitor.hpp>

namespace {

class Monitor {
 public:
  explicit Monitor(const th::Host& host) : folder_(host.get<std::string>("folder")) {
    if (!std::filesystem::is_directory(folder_)) throw th::OptionError("folder", "is no folder");
  }

  // It is called on a thread of its own, so it may take its time.
  void sample(const th::Readings& readings) const {
    readings.add("free_gb", static_cast<double>(std::filesystem::space(folder_).available) / 1e9);
  }

 private:
  std::string folder_;
};

}  // namespace

TH_EXPORT(th::monitor<Monitor>({
    .name = "@NAME@",
    .summary = "The free space of a disk",
    .options = {th::option("folder", TH_OPTION_PATH, "'.'", "Any folder on the disk")},
}))
