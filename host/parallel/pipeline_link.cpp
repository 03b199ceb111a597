#include "host/parallel/pipeline_link.hpp"

#include <cmath>

#include "host/support/error.hpp"

namespace trainhost {
namespace {

constexpr int64_t kHeaderBytes = 1024;

th::Tensor new_header() { return uninitialized({kHeaderBytes}, TH_U8, Place::kCpu).call("zero_"); }

}  // namespace

// Each direction has its own groups: NCCL runs a group's transfers in order, and stages that send
// to each other at once would wait for ever.
PipelineLink::PipelineLink(const Mesh& mesh, Direction direction)
    : direction_(direction),
      shapes_(mesh.along_pipeline(Place::kCpu, "shapes")),
      values_(mesh.along_pipeline(Place::kDevice, direction == kForward ? "forward" : "backward")) {
}

Work PipelineLink::send(const Activations& tensors) const {
  const int to = values_.rank() + direction_;
  Json described = Json::array();
  for (const th::Tensor& tensor : tensors) {
    described.push_back(tensor ? Json{tensor.dtype(), tensor.shape()} : Json());
  }
  const std::vector<uint8_t> bytes = Json::to_cbor(described);
  if (bytes.size() > kHeaderBytes) fail("a block's outputs have too many axes to be sent");
  const th::Tensor header = new_header();
  std::ranges::copy(bytes, header.elements<uint8_t>().begin());
  Work work = shapes_.channel().send(header, to);
  for (const th::Tensor& tensor : tensors) {
    if (tensor) work += values_.channel().send(tensor.call("detach").call("contiguous"), to);
  }
  return work;
}

Activations PipelineLink::receive() const {
  const int from = values_.rank() - direction_;
  const th::Tensor header = new_header();
  shapes_.channel().receive(header, from).wait();
  Activations tensors;
  for (const Json& described : Json::from_cbor(header.elements<uint8_t>(), false)) {
    tensors.push_back(described.is_null() ? th::Tensor()
                                          : uninitialized(described[1], described[0]));
    if (tensors.back()) values_.channel().receive(tensors.back(), from).wait();
  }
  return tensors;
}

std::vector<int32_t> divide_into_stages(const std::vector<double>& costs, int stages) {
  // For each number of blocks, their best division so far: that with the least sum of squares.
  struct Division {
    double squares = INFINITY;
    std::vector<int32_t> bounds{0};
  };
  const auto blocks = static_cast<int32_t>(costs.size());
  std::vector<Division> best(blocks + 1);
  best[0].squares = 0;
  for (int stage = 0; stage < stages; ++stage) {
    std::vector<Division> longer(blocks + 1);
    for (int32_t end = 1; end <= blocks; ++end) {
      double cost = 0;
      for (int32_t begin = end - 1; begin >= 0; --begin) {
        cost += costs[begin];
        const double squares = best[begin].squares + cost * cost;
        if (squares < longer[end].squares) longer[end] = {squares, best[begin].bounds};
      }
      longer[end].bounds.push_back(end);
    }
    best = std::move(longer);
  }
  return best[blocks].bounds;
}

}  // namespace trainhost
