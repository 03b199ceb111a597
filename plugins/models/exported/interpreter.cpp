#include "models/exported/interpreter.hpp"

#include <ATen/ScalarOps.h>
#include <ATen/autocast_mode.h>
#include <ATen/core/grad_mode.h>

namespace exported {
namespace {

// Sets autocast on this thread while it lives.
class Autocast {
 public:
  Autocast(at::DeviceType device, std::optional<at::ScalarType> dtype) : device_(device) {
    at::autocast::set_autocast_enabled(device, dtype.has_value());
    if (dtype) at::autocast::set_autocast_dtype(device, *dtype);
  }
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast() {
    at::autocast::set_autocast_enabled(device_, false);
    at::autocast::clear_cache();
  }

 private:
  at::DeviceType device_;
};

class Interpreter {
 public:
  Interpreter(const Graph& graph, at::Device device, const RunMode& mode)
      : values_(graph.values.size()), device_(device), mode_(mode) {}

  c10::IValue& operator[](ValueId value) { return values_[value]; }

  void call(const Node& node) {
    const at::AutoGradMode gradients(at::GradMode::is_enabled() && !node.lacks_gradient);
    const Autocast autocast(device_.type(), node.lacks_autocast ? std::nullopt : mode_.autocast);
    torch::jit::Stack stack;
    if (node.op) {
      for (size_t i = 0; i < node.arguments.size(); ++i) {
        stack.push_back(argument_for(node.op->schema().arguments()[i], node.arguments[i]));
      }
      node.op->callBoxed(stack);
      // Uninitialised memory must reach no weight.
      if (node.target.find("empty") != std::string::npos) stack.at(0).toTensor().zero_();
    } else {
      for (const Argument& operand : node.arguments)
        stack.push_back(evaluate(operand, c10::NumberType::get()));
      stack = {node.arithmetic(stack)};
    }
    auto output = node.outputs.begin();
    for (const c10::IValue& result : stack) {
      for (const c10::IValue& each : result.isList() ? result.toListRef() : c10::ArrayRef(result)) {
        TORCH_CHECK(output != node.outputs.end(), "it gave more results than when it was exported");
        values_[*output++] = each;
      }
    }
  }

 private:
  c10::IValue argument_for(const c10::Argument& declared, const Argument& argument) const {
    const std::string& name = declared.name();
    if (name == "device") return device_;
    if (name == "pin_memory") return false;
    if (!mode_.is_training && name == "train") return false;
    if (!mode_.is_training && name == "dropout_p") return 0.0;
    return evaluate(argument, declared.type());
  }

  // With the conversions that Python would make.
  c10::IValue evaluate(const Argument& argument, c10::TypePtr type) const {
    if (const auto optional = type->cast<c10::OptionalType>()) type = optional->getElementType();
    if (argument.items) {
      const c10::TypePtr& item_type = type->expectRef<c10::ListType>().getElementType();
      const c10::impl::GenericList list(item_type);
      for (const Argument& item : *argument.items) list.push_back(evaluate(item, item_type));
      return list;
    }
    const c10::IValue& value = argument.value ? values_[*argument.value] : argument.constant;
    if (!value.isScalar()) return value;
    if (type->kind() == c10::TypeKind::TensorType)
      return at::native::wrapped_scalar_tensor(value.toScalar());
    if (type->kind() == c10::TypeKind::FloatType) return value.toScalar().toDouble();
    if (type->kind() == c10::TypeKind::ListType) return std::vector{value.toInt()};
    return value;
  }

  std::vector<c10::IValue> values_;
  at::Device device_;
  RunMode mode_;
};

}  // namespace

std::vector<at::Tensor> run_block(const Graph& graph, const Block& block, const at::Tensor& ids,
                                  std::span<const at::Tensor> state,
                                  std::span<const at::Tensor> inputs, const RunMode& mode) {
  Interpreter interpreter(graph, ids.device(), mode);
  interpreter[graph.input] = ids;
  // The graph has the dtypes of the export in it, so only autocast may change them.
  for (const size_t index : block.state) {
    const auto& [value, stored, is_parameter, names] = graph.state[index];
    const at::Tensor& tensor = state[index];
    interpreter[value] =
        (tensor.sizes() == stored.sizes ? tensor : tensor.view(stored.sizes)).to(stored.dtype);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ValueId input = block.inputs.at(i);
    const auto shares_memory = [&](ValueId other) {
      return graph.values[other].base == graph.values[input].base;
    };
    const bool is_written = std::ranges::any_of(block.calls, [&](const Block::Call& call) {
      return std::ranges::any_of(call.node->written, shares_memory);
    });
    interpreter[input] = is_written ? inputs[i].clone() : inputs[i];
  }
  for (const auto& [node, freed] : block.calls) {
    try {
      interpreter.call(*node);
    } catch (const c10::Error& error) {
      throw std::runtime_error(node->target + ": " + error.what_without_backtrace());
    }
    for (const ValueId value : freed) interpreter[value] = {};
  }
  std::vector<at::Tensor> outputs;
  for (const ValueId output : block.outputs) outputs.push_back(interpreter[output].toTensor());
  return outputs;
}

}  // namespace exported
