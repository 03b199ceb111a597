#include "models/exported/graph.hpp"

#include <c10/util/safe_numerics.h>
#include <fmt/format.h>

#include <trainhost/error.hpp>

#include "models/exported/call_stack.hpp"

namespace exported {
namespace {

constexpr int kSchemaVersion = 8;

template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw th::InputError(fmt::format(format, std::forward<Arguments>(arguments)...));
}

// The format writes a union as an object with one member.
std::pair<std::string, const Json&> choice_in(const Json& object) {
  if (!object.is_object() || object.size() != 1) refuse("an entry of the graph is malformed");
  return {object.begin().key(), object.begin().value()};
}

// The expression for a size, or "" if it is fixed.
std::string expression_of(const Json& size) {
  return size.contains("as_expr") ? size.at("as_expr").at("expr_str").get<std::string>() : "";
}

// LibTorch takes these as integers, and would not check their range.
void check_enumeration(const c10::Argument& declared, const std::string& kind) {
  c10::TypePtr type = declared.real_type();
  if (const auto optional = type->cast<c10::OptionalType>()) type = optional->getElementType();
  static const std::map<c10::TypeKind, std::string_view> kinds{
      {c10::TypeKind::ScalarTypeType, "as_scalar_type"},
      {c10::TypeKind::LayoutType, "as_layout"},
      {c10::TypeKind::MemoryFormatType, "as_memory_format"}};
  const auto found = kinds.find(type->kind());
  if (found != kinds.end() && kind != found->second && kind != "as_none") {
    refuse("the argument '{}' is given {}", declared.name(), kind);
  }
}

c10::IValue constant_of(const std::string& kind, const Json& content) {
  if (kind == "as_none") return {};
  if (kind == "as_int") return content.get<int64_t>();
  if (kind == "as_bool") return content.get<bool>();
  if (kind == "as_string") return content.get<std::string>();
  // What JSON has no number for is a string, such as "-Infinity".
  if (kind == "as_float") {
    return content.is_string() ? std::stod(content.get<std::string>()) : content.get<double>();
  }
  if (kind == "as_scalar_type") return dtype_numbered(content);
  if (kind == "as_device") return c10::Device(at::kCPU);  // The run's device takes its place.
  if (kind == "as_layout" && content == 7) return at::kStrided;
  if (kind == "as_memory_format" && content == 1) return at::MemoryFormat::Contiguous;
  if (kind == "as_memory_format" && content == 4) return at::MemoryFormat::Preserve;
  refuse("an argument of the kind {} is not supported", kind);
}

void collect_values(const Argument& argument, std::vector<ValueId>& values) {
  if (argument.value) values.push_back(*argument.value);
  if (!argument.items) return;
  for (const Argument& item : *argument.items) collect_values(item, values);
}

// Reads one graph's nodes. A nested graph gets a reader of its own, which adds to the same list.
class GraphReader {
 public:
  // The modes of `context` hold for all the nodes.
  GraphReader(Graph& graph, const Json& source, std::array<std::string, 2> axes, Node context = {})
      : graph_(graph), source_(source), axes_(std::move(axes)), context_(std::move(context)) {}

  void bind(const std::string& name, ValueId value) { ids_[name] = value; }

  ValueId define(const std::string& name, std::optional<ValueId> shared_with = {}) {
    const ValueId id = graph_.values.size();
    graph_.values.push_back({shared_with ? graph_.values[*shared_with].base : id});
    const Json& tensors = source_.at("tensor_values");
    if (tensors.contains(name)) describe(tensors.at(name).at("sizes"), graph_.values.back());
    return ids_[name] = id;
  }

  ValueId value_of(const Json& reference) const {
    const auto [kind, content] = choice_in(reference);
    const std::optional<ValueId> value = argument_of(kind, content).value;
    if (!value) refuse("a graph's input or output is {}, and not a value", kind);
    return *value;
  }

  void read_nodes() {
    for (const Json& node : source_.at("nodes")) {
      const std::string target = node.at("target");
      // It would hold the module to the device and the precision that it was exported with.
      if (target == "torch.ops.aten._assert_tensor_metadata.default") continue;
      if (target.starts_with("torch.ops.higher_order.wrap_with_")) {
        read_region(target, node);
      } else {
        read_call(target, node);
      }
    }
  }

 private:
  void describe(const Json& sizes, Value& value) const {
    std::vector<std::string> dynamic;
    int64_t width = 1;
    for (const Json& size : sizes) {
      if (size.contains("as_expr")) {
        dynamic.push_back(expression_of(size));
      } else if (c10::mul_overflows(width, size.at("as_int").get<int64_t>(), &width)) {
        refuse("a tensor is too large");
      }
    }
    value.width = dynamic.size() >= 2 ? std::clamp<int64_t>(width, 0, INT32_MAX) : 0;
    value.is_per_token = dynamic.size() == 2 && expression_of(sizes.at(0)) == axes_[0] &&
                         expression_of(sizes.at(1)) == axes_[1];
  }

