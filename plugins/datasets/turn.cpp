#include "datasets/turn.hpp"

#include <fmt/format.h>

#include <map>
#include <textio/names.hpp>

#include "common/rows/fields.hpp"
#include "common/rows/nested.hpp"
#include "common/unicode.hpp"

namespace datasets {
namespace {

using rows::Json;

// LLaMA-Factory's role for an assistant's turn whose text is a tool call in JSON.
constexpr std::string_view kCallRole = "function_call";

[[noreturn]] void refuse_value(std::string_view complaint, const Json& value) {
  throw th::InputError(fmt::format("{}, not {}", complaint, unicode::excerpt(value.dump())));
}

// Removes the field that has one of these names, and returns its value.
Json take(Json& turn, std::initializer_list<const char*> names) {
  Json taken;
  for (const char* name : names) {
    const Json* found = rows::find_field(turn, name);
    const auto is_found = [&](const Json& value) { return &value == found; };
    if (found == nullptr) continue;
    if (taken.is_null()) taken = *found;
    turn.erase(std::ranges::find_if(turn, is_found));
  }
  return taken;
}

std::string standard_role(const std::string& written) {
  static const std::map<std::string, std::string, std::less<>> kRoles{
      {"system", "system"},     {"developer", "developer"}, {"user", "user"},
      {"human", "user"},        {"assistant", "assistant"}, {"gpt", "assistant"},
      {"chatgpt", "assistant"}, {"tool", "tool"},           {"function", "tool"},
      {"ipython", "tool"},      {"observation", "tool"},    {"function_call", "assistant"}};
  const auto found = kRoles.find(textio::fold_case(unicode::trimmed(written)));
  if (found == kRoles.end()) {
    throw th::InputError(fmt::format(
        "has the role '{}'. The roles are system, user, assistant and tool, or human and gpt",
        unicode::excerpt(written)));
  }
  return found->second;
}

// Content is text, or a list of parts that are text.
Json text_of(const Json& content) {
  if (content.is_string()) return content;
  if (!content.is_array()) refuse_value("must have text as its content", content);
  std::string text;
  for (const Json& part : content) {
    const Json* own = part.is_object() ? rows::find_field(part, "text") : nullptr;
    if (own == nullptr || !own->is_string())
      refuse_value("may only have parts that are text", part);
    text += own->get_ref<const std::string&>();
  }
  return text;
}

Json parsed_if_text(const Json& value) {
  return value.is_string() ? rows::parse_nested(value.get<std::string>()).value_or(value) : value;
}

// OpenAI's form has the arguments as JSON text, which templates would quote a second time.
Json read_tool_calls(Json calls) {
  calls = parsed_if_text(calls);
  if (calls.is_object()) calls = Json::array({calls});
  if (!calls.is_array()) refuse_value("must have a list of tool calls", calls);
  for (Json& call : calls) {
    if (!call.contains("function")) call = {{"type", "function"}, {"function", call}};
    Json& function = call["function"];
    if (!function.contains("name")) refuse_value("must name the tool that it calls", function);
    function["arguments"] = parsed_if_text(function.value("arguments", Json::object()));
  }
  return calls;
}

}  // namespace

Json read_turn(const Json& written) {
  if (!written.is_object()) refuse_value("must be an object with a role and content", written);
  Json rest = written;
  const Json role = take(rest, {"role", "from"});
  if (!role.is_string()) refuse_value("must have a 'role' and 'content'", written);
  Json content = take(rest, {"content", "value"});
  Json calls = take(rest, {"tool_calls", "function_call"});
  if (role == kCallRole) calls = std::exchange(content, {});
  if (content.is_null() && calls.empty() && !written.contains("content")) {
    refuse_value("must have a 'role' and 'content'", written);
  }

  Json turn{{"role", standard_role(role)}, {"content", ""}};
  if (turn["role"] == "tool" && !content.is_string() &&
      !content.contains(Json::json_pointer("/0/text"))) {
    turn["content"] = content;  // A template decides how to print a result that is not text.
  } else if (!content.is_null()) {
    turn["content"] = text_of(content);
  }
  if (!calls.empty()) turn["tool_calls"] = read_tool_calls(calls);
  if (const Json weight = take(rest, {"weight"}); weight == 0 || weight == false) {
    turn["weight"] = 0;
  } else if (!weight.is_null() && weight != 1 && weight != true) {
    refuse_value("may only have a weight of 0 or 1", weight);
  }
  for (const auto& [name, value] : rest.items()) {
    if (!value.is_null()) turn[name] = value;
  }
  return turn;
}

bool is_answer(const Json& turn) {
  return turn["role"] == "assistant" && !turn.contains("weight") &&
         (turn.contains("tool_calls") ||
          !unicode::trimmed(turn["content"].get_ref<const std::string&>()).empty());
}

}  // namespace datasets
