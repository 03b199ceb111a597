#include <deque>
#include <map>

#include "jinja/builtins.hpp"
#include "jinja/operators.hpp"
#include "jinja/parser.hpp"
#include "jinja/printing.hpp"

namespace jinja {
namespace {

// Real templates take less than a hundredth of these for a short conversation.
constexpr size_t kBaseWork = size_t{1} << 28U;
constexpr size_t kBaseOutputBytes = size_t{1} << 20U;
// Both limits grow with the variables, which are the user's own.
constexpr size_t kWorkPerUnitOfInput = 64;
constexpr size_t kOutputPerUnitOfInput = 4;
constexpr size_t kMaxWork = size_t{1} << 32U;

struct Scope {
  const Scope* parent = nullptr;
  std::map<std::string, Value, std::less<>> variables{};

  Value find(const std::string& name) const {
    for (const Scope* scope = this; scope != nullptr; scope = scope->parent) {
      spend(name.size());
      const auto found = scope->variables.find(name);
      if (found != scope->variables.end()) return found->second;
    }
    return undefined(name);
  }

  void set(const std::string& name, Value value) {
    spend(name.size() + kStepCost);
    variables[name] = std::move(value);
  }
};

Value loop_variable(const Values& items, size_t index) {
  static const auto kKeys = [] {
    Values keys;
    for (const char* key : {"index0", "first", "last", "index", "length", "revindex", "revindex0",
                            "previtem", "nextitem"}) {
      keys.emplace_back(text_of(key));
    }
    return keys;
  }();
  const auto before = static_cast<int64_t>(index);
  const int64_t after = std::ssize(items) - before - 1;
  const Values values{before,
                      before == 0,
                      after == 0,
                      before + 1,
                      before + after + 1,
                      after + 1,
                      after,
                      before > 0 ? items[index - 1] : Value(),
                      after > 0 ? items[index + 1] : Value()};
  Dict loop;
  for (size_t i = 0; i < values.size(); ++i) loop.items.emplace_back(kKeys[i], values[i]);
  return loop;
}

class Interpreter {
 public:
  Interpreter(const Dict& variables, const std::tm& now) {
    const Dict functions = global_functions(now);
    globals_.set("namespace", Value::function([this](const Arguments& arguments) {
                   spend(arguments.keywords.size() + 1, kStepCost);
                   return Namespace{&namespaces_.emplace_back(dict_from(arguments))};
                 }));
    for (const Dict* each : {&functions, &variables}) {
      for (const auto& [name, value] : each->items) globals_.set(name.bytes(), value);
    }
  }

  Text run(const Node& root) {
    try {
      Text output;
      execute(root, globals_, output);
      return output;
    } catch (const Raised&) {
      throw;
    } catch (const Error& error) {
      fail("line {}: {}", line_, error.what());
    }
  }

 private:
  using enum Node::Kind;
  enum class Flow { kNext, kBreak, kContinue };

  Flow execute(const Node& node, Scope& scope, Text& output) {
    const Level level(depth_);
    spend(kStepCost);
    const std::vector<Node>& children = node.children;
    switch (node.kind) {
      case kBlock:
        for (const Node& statement : children) {
          if (const Flow flow = execute(statement, scope, output); flow != Flow::kNext) return flow;
        }
        break;
      case kIf:
        for (size_t i = 0; i < children.size(); i += 2) {
          if (evaluate(children[i], scope).is_true())
            return execute(children[i + 1], scope, output);
        }
        break;
      case kFor:
        execute_loop(node, scope, output);
        break;
      case kSet:
        assign(children[0], evaluate(children[1], scope), scope);
        break;
      case kMacro:
        scope.set(node.name,
                  Value::function(std::bind_front(&Interpreter::call_macro, this, &node)));
        break;
      case kBreak:
        return Flow::kBreak;
      case kContinue:
        return Flow::kContinue;
      default:
        append(output, to_text(evaluate(node, scope)));
    }
    return Flow::kNext;
  }

  void execute_loop(const Node& loop, const Scope& outer, Text& output) {
    const Node& target = loop.children[0];
    Values items = items_of(evaluate(loop.children[1], outer));
    std::erase_if(items, [&](const Value& item) {
      Scope scope{&outer};
      assign(target, item, scope);
      return !evaluate(loop.children[2], scope).is_true();
    });
    // Jinja runs the `else` unless some iteration has reached its end.
    bool has_completed_one = false;
    for (size_t index = 0; index < items.size(); ++index) {
      Scope scope{&outer};
      assign(target, items[index], scope);
      scope.set("loop", loop_variable(items, index));
      const Flow flow = execute(loop.children[3], scope, output);
      if (flow == Flow::kBreak) break;
      has_completed_one |= flow == Flow::kNext;
    }
    if (!has_completed_one) append(output, capture(loop.children[4], {&outer}));
  }

  void assign(const Node& target, Value value, Scope& scope) {
    if (target.kind == kVariable) {
      scope.set(target.name, std::move(value));
      return;
    }
    if (target.kind == kTuple) {
      const Values items = items_of(value);
      if (items.size() != target.children.size()) {
        fail("{} values cannot be given to {} names", items.size(), target.children.size());
      }
      for (size_t i = 0; i < items.size(); ++i) assign(target.children[i], items[i], scope);
      return;
    }
    const Value owner = evaluate(target.children[0], scope);
    if (target.kind != kAttribute || !owner.is<Namespace>()) {
      fail("only a namespace's attribute can be set, not one of {}", owner.description());
    }
    owner.as<Namespace>()->attributes->set(target.constant, std::move(value));
  }

