// Measures NVIDIA GPUs through NVML, the library that comes with their driver. It is loaded at run
// time, so building this plugin needs no NVIDIA software.
#include <dlfcn.h>

#include <memory>
#include <trainhost/monitor.hpp>

namespace {

constexpr const char* kLibrary = "libnvidia-ml.so.1";

// The part of NVML's ABI that is used here.
using Device = struct OpaqueDevice*;
struct Utilization {
  unsigned compute_percent, memory_percent;
};
struct Memory {
  unsigned long long total, free, used;
};
constexpr int kSuccess = 0;
constexpr int kNotSupported = 3;
constexpr int kNoPermission = 4;
constexpr int kCoreSensor = 0;
constexpr int kMultiprocessorClock = 1;

class Driver {
 public:
  Driver() : library_(dlopen(kLibrary, RTLD_NOW | RTLD_LOCAL)) {
    if (library_ == nullptr) throw std::runtime_error(dlerror());
    call("nvmlInit_v2");
  }
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  ~Driver() {
    if (void* shut_down = dlsym(library_, "nvmlShutdown")) reinterpret_cast<int (*)()>(shut_down)();
  }

  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    check(name, find<int(Arguments...)>(name)(arguments...));
  }

  // Returns false if the GPU does not support the query or this process may not make it, as with
  // MIG or in a container.
  template <class... Arguments>
  bool query(const char* name, Arguments... arguments) const {
    const int result = find<int(Arguments...)>(name)(arguments...);
    if (result == kNotSupported || result == kNoPermission) return false;
    check(name, result);
    return true;
  }

 private:
  void check(const char* name, int result) const {
    if (result == kSuccess) return;
    throw std::runtime_error(std::string(name) + ": " +
                             find<const char*(int)>("nvmlErrorString")(result));
  }

  template <class Function>
  Function* find(const char* name) const {
    void* symbol = dlsym(library_, name);
    if (symbol == nullptr) throw std::runtime_error(std::string(kLibrary) + " lacks " + name);
    return reinterpret_cast<Function*>(symbol);
  }

  void* library_;
};

class Nvml {
 public:
  explicit Nvml(const th::Host& host) {
    unsigned count = 0;
    try {
      driver_ = std::make_unique<Driver>();
      driver_->call("nvmlDeviceGetCount_v2", &count);
    } catch (const std::runtime_error& error) {
      throw th::InputError(std::string("it needs NVIDIA's driver (") + error.what() +
                           "). Install that, or set monitor." + std::string(host.name()) +
                           ".enabled = false.");
    }
    if (count == 0) throw th::InputError("NVIDIA's driver finds no GPU");
    const auto chosen = host.find<std::vector<unsigned>>("devices");
    for (const unsigned index : chosen.value_or(std::vector<unsigned>())) {
      if (index < count) continue;
      throw th::OptionError("devices", "names GPU " + std::to_string(index) + ", but there are " +
                                           std::to_string(count) + ", counted from 0");
    }
    for (unsigned index = 0; index < count; ++index) {
      if (!chosen || std::ranges::count(*chosen, index) > 0) gpus_.push_back({index});
    }
  }

  // The run counts as idle if any of its GPUs is, since a hung rank's GPU is idle while the others
  // spin in a collective. A GPU that has never been busy is taken to be unused by this run.
  void sample(const th::Readings& readings) {
    std::optional<bool> is_idle;
    for (Gpu& gpu : gpus_) {
      const std::optional<bool> is_working = measure(gpu.index, readings);
      gpu.has_worked |= is_working == true;
      if (gpu.has_worked) is_idle = is_idle == true || is_working == false;
    }
    if (is_idle) readings.set_idle(*is_idle);
  }

 private:
  struct Gpu {
    unsigned index;
    bool has_worked = false;
  };

  // Adds a GPU's readings, and returns whether it is busy, or nothing if that is unknown.
  std::optional<bool> measure(unsigned index, const th::Readings& readings) const {
    const auto add = [&](const char* name, double value) {
      readings.add("gpu" + std::to_string(index) + "/" + name, value);
    };
    Device device = nullptr;
    if (!driver_->query("nvmlDeviceGetHandleByIndex_v2", index, &device)) return std::nullopt;
    if (Memory memory{}; driver_->query("nvmlDeviceGetMemoryInfo", device, &memory)) {
      add("memory_used_bytes", static_cast<double>(memory.used));
      add("memory_total_bytes", static_cast<double>(memory.total));
    }
    unsigned value = 0;
    if (driver_->query("nvmlDeviceGetTemperature", device, kCoreSensor, &value))
      add("celsius", value);
    if (driver_->query("nvmlDeviceGetPowerUsage", device, &value)) add("watts", value / 1000.0);
    if (driver_->query("nvmlDeviceGetClockInfo", device, kMultiprocessorClock, &value)) {
      add("clock_mhz", value);
    }
    Utilization use{};
    if (!driver_->query("nvmlDeviceGetUtilizationRates", device, &use)) return std::nullopt;
    add("utilization", use.compute_percent / 100.0);
    add("memory_utilization", use.memory_percent / 100.0);
    return use.compute_percent > 0 || use.memory_percent > 0;
  }

  std::unique_ptr<Driver> driver_;
  std::vector<Gpu> gpus_;
};

}  // namespace

TH_EXPORT(th::monitor<Nvml>({
    .name = "nvml",
    .summary = "Measures NVIDIA GPUs: utilisation, memory, temperature, power and clock",
    .options = {th::option("devices", TH_OPTION_INT, nullptr,
                           "GPUs as nvidia-smi numbers them; by default all", "[0, 4096]",
                           TH_OPTION_LIST | TH_OPTION_MUTABLE)},
}))
