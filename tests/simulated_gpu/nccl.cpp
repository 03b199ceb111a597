#include "tests/simulated_gpu/nccl.hpp"

#include <optional>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <utility>
#include <vector>

#include "tests/simulated_gpu/graph.hpp"
#include "tests/simulated_gpu/memory.hpp"
#include "tests/simulated_gpu/trace.hpp"

namespace simulated_gpu {
namespace {

using WorkPointer = c10::intrusive_ptr<c10d::Work>;
using Tensors = std::vector<at::Tensor>;

// The transfers between `startCoalescing` and `endCoalescing`.
class CoalescedWork final : public c10d::Work {
 public:
  void add(WorkPointer part) { parts_.push_back(std::move(part)); }

  bool wait(std::chrono::milliseconds timeout) override {
    for (const WorkPointer& part : std::exchange(parts_, {})) part->wait(timeout);
    return true;
  }

 private:
  std::vector<WorkPointer> parts_;
};

// The trace shows what is launched between a collective's start and its join: that overlaps it.
class TracedWork final : public c10d::Work {
 public:
  TracedWork(std::string_view kind, WorkPointer work) : work_(std::move(work)) {
    static int64_t count = 0;
    name_ = c10::str(kind, ' ', ++count);
    trace("start", name_);
  }

  bool wait(std::chrono::milliseconds timeout) override {
    trace("join", name_);
    return work_->wait(timeout);
  }

 private:
  WorkPointer work_;
  std::string name_;
};

class Nccl final : public c10d::Backend {
 public:
  explicit Nccl(c10::intrusive_ptr<c10d::Backend> gloo)
      : Backend(gloo->getRank(), gloo->getSize()), gloo_(std::move(gloo)) {}

  // NOLINTNEXTLINE(readability-const-return-type): the base class declares it so.
  const std::string getBackendName() const override { return "simulated NCCL"; }

  WorkPointer allreduce(Tensors& tensors, const c10d::AllreduceOptions& options) override {
    Tensors aliases = on_cpu(tensors);
    return started("all_reduce", gloo_->allreduce(aliases, options));
  }
  WorkPointer broadcast(Tensors& tensors, const c10d::BroadcastOptions& options) override {
    Tensors aliases = on_cpu(tensors);
    return started("broadcast", gloo_->broadcast(aliases, options));
  }
  WorkPointer _allgather_base(at::Tensor& whole, at::Tensor& part,
                              const c10d::AllgatherOptions& options) override {
    check_parts(whole, part);
    Tensors aliases = on_cpu({whole, part});
    return started("all_gather", gloo_->_allgather_base(aliases[0], aliases[1], options));
  }
  WorkPointer _reduce_scatter_base(at::Tensor& part, at::Tensor& whole,
                                   const c10d::ReduceScatterOptions& options) override {
    check_parts(whole, part);
    Tensors aliases = on_cpu({part, whole});
    return started("reduce_scatter", gloo_->_reduce_scatter_base(aliases[0], aliases[1], options));
  }
  // NCCL ignores tags.
  WorkPointer send(Tensors& tensors, int to, int /*tag*/) override {
    Tensors aliases = on_cpu(tensors);
    return started("send", gloo_->send(aliases, to, 0));
  }
  WorkPointer recv(Tensors& tensors, int from, int /*tag*/) override {
    Tensors aliases = on_cpu(tensors);
    return started("receive", gloo_->recv(aliases, from, 0));
  }

  void startCoalescing() override { coalesced_ = c10::make_intrusive<CoalescedWork>(); }
  WorkPointer endCoalescing() override { return std::exchange(coalesced_, {}); }

 private:
  Tensors on_cpu(const Tensors& tensors) {
    Tensors aliases;
    for (const at::Tensor& tensor : tensors) {
      TORCH_CHECK(tensor.is_cuda(), "simulated GPU: NCCL was given a tensor on the CPU");
      TORCH_CHECK(tensor.is_contiguous(), "simulated GPU: NCCL needs contiguous tensors");
      TORCH_CHECK(device_.value_or(tensor.device()) == tensor.device(),
                  "simulated GPU: a rank gave NCCL tensors on two devices");
      TORCH_CHECK(Graph::capturing(tensor.device()) == nullptr,
                  "simulated GPU: communication inside a graph is not simulated");
      device_ = tensor.device();
      aliases.push_back(tensor_on(backing_of(tensor.storage()), tensor));
    }
    return aliases;
  }

  void check_parts(const at::Tensor& whole, const at::Tensor& part) const {
    TORCH_CHECK(whole.dtype() == part.dtype() && whole.numel() == part.numel() * getSize(),
                "simulated GPU: NCCL needs one part for each rank, in the dtype of the whole");
  }

  // As in NCCL, a coalesced transfer has no Work of its own.
  WorkPointer started(std::string_view kind, WorkPointer work) {
    if (!coalesced_) return c10::make_intrusive<TracedWork>(kind, std::move(work));
    coalesced_->add(std::move(work));
    return {};
  }

  c10::intrusive_ptr<c10d::Backend> gloo_;
  c10::intrusive_ptr<CoalescedWork> coalesced_;
  std::optional<c10::Device> device_;
};

}  // namespace

c10::intrusive_ptr<c10d::Backend> make_nccl(const c10::intrusive_ptr<c10d::Store>& store, int rank,
                                            int size, std::chrono::milliseconds timeout) {
  using Gloo = c10d::ProcessGroupGloo;
  static const auto loopback = Gloo::createDeviceForHostname("127.0.0.1");
  const auto options = Gloo::Options::create(timeout);
  options->devices = {loopback};
  return c10::make_intrusive<Nccl>(c10::make_intrusive<Gloo>(store, rank, size, options));
}

}  // namespace simulated_gpu
