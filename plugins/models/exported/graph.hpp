// An exported module as a list of calls, whose values are numbered.
#pragma once

#include "models/exported/archive.hpp"
#include "models/exported/operators.hpp"

namespace exported {

using ValueId = size_t;

struct Value {
  // The first value that it may share memory with, or itself.
  ValueId base;
  // Whether it is a tensor of [batch, time, ...] whose other sizes are fixed.
  bool is_per_token = false;
  // For a tensor that grows with the batch and the time: the product of its fixed sizes.
  int64_t width = 0;
};

// A constant, a value, or a list of arguments.
struct Argument {
  c10::IValue constant{};
  std::optional<ValueId> value{};
  std::optional<std::vector<Argument>> items{};
};

struct Node {
  std::string target;
  // It has one of these two. An operator's arguments are all of those in its schema.
  std::optional<c10::OperatorHandle> op{};
  Arithmetic arithmetic{};
  std::vector<Argument> arguments{};

  std::vector<ValueId> inputs{};
  // The inputs that it changes in place.
  std::vector<ValueId> written{};
  // One for each result, with lists flattened.
  std::vector<ValueId> outputs{};
  // The numbered module that it is in, such as "layers.3", if any.
  std::string layer{};
  // Within torch.no_grad(), and within torch.autocast(enabled=False).
  bool lacks_gradient = false;
  bool lacks_autocast = false;
};

// A parameter, a buffer or a constant.
struct State {
  ValueId value;
  StoredTensor stored;
  bool is_parameter;
  // Its keys in the module's state_dict. A tied weight has several, and a constant none.
  std::vector<std::string> names{};
};

// The bounds that the export has put on an axis of the input.
struct Axis {
  int64_t least;
  std::optional<int64_t> most;
};

struct Graph {
  // Refuses what cannot be trained, by name.
  explicit Graph(const Archive& archive);

  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<State> state;
  ValueId input = 0;
  ValueId output = 0;
  Axis batch{}, time{};
};

}  // namespace exported
