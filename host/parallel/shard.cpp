#include "host/parallel/shard.hpp"

#include <trainhost/parallel.h>

#include <bit>

namespace trainhost {
namespace {

Range part_of(int64_t section, const ShardSpec& spec) {
  return {th_part_start(section, spec.part, spec.parts),
          th_part_start(section, spec.part + 1, spec.parts)};
}

bool fits_bf16(std::span<const float> values) {
  return std::ranges::all_of(
      values, [](float value) { return std::bit_cast<uint32_t>(value) << 16U == 0; });
}

}  // namespace

int64_t element_count(const th::Shape& shape) {
  return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies{});
}

th::Shape ShardSpec::part_shape() const {
  if (parts == 1) return shape;
  th::Shape own = shape;
  own[axis] = 0;
  for (const int64_t section : sections) own[axis] += part_of(section, *this).size();
  return own;
}

void ShardSpec::for_each_run(const std::function<void(int64_t, Range)>& visit) const {
  if (range.size() == 0) return;
  if (parts == 1) {
    visit(range.begin, {0, range.size()});
    return;
  }
  const int64_t stride = element_count({shape.begin() + static_cast<int>(axis) + 1, shape.end()});
  // Both walk over all sections, in the whole tensor and in this rank's part.
  int64_t in_whole = 0;
  int64_t in_part = 0;
  while (in_part < range.end) {
    for (const int64_t section : sections) {
      const Range own = part_of(section, *this);
      const Range run = Range{in_part, in_part + own.size() * stride}.within(range);
      if (run.size() > 0) {
        visit(in_whole + own.begin * stride + run.begin - in_part, run.within(range, range.begin));
      }
      in_whole += section * stride;
      in_part += own.size() * stride;
    }
  }
}

th::Tensor Shard::floats() const {
  return on_cpu(values).call("to.dtype", th::Dtype{TH_F32}).call("contiguous");
}

void Shard::edit(const std::function<void(int64_t, std::span<float>)>& write) const {
  if (!values) return;
  const th::Tensor staged = floats();
  const std::span<float> elements = staged.elements<float>();
  spec.for_each_run(
      [&](int64_t start, Range run) { write(start, elements.subspan(run.begin, run.size())); });
  if (is_compact) {
    replace_values(values,
                   fits_bf16(elements) ? staged.call("to.dtype", th::Dtype{TH_BF16}) : staged);
  } else if (staged.get() != values.get()) {
    values.call("copy_", staged);
  }
}

}  // namespace trainhost
