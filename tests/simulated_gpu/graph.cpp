#include "tests/simulated_gpu/graph.hpp"

#include <c10/core/StreamGuard.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <atomic>

#include "tests/simulated_gpu/memory.hpp"
#include "tests/simulated_gpu/trace.hpp"

namespace simulated_gpu {
namespace {

constexpr c10::StreamId kCaptureStream = 1;

std::atomic<Graph*> graph_in_capture = nullptr;

const char* bytes_of(const c10::Storage& backing) {
  return static_cast<const char*>(backing.data());
}

void overwrite(const c10::Storage& backing, const char* bytes, size_t count) {
  TORCH_INTERNAL_ASSERT(count <= backing.nbytes());
  std::copy_n(bytes, count, static_cast<char*>(backing.mutable_data()));
}

}  // namespace

Graph* Graph::capturing(const c10::Stream& stream) {
  return stream.id() == kCaptureStream ? graph_in_capture.load() : nullptr;
}

Graph* Graph::capturing(c10::Device device) {
  return capturing(c10::impl::getDeviceGuardImpl(c10::kCUDA)->getStream(device));
}

void Graph::capture(c10::Device device, const std::function<void()>& work) {
  Graph* none = nullptr;
  TORCH_CHECK(graph_in_capture.compare_exchange_strong(none, this),
              "simulated GPU: another graph is being captured");
  const auto end_capture = c10::make_scope_exit([this] {
    graph_in_capture = nullptr;
    undo_kernels();
  });
  const c10::StreamGuard on_stream(c10::Stream(c10::Stream::UNSAFE, device, kCaptureStream));
  work();
}

void Graph::replay() const {
  trace("replay", "graph");
  for (const auto& [lifetime, user] : borrowed_) {
    TORCH_CHECK(!lifetime.expired(), "simulated GPU: a graph's ", user,
                " uses memory that was freed after the capture");
  }
  for (const Node& node : nodes_) {
    Stack stack = node.arguments;
    node.kernel(node.op, stack);
    // The CPU's kernel has allocated new results, but later nodes read those of the capture.
    const std::vector<at::Tensor> results = tensors_in(stack);
    for (size_t i = 0; i < results.size(); ++i) {
      const c10::Storage& fresh = results[i].storage();
      const c10::Storage& captured = node.results.at(i).storage();
      if (!fresh.is_alias_of(captured)) overwrite(captured, bytes_of(fresh), fresh.nbytes());
    }
  }
}

void Graph::bind_arguments(const c10::OperatorHandle& op, Stack& arguments) {
  for (c10::IValue& value : arguments) {
    replace_tensors(value, [&](const at::Tensor& tensor) {
      if (tensor.is_cuda()) {
        const auto lifetime = lifetime_of(tensor.storage());
        if (lifetime && !owns(backing_of(tensor.storage()))) {
          borrowed_.push_back({*lifetime, name_of(op)});
        }
        return tensor;
      }
      // Each replay copies pinned memory anew, but a CPU scalar keeps the value that it has now. A
      // wrapped number cannot change, and its clone would be promoted differently.
      const bool can_change = !tensor.unsafeGetTensorImpl()->is_wrapped_number();
      return name_of(op) != "copy_" && can_change ? tensor.clone() : tensor;
    });
  }
}

void Graph::add(const c10::OperatorHandle& op, Kernel kernel, Stack& stack) {
  for (size_t i = 0; i < stack.size(); ++i) {
    if (!is_written(op.schema().arguments()[i])) continue;
    for (const at::Tensor& tensor : tensors_in(stack[i])) take_snapshot(tensor.storage());
  }
  Node node{op, kernel, stack};
  kernel(op, stack);
  node.results = tensors_in(stack);

  const std::vector<at::Tensor> operands = tensors_in(node.arguments);
  for (const at::Tensor& result : node.results) {
    const auto is_base = [&](const at::Tensor& operand) { return operand.is_alias_of(result); };
    if (std::ranges::none_of(operands, is_base)) {
      pool_.emplace(result.storage().unsafeGetStorageImpl(), result.storage());
    }
  }
  nodes_.push_back(std::move(node));
}

bool Graph::owns(const c10::Storage& backing) const {
  return pool_.contains(backing.unsafeGetStorageImpl());
}

void Graph::take_snapshot(const c10::Storage& backing) {
  if (owns(backing) || snapshots_.contains(backing.unsafeGetStorageImpl())) return;
  const char* bytes = bytes_of(backing);
  snapshots_[backing.unsafeGetStorageImpl()] = {backing, {bytes, bytes + backing.nbytes()}};
}

void Graph::undo_kernels() {
  for (const auto& [key, snapshot] : snapshots_) {
    overwrite(snapshot.storage, snapshot.bytes.data(), snapshot.bytes.size());
  }
  snapshots_.clear();
  for (const auto& [key, backing] : pool_) poison(backing);
}

}  // namespace simulated_gpu
