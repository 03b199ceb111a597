#include "tests/simulated_gpu/device.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "tests/simulated_gpu/graph.hpp"
#include "tests/simulated_gpu/memory.hpp"
#include "tests/simulated_gpu/trace.hpp"

namespace simulated_gpu {
namespace {

constexpr c10::DeviceIndex kMaxDevices = 8;

thread_local c10::DeviceIndex current_index = 0;
thread_local std::array<c10::StreamId, kMaxDevices> current_streams{};

c10::Device with_index(c10::Device device) {
  return device.has_index() ? device : current_device();
}

c10::StreamId& current_stream_id(c10::Device device) {
  return current_streams.at(static_cast<uint8_t>(with_index(device).index()));
}

struct Event {
  // The graph that was being captured when the event was recorded, if any.
  const Graph* graph;
};

class DeviceGuardImpl final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return c10::kCUDA; }
  c10::DeviceIndex deviceCount() const noexcept override { return device_count(); }

  c10::Device getDevice() const override { return current_device(); }
  void setDevice(c10::Device device) const override { set_current_device(device.index()); }
  void uncheckedSetDevice(c10::Device device) const noexcept override {
    current_index = device.index();
  }
  c10::Device exchangeDevice(c10::Device device) const override {
    const c10::Device previous = current_device();
    setDevice(device);
    return previous;
  }

  c10::Stream getStream(c10::Device device) const override {
    return c10::Stream(c10::Stream::UNSAFE, with_index(device), current_stream_id(device));
  }
  c10::Stream getDefaultStream(c10::Device device) const override {
    return c10::Stream(c10::Stream::DEFAULT, with_index(device));
  }
  c10::Stream exchangeStream(c10::Stream stream) const override {
    const c10::Stream previous = getStream(stream.device());
    current_stream_id(stream.device()) = stream.id();
    return previous;
  }

  void record(void** event, const c10::Stream& stream, c10::DeviceIndex index,
              c10::EventFlag /*flag*/) const override {
    destroyEvent(std::exchange(*event, new Event{Graph::capturing(stream)}), index);
  }
  void destroyEvent(void* event, c10::DeviceIndex /*index*/) const noexcept override {
    delete static_cast<Event*>(event);
  }
  void synchronizeEvent(void* /*event*/) const override { trace("wait", "event"); }
  // Autograd runs each node on the stream of its forward pass. So this refuses a captured backward
  // pass that reaches a node which was made before the capture.
  void block(void* event, const c10::Stream& stream) const override {
    TORCH_CHECK(event == nullptr || static_cast<Event*>(event)->graph == Graph::capturing(stream),
                "simulated GPU: a stream that is being captured and one that is not cannot wait "
                "for each other");
  }
};

class Hooks final : public at::CUDAHooksInterface {
 public:
  void init() const override {}
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return device_count() > 0; }
  bool hasCUDA() const override { return device_count() > 0; }
  bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
  c10::Allocator* getPinnedMemoryAllocator() const override { return &pinned_allocator(); }
  const at::Generator& getDefaultGenerator(c10::DeviceIndex /*index*/) const override {
    static const at::Generator generator = at::detail::createCPUGenerator();
    return generator;
  }
  bool isPinnedPtr(const void* data) const override { return is_pinned(data); }
};

}  // namespace

void register_device() {
  // LibTorch uses the guard until the process ends, so it is never destroyed.
  static const auto* const guard = new DeviceGuardImpl;
  const c10::impl::DeviceGuardImplRegistrar registrar(c10::kCUDA, guard);
  c10::SetAllocator(c10::kCUDA, &device_allocator());
  at::CUDAHooksRegistry()->Register(
      "CUDAHooks", [](at::CUDAHooksArgs /*none*/) { return std::make_unique<Hooks>(); });
}

c10::DeviceIndex device_count() {
  static const auto count = []() -> int64_t {
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    if (visible == nullptr) return kMaxDevices;
    const std::string_view list = visible;
    return list.empty() ? 0 : std::min<int64_t>(std::ranges::count(list, ',') + 1, kMaxDevices);
  }();
  return static_cast<c10::DeviceIndex>(count);
}

c10::Device current_device() { return {c10::kCUDA, current_index}; }

void set_current_device(c10::DeviceIndex index) {
  TORCH_CHECK(index >= 0 && index < device_count(), "simulated GPU: there is no device ", +index);
  current_index = index;
}

}  // namespace simulated_gpu
