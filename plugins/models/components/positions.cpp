#include "models/components/positions.hpp"

#include <ATen/ops/arange.h>

#include <bit>
#include <cmath>

#include "models/operations/tensors.hpp"
#include "models/operations/views.hpp"

namespace models {
namespace {

struct PositionTable {
  enum class Layout { kSinesFirst, kCosinesFirst, kInterleaved };

  int64_t rows;
  // If it is odd, the last pair has only its first channel.
  int64_t channels;
  Layout layout;
  std::vector<double> frequencies;
  double magnitude = 1;

  at::Tensor compute() const {
    at::Tensor table = new_floats({rows, channels});
    const kernels::Matrix values = matrix_of(table);
    const int64_t pairs = std::ssize(frequencies);
    const bool interleaved = layout == Layout::kInterleaved;
    for (int64_t position = 0; position < rows; ++position) {
      for (int64_t pair = 0; pair < pairs; ++pair) {
        const double angle = static_cast<double>(position) * frequencies[pair];
        auto first = static_cast<float>(magnitude * std::sin(angle));
        auto second = static_cast<float>(magnitude * std::cos(angle));
        if (layout == Layout::kCosinesFirst) std::swap(first, second);
        values.row(position)[interleaved ? 2 * pair : pair] = first;
        const int64_t other = interleaved ? 2 * pair + 1 : pairs + pair;
        if (other < channels) values.row(position)[other] = second;
      }
    }
    return table;
  }
};

TensorSlot shared_table(const Scope& scope, const PositionTable& table) {
  std::string key = "positions " + std::to_string(table.rows) + " " +
                    std::to_string(table.channels) + " " +
                    std::to_string(static_cast<int>(table.layout));
  const auto add = [&](double number) {
    key += " " + std::to_string(std::bit_cast<uint64_t>(number));
  };
  add(table.magnitude);
  std::ranges::for_each(table.frequencies, add);
  return scope.constant(key, [table] { return table.compute(); });
}

// The near half of a direction's buckets have one distance each, and the rest grow geometrically.
// The arithmetic is in float32, as in T5, since its rounding decides where some buckets end.
at::Tensor buckets_of_distances(const PositionBiasSpec& spec) {
  const int64_t buckets = spec.bidirectional ? spec.buckets / 2 : spec.buckets;
  const int64_t near = buckets / 2;
  const at::Tensor offsets = at::arange(-spec.reach, spec.reach + 1, at::kLong);
  const at::Tensor distances = spec.bidirectional ? offsets.abs() : offsets.neg().clamp_min(0);
  const double range = std::log(static_cast<double>(spec.reach) / static_cast<double>(near));
  const at::Tensor steps =
      distances.clamp_min(near).to(at::kFloat).div(near).log().div(range).mul(buckets - near);
  const at::Tensor found =
      distances.clamp_max(near).add(steps.to(at::kLong)).clamp_max(buckets - 1);
  return spec.bidirectional ? found.add(offsets.gt(0), buckets) : found;
}

}  // namespace

TensorSlot sinusoidal_table(const Scope& scope, const EmbeddingSpec& spec) {
  using enum EmbeddingSpec::Positions;
  using enum PositionTable::Layout;
  const int64_t width = scope.model().width;
  // In fairseq, the last pair has exactly the frequency 1 / 10000.
  const double steps =
      static_cast<double>(width) / 2 - (spec.positions == kSinusoidalFairseq ? 1 : 0);
  return shared_table(
      scope, {.rows = spec.position_offset + scope.model().context,
              .channels = width,
              .layout = spec.positions == kSinusoidalInterleaved ? kInterleaved : kSinesFirst,
              .frequencies = geometric_frequencies(kernels::divide_up(width, 2), 10000, steps)});
}

TensorSlot rope_cache(const Scope& scope, const RotarySpec& spec) {
  return shared_table(scope,
                      {scope.model().context, 2 * std::ssize(spec.frequencies),
                       PositionTable::Layout::kCosinesFirst, spec.frequencies, spec.magnitude});
}

PositionBias::PositionBias(const Scope& scope, const PositionBiasSpec& spec, const Heads& heads)
    : local_heads_(scope.local_heads(heads)),
      table_(
          scope.declare(scope.describe_shared("weight", {spec.buckets, heads.count},
                                              TH_ROLE_EMBEDDING, scope.table_init(spec.buckets)))),
      buckets_(scope.constant("buckets " + std::to_string(spec.buckets) + " " +
                                  std::to_string(spec.reach) + (spec.bidirectional ? " both" : ""),
                              [spec] { return buckets_of_distances(spec); })) {}

at::Tensor PositionBias::forward() const {
  return upcast(table_->narrow(1, local_heads_.first, local_heads_.count))
      .t()
      .index_select(1, *buckets_)
      .contiguous();
}

}  // namespace models
