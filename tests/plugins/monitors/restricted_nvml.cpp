// Stands in for NVIDIA's library in a container that may not open GPU 0, nor read GPU 1's memory.
namespace {

constexpr int kSuccess = 0;
constexpr int kNotSupported = 3;
constexpr int kNoPermission = 4;

int give(unsigned* place, unsigned value) {
  *place = value;
  return kSuccess;
}

}  // namespace

extern "C" {

int nvmlInit_v2() { return kSuccess; }
int nvmlDeviceGetCount_v2(unsigned* count) { return give(count, 2); }
int nvmlDeviceGetMemoryInfo(void* /*device*/, void* /*memory*/) { return kNoPermission; }
int nvmlDeviceGetTemperature(void* /*device*/, int /*sensor*/, unsigned* value) {
  return give(value, 61);
}
int nvmlDeviceGetPowerUsage(void* /*device*/, unsigned* value) { return give(value, 250500); }
int nvmlDeviceGetClockInfo(void* /*device*/, int /*clock*/, void* /*value*/) {
  return kNotSupported;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void* /*device*/) {
  return index == 0 ? kNoPermission : kSuccess;
}

int nvmlDeviceGetUtilizationRates(void* /*device*/, unsigned* percents) {
  percents[0] = 90;
  percents[1] = 40;
  return kSuccess;
}
}