  Argument named(const std::string& name) const {
    const auto found = ids_.find(name);
    if (found == ids_.end()) refuse("the value '{}' is used before it is made", name);
    return {.value = found->second};
  }

  Argument argument_of(const std::string& kind, const Json& content) const {
    if (kind == "as_tensor") return named(content.at("name"));
    if (kind == "as_name") return named(content);
    if (kind == "as_sym_int" || kind == "as_sym_bool" || kind == "as_sym_float" ||
        kind == "as_optional_tensor") {
      const auto [inner_kind, inner] = choice_in(content);
      return argument_of(inner_kind, inner);
    }
    if (!content.is_array()) return {.constant = constant_of(kind, content)};
    // The kind of a list is the plural of its items'.
    std::vector<Argument> items;
    for (const Json& item : content)
      items.push_back(argument_of(kind.substr(0, kind.size() - 1), item));
    return {.items = std::move(items)};
  }

  static std::vector<std::string> names_in(const Json& references) {
    std::vector<std::string> names;
    for (const Json& reference : references) {
      const auto [kind, content] = choice_in(reference);
      if (kind == "as_tensors") {
        for (const Json& each : content) names.push_back(each.at("name"));
      } else {
        names.push_back(kind == "as_none" ? "" : choice_in(content).second.get<std::string>());
      }
    }
    return names;
  }

  // torch.no_grad() and torch.autocast() wrap a graph. Its settings come first, then the graph,
  // then the graph's inputs.
  void read_region(const std::string& target, const Json& source) {
    const auto argument = [&](size_t index) -> const Json& {
      return source.at("inputs").at(index).at("arg");
    };
    Node context = context_;
    size_t position = 1;
    if (target.ends_with("set_grad_enabled")) {
      context.lacks_gradient = argument(0).at("as_bool") == false;
    } else if (target.ends_with("autocast") && argument(2).at("as_bool") == false) {
      context.lacks_autocast = true;
      position = 4;
    } else {
      refuse("it has {}. In place of autocast, set train.precision", target);
    }
    const Json& inner = argument(position).at("as_graph").at("graph");
    GraphReader reader(graph_, inner, axes_, context);
    for (const std::string& name : names_in(inner.at("inputs"))) {
      ++position;
      reader.bind(name, value_of(argument(position)));
    }
    reader.read_nodes();
    for (size_t index = 0; const std::string& name : names_in(source.at("outputs"))) {
      if (!name.empty()) bind(name, reader.value_of(inner.at("outputs").at(index)));
      ++index;
    }
  }

  void read_call(const std::string& target, const Json& source) {
    Node node = context_;
    node.target = target;
    node.layer = layer_of(source);
    node.arithmetic = arithmetic_named(target);
    std::vector<ValueId> aliased;
    if (node.arithmetic) {
      for (const Json& input : source.at("inputs")) {
        const auto [kind, content] = choice_in(input.at("arg"));
        node.arguments.push_back(argument_of(kind, content));
      }
    } else {
      for (const c10::Argument& declared :
           node.op.emplace(allowed_operator(target)).schema().arguments()) {
        node.arguments.push_back(argument_for(declared, source));
        const c10::AliasInfo* alias = declared.alias_info();
        if (alias != nullptr) collect_values(node.arguments.back(), aliased);
        if (alias != nullptr && alias->isWrite())
          collect_values(node.arguments.back(), node.written);
      }
    }
    for (const Argument& argument : node.arguments) collect_values(argument, node.inputs);
    // These may return their input, although their schemas do not say so.
    if (target.ends_with("dropout.default") || target.ends_with(".type_as.default")) {
      collect_values(node.arguments.at(0), aliased);
    }
    for (const std::string& name : names_in(source.at("outputs"))) {
      node.outputs.push_back(
          define(name, aliased.empty() ? std::nullopt : std::optional(aliased[0])));
    }
    graph_.nodes.push_back(std::move(node));
  }

  Argument argument_for(const c10::Argument& declared, const Json& node) const {
    for (const Json& input : node.at("inputs")) {
      if (input.at("name") != declared.name()) continue;
      const auto [kind, content] = choice_in(input.at("arg"));
      check_enumeration(declared, kind);
      return argument_of(kind, content);
    }
    const std::optional<c10::IValue>& fallback = declared.default_value();
    if (!fallback) refuse("{} lacks its argument '{}'", node.at("target").dump(), declared.name());
    return {.constant = *fallback};
  }