  Text capture(const Node& body, Scope scope) {
    Text output;
    execute(body, scope, output);
    return output;
  }

  Value call_macro(const Node* macro, const Arguments& arguments) {
    const std::span parameters = std::span(macro->children).subspan(1);
    std::vector<std::string_view> names;
    for (const Node& parameter : parameters) names.push_back(parameter.name);
    const Values given = arguments.bind(names);
    Scope scope{&globals_};
    for (size_t i = 0; i < given.size(); ++i) {
      const auto is_named = [&](const auto& keyword) { return keyword.first == names[i]; };
      const bool is_given =
          i < arguments.positional.size() || std::ranges::any_of(arguments.keywords, is_named);
      scope.set(parameters[i].name,
                is_given ? given[i] : evaluate(parameters[i].children[0], scope));
    }
    return capture(macro->children[0], std::move(scope));
  }

  Value evaluate(const Node& node, const Scope& scope) {
    const Level level(depth_);
    spend(kStepCost);
    line_ = node.line;
    const auto child = [&](size_t index) { return evaluate(node.children[index], scope); };
    switch (node.kind) {
      case kConstant:
        return node.constant;
      case kVariable:
        return scope.find(node.name);
      case kAttribute:
        return attribute_of(child(0), node.constant);
      case kCall:
      case kFilter:
      case kTest:
        return evaluate_call(node, scope);
      case kComparison:
        return evaluate_comparison(node, scope);
      case kNot:
        return !child(0).is_true();
      case kAnd:
      case kOr: {
        Value left = child(0);
        return left.is_true() == (node.kind == kOr) ? left : child(1);
      }
      case kConditional:
        return child(child(1).is_true() ? 0 : 2);
      case kCapture:
        return capture(node.children[0], {&scope});
      default: {
        Values operands;
        for (const Node& operand : node.children) operands.push_back(evaluate(operand, scope));
        return combine(node, std::move(operands));
      }
    }
  }

  // For the kinds that evaluate all their children, in order.
  static Value combine(const Node& node, Values operands) {
    switch (node.kind) {
      case kItem:
        return item_of(operands[0], operands[1]);
      case kSlice:
        return slice_of(operands[0], operands[1], operands[2], operands[3]);
      case kArithmetic:
        return arithmetic(node.name, operands[0], operands[1]);
      case kSign:
        return arithmetic("*", operands[0].is_integer() ? operands[0] : operands[0].number(),
                          int64_t{node.name == "-" ? -1 : 1});
      case kDict: {
        Dict dict;
        for (size_t i = 0; i < operands.size(); i += 2) dict.set(operands[i], operands[i + 1]);
        return dict;
      }
      default:
        return {std::move(operands), node.kind == kList ? List::Kind::kList : List::Kind::kTuple};
    }
  }

  Value evaluate_call(const Node& call, const Scope& scope) {
    const Value first = evaluate(call.children[0], scope);
    Arguments arguments;
    for (const Node& argument : std::span(call.children).subspan(1)) {
      if (argument.kind == kKeyword && argument.name == "**") {
        const Dict unpacked = dict_from({{evaluate(argument.children[0], scope)}});
        for (const auto& [key, value] : unpacked.items) {
          arguments.keywords.emplace_back(to_text(key).bytes, value);
        }
      } else if (argument.kind == kKeyword) {
        spend(argument.name.size());
        arguments.keywords.emplace_back(argument.name, evaluate(argument.children[0], scope));
      } else {
        arguments.positional.push_back(evaluate(argument, scope));
      }
    }
    if (call.kind == kFilter) return apply_filter(call.name, first, arguments);
    if (call.kind == kTest) return apply_test(call.name, first, arguments);
    if (!first.is<Function>()) fail("{} cannot be called", first.description());
    return (*first.as<Function>())(arguments);
  }

  bool evaluate_comparison(const Node& chain, const Scope& scope) {
    Value left = evaluate(chain.children[0], scope);
    for (const Node& link : std::span(chain.children).subspan(1)) {
      Value right = evaluate(link.children[0], scope);
      if (!compare(link.name, left, right)) return false;
      left = std::move(right);
    }
    return true;
  }

  Scope globals_;
  std::deque<Dict> namespaces_;
  int depth_ = 0;
  int line_ = 1;
};

}  // namespace

Template::Template(std::string_view source) : root_(std::make_shared<const Node>(parse(source))) {}

Text Template::render(const Json& variables, const Origins& origins, const std::tm& now) const {
  // The work of converting the variables measures their size.
  const WorkLimit unlimited(SIZE_MAX);
  const Value converted = Value::from_json(variables, origins);
  const size_t input = SIZE_MAX - work_left;

  const WorkLimit limit(std::min(kBaseWork + input * kWorkPerUnitOfInput, kMaxWork));
  Text output = Interpreter(*converted.as<Dict>(), now).run(*root_);
  if (output.bytes.size() > kBaseOutputBytes + input * kOutputPerUnitOfInput) {
    fail("its output of {} bytes exceeds the limit on size", output.bytes.size());
  }
  return output;
}

}  // namespace jinja
