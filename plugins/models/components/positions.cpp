#include "models/components/positions.hpp"

#include <bit>
#include <cmath>

#include "models/operations/views.hpp"

namespace models {
namespace {

enum class TableLayout { kSinesFirst, kCosinesFirst, kInterleaved };

at::Tensor position_table(int32_t positions, int64_t channels, double base, TableLayout layout) {
  const int64_t pairs = kernels::divide_up(channels, 2);
  const bool interleaved = layout == TableLayout::kInterleaved;
  at::Tensor table = new_floats({positions, channels});
  const kernels::Matrix values = matrix_of(table);
  for (int64_t channel = 0; channel < channels; ++channel) {
    const int64_t pair = interleaved ? channel / 2 : channel % pairs;
    const bool is_first = interleaved ? channel % 2 == 0 : channel < pairs;
    const bool is_cosine = is_first == (layout == TableLayout::kCosinesFirst);
    const double frequency =
        std::pow(base, static_cast<double>(-2 * pair) / static_cast<double>(channels));
    for (int32_t position = 0; position < positions; ++position) {
      const double angle = position * frequency;
      values.row(position)[channel] =
          static_cast<float>(is_cosine ? std::cos(angle) : std::sin(angle));
    }
  }
  return table;
}

TensorSlot shared_table(const Scope& scope, int64_t channels, double base, TableLayout layout) {
  const std::string key = "positions " + std::to_string(channels) + " " +
                          std::to_string(std::bit_cast<uint64_t>(base)) + " " +
                          std::to_string(static_cast<int>(layout));
  return scope.constant(key, [=, positions = scope.model().context] {
    return position_table(positions, channels, base, layout);
  });
}

}  // namespace

TensorSlot sinusoidal_table(const Scope& scope, bool interleaved) {
  return shared_table(scope, scope.model().width, 10000,
                      interleaved ? TableLayout::kInterleaved : TableLayout::kSinesFirst);
}

TensorSlot rope_cache(const Scope& scope, const RotarySpec& spec) {
  return shared_table(scope, 2 * spec.pairs, spec.base, TableLayout::kCosinesFirst);
}

}  // namespace models
