// CUDA graphs. A replay runs the captured kernels on the same memory and with the same numbers as
// arguments. It runs none of the code that launched them.
#pragma once

#include <c10/core/Stream.h>

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "tests/simulated_gpu/stack.hpp"

namespace simulated_gpu {

class Graph {
 public:
  // The graph that is being captured from a stream, or from this thread's stream on a device.
  // Null if there is none.
  static Graph* capturing(const c10::Stream& stream);
  static Graph* capturing(c10::Device device);

  // Runs `work` on a stream of its own, which autograd passes on to its threads. Other threads may
  // use the device meanwhile. As with CUDA, the kernels that `work` launches have no effect yet.
  void capture(c10::Device device, const std::function<void()>& work);
  // Throws if the graph uses memory that has been freed.
  void replay() const;

  // A captured launch calls these two: the first with its own arguments, and the second, in place
  // of the kernel, with their aliases on the CPU.
  void bind_arguments(const c10::OperatorHandle& op, Stack& arguments);
  void add(const c10::OperatorHandle& op, Kernel kernel, Stack& stack);

 private:
  struct Node {
    c10::OperatorHandle op;
    Kernel kernel;
    Stack arguments;
    std::vector<at::Tensor> results;
  };
  // Memory from before the capture, and the operator that uses it.
  struct Borrowed {
    std::weak_ptr<const void> lifetime;
    std::string_view user;
  };
  struct Snapshot {
    c10::Storage storage;
    std::vector<char> bytes;
  };

  bool owns(const c10::Storage& backing) const;
  void take_snapshot(const c10::Storage& backing);
  void undo_kernels();

  std::vector<Node> nodes_;
  // The graph's private pool: the backing of all that was allocated during the capture.
  std::map<const c10::StorageImpl*, c10::Storage> pool_;
  std::vector<Borrowed> borrowed_;
  // The kernels do run during the capture, to give their results' shapes. These hold what they
  // overwrote.
  std::map<const c10::StorageImpl*, Snapshot> snapshots_;
};

}  // namespace simulated_gpu