  Graph& graph_;
  const Json& source_;
  // The expressions for the batch and the time.
  std::array<std::string, 2> axes_;
  Node context_;
  std::map<std::string, ValueId> ids_;
};

// The name of the module's one input.
std::string input_in(const Json& signature) {
  std::vector<std::string> names;
  for (const Json& spec : signature.at("input_specs")) {
    if (!spec.contains("user_input")) continue;
    const Json& argument = spec.at("user_input").at("arg");
    names.push_back(argument.contains("as_tensor") ? argument.at("as_tensor").at("name") : "");
  }
  if (names.size() != 1 || names[0].empty()) {
    refuse("the module has {} inputs, and must take only the tensor input_ids", names.size());
  }
  return names[0];
}

Axis axis_of(const char* name, const Json& size, const Json& program) {
  constexpr std::string_view kStart = "Symbol('";
  const std::string expression = expression_of(size);
  if (!expression.starts_with(kStart)) {
    refuse("its {} axis {}. Give torch.export.export a plain Dim for it in dynamic_shapes", name,
           expression.empty() ? "is fixed at " + size.at("as_int").dump() : "depends on another");
  }
  const std::string symbol =
      expression.substr(kStart.size(), expression.find('\'', kStart.size()) - kStart.size());
  const Json& range = program.at("range_constraints").at(symbol);
  // PyTorch writes 2 for an axis that may be 1 too.
  const Json& least = range.at("min_val");
  const Json& most = range.at("max_val");
  return {least > 2 ? least.get<int64_t>() : 1,
          most.is_null() ? std::nullopt : std::optional(most.get<int64_t>())};
}

void read_state(const Json& signature, const Archive& archive, GraphReader& reader,
                std::vector<State>& state) {
  for (const Json& spec : signature.at("input_specs")) {
    const auto [kind, content] = choice_in(spec);
    if (kind == "user_input") continue;
    if (kind != "parameter" && kind != "buffer" && kind != "tensor_constant") {
      refuse("an input of the kind {} is not supported", kind);
    }
    const std::string name = content.at(kind + "_name");
    const std::string in_graph = content.at("arg").at("name");
    const StoredTensor stored = archive.find(name);
    if (kind == "parameter" && stored.dtype != at::kFloat) {
      refuse("'{}' is not float32. Export module.float(), and set train.precision", name);
    }
    auto same = std::ranges::find(state, stored, &State::stored);
    if (same == state.end()) {
      same = state.insert(same, {reader.define(in_graph), stored, kind == "parameter"});
    }
    reader.bind(in_graph, same->value);
    if (kind == "parameter" || content.value("persistent", false)) same->names.push_back(name);
  }
}

void check_pure(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    for (const ValueId written : node.written) {
      const ValueId base = graph.values[written].base;
      const auto state = std::ranges::find(graph.state, base, &State::value);
      if (state == graph.state.end() && base != graph.input) continue;
      refuse("{} changes {} in place, as a cache or a running mean does", node.target,
             state == graph.state.end() || state->names.empty() ? "an input or a buffer"
                                                                : state->names[0]);
    }
  }
}

}  // namespace

Graph::Graph(const Archive& archive) {
  const Json program = archive.program();
  if (const Json& version = program.at("schema_version"); version.at("major") != kSchemaVersion) {
    refuse("its schema version is {}.{}, and only {} is known", version.at("major").dump(),
           version.at("minor").dump(), kSchemaVersion);
  }
  if (const Json guards = program.value("guards_code", Json::array()); !guards.empty()) {
    refuse("its graph holds only for the shapes where {}", guards.at(0).get<std::string>());
  }
  const Json& source = program.at("graph_module").at("graph");
  const Json& signature = program.at("graph_module").at("signature");
  check_no_custom_backward(source);

  const std::string input_name = input_in(signature);
  const Json& ids = source.at("tensor_values").at(input_name);
  const Json& sizes = ids.at("sizes");
  if (sizes.size() != 2 || dtype_numbered(ids.at("dtype")) != at::kLong) {
    refuse("its input must be int64 ids of [batch, time]");
  }
  batch = axis_of("batch", sizes.at(0), program);
  if (batch.least > 1) refuse("its batch axis must be able to have one row");
  time = axis_of("time", sizes.at(1), program);
  const std::array axes{expression_of(sizes.at(0)), expression_of(sizes.at(1))};
  if (axes[0] == axes[1]) refuse("its batch and time axes have the same Dim");

  GraphReader reader(*this, source, axes);
  input = reader.define(input_name);
  read_state(signature, archive, reader, state);
  reader.read_nodes();
  check_pure(*this);

  const Json& outputs = signature.at("output_specs");
  if (outputs.size() != 1 || !outputs.at(0).contains("user_output")) {
    refuse("the module has {} outputs, and must return only the logits", outputs.size());
  }
  output = reader.value_of(outputs.at(0).at("user_output").at("arg"));
  if (!values[output].is_per_token)
    refuse("its output must be logits of [batch, time, vocabulary]");
}

}  // namespace exported
