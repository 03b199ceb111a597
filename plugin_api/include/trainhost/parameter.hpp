// Declaring parameters; th_parameter explains the fields.
#pragma once

#include <trainhost/parameter.h>

#include <string>
#include <trainhost/tensor.hpp>

namespace th {

struct Init {
  th_distribution distribution = TH_INIT_CONSTANT;
  double scale = 0;
};

struct Parameter {
  std::string name;
  Shape shape;
  th_role role = TH_ROLE_WEIGHT;
  Init init{};
  th_rows rows = TH_ROWS_PLAIN;
  int32_t block = 0;
  std::string tied_to{};
  std::string inherits{};
  size_t split_axis = 0;
  Shape sections{};
  bool is_frozen = false;

  // It borrows this parameter's strings.
  th_parameter to_abi() const {
    if (shape.size() > TH_MAX_RANK) throw std::logic_error(name + " has too many axes");
    if (sections.size() > TH_MAX_SECTIONS) throw std::logic_error(name + " has too many sections");
    auto made = sized<th_parameter>();
    made.name = name.c_str();
    made.role = role;
    made.rank = shape.size();
    std::ranges::copy(shape, std::begin(made.shape));
    made.init = init.distribution;
    made.init_scale = init.scale;
    made.rows = rows;
    made.block = block;
    made.tied_to = tied_to.empty() ? nullptr : tied_to.c_str();
    made.inherits = inherits.empty() ? nullptr : inherits.c_str();
    made.split_axis = split_axis;
    std::ranges::copy(sections, std::begin(made.sections));
    made.is_frozen = is_frozen ? 1 : 0;
    return made;
  }
};

inline void add_parameter(const th_parameter_sink& sink, const Parameter& parameter) {
  const th_parameter declared = parameter.to_abi();
  check(sink.add(sink.context, &declared));
}

inline std::vector<Tensor> share_all(th_tensor* const* handles, size_t count) {
  std::vector<Tensor> shared(count);
  std::transform(handles, handles + count, shared.begin(), Tensor::share);
  return shared;
}

}  // namespace th
