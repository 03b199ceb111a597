#include "host/model/parameters.hpp"

#include <fnmatch.h>

#include <numbers>
#include <trainhost/random.hpp>

#include "host/support/error.hpp"
#include "host/tensor/runtime.hpp"

namespace trainhost {
namespace {

// Each parameter starts on a cache line.
constexpr int64_t kAlignment = 64 / sizeof(float);

double draw(th::Init init, uint64_t key, uint64_t index) {
  if (init.distribution == TH_INIT_CONSTANT) return init.scale;
  const double unit = th_random_unit(key, 2 * index);
  if (init.distribution == TH_INIT_UNIFORM) return init.scale * (2 * unit - 1);
  const double angle = 2 * std::numbers::pi * th_random_unit(key, 2 * index + 1);
  return init.scale * std::sqrt(-2 * std::log(1 - unit)) * std::cos(angle);
}

}  // namespace

int64_t element_count(const th::Shape& shape) {
  return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies{});
}

bool Parameter::is_touched() const { return gradient && version_of(gradient) != cleared_version; }

void Parameters::Group::add(const th_parameter* declared) {
  const th_parameter given = th::current(*declared);
  if (given.name == nullptr) fail("a parameter lacks its name or its struct_size");
  const std::string name = prefix_ + given.name;
  const auto find = [&](const std::string& wanted) {
    return std::ranges::find(all_.all_, wanted,
                             [](const Parameter& each) -> auto& { return each.declared.name; });
  };
  if (given.rank > TH_MAX_RANK) fail("the parameter '{}' has too many axes", name);
  const th::Shape shape(std::begin(given.shape), std::begin(given.shape) + given.rank);
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent <= 0; })) {
    fail("the parameter '{}' has the shape {}", name, shape);
  }
  if (given.init < TH_INIT_CONSTANT || given.init > TH_INIT_UNIFORM) {
    fail("the parameter '{}' has an unknown initialiser", name);
  }
  if (find(name) != all_.all_.end()) fail("the parameter '{}' is declared twice", name);
  if (given.tied_to != nullptr) {
    const auto original = find(prefix_ + given.tied_to);
    if (original == all_.all_.end() || original->declared.shape != shape) {
      fail("'{}' is tied to '{}', which is no earlier parameter of its shape", name, given.tied_to);
    }
    members_.push_back(&*original);
    return;
  }
  all_.all_.push_back({.declared = {name,
                                    shape,
                                    given.role,
                                    {given.init, given.init_scale},
                                    given.rows,
                                    given.block,
                                    "",
                                    given.inherits == nullptr ? "" : given.inherits},
                       .is_trainable = given.role != TH_ROLE_BUFFER});
  members_.push_back(&all_.all_.back());
}

std::vector<th_tensor*> Parameters::Group::handles() const {
  std::vector<th_tensor*> handles;
  handles.reserve(members_.size());
  for (const Parameter* member : members_) handles.push_back(member->value.get());
  return handles;
}

int64_t Parameters::count(bool only_trainable) const {
  int64_t total = 0;
  for (const Parameter& each : all_) {
    if (only_trainable ? each.is_trainable : each.declared.role != TH_ROLE_BUFFER) {
      total += each.size();
    }
  }
  return total;
}

bool Parameters::freeze(const std::string& glob) {
  bool matched = false;
  for (Parameter& each : all_) {
    // "encoder" stands for all that is under it.
    if (fnmatch(glob.c_str(), each.declared.name.c_str(), 0) != 0 &&
        !each.declared.name.starts_with(glob + ".")) {
      continue;
    }
    each.is_trainable = false;
    matched = true;
  }
  return matched;
}

void Parameters::allocate() {
  // Trainable ones come first, so that their gradients lie at the same offsets in a shorter buffer.
  int64_t total = 0;
  for (const bool trainable : {true, false}) {
    for (Parameter& each : all_) {
      if (each.is_trainable != trainable) continue;
      each.offset = total;
      total += (each.size() + kAlignment - 1) / kAlignment * kAlignment;
    }
  }
  values_ = th::Tensor::zeros({total});
  for (Parameter& each : all_) each.value = carve(values_, each.offset, each.declared.shape);
}

void Parameters::allocate_gradients() {
  int64_t total = 0;
  for (const Parameter& each : all_) {
    if (each.is_trainable) total = std::max(total, each.offset + each.size());
  }
  gradients_ = th::Tensor::zeros({total});
  for (Parameter& each : all_) {
    if (!each.is_trainable) continue;
    each.gradient = carve(gradients_, each.offset, each.declared.shape);
    bind_gradient(each.value, each.gradient);
    each.cleared_version = version_of(each.gradient);
  }
}

void Parameters::initialize(uint64_t seed) const {
  for (const Parameter& each : all_) {
    const uint64_t key = th::subkey(th::subkey(seed, "init"), each.declared.name);
    const std::span<float> elements = each.value.elements<float>();
    parallel_for(each.size(), 4096, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        elements[i] = static_cast<float>(draw(each.declared.init, key, i));
      }
    });
  }
}

NamedTensors Parameters::named(const th::Tensor& flat) const {
  NamedTensors tensors;
  for (const Parameter& each : all_) {
    tensors.emplace_back(each.declared.name, carve(flat, each.offset, each.declared.shape));
  }
  return tensors;
}

double Parameters::gradient_norm() const { return std::sqrt(sum_of_squares(gradients_)); }

void Parameters::clear_gradients() {
  gradients_.call("zero_");
  for (Parameter& each : all_) {
    if (each.gradient) each.cleared_version = version_of(each.gradient);
  }
}

}  // namespace trainhost
