#include "datasets/conversation.hpp"

#include <fmt/ranges.h>

#include <map>

#include "common/rows/fields.hpp"
#include "common/rows/nested.hpp"
#include "common/unicode.hpp"
#include "datasets/turn.hpp"

namespace datasets {
namespace {

using rows::Json;
using FieldNames = std::span<const char* const>;

// The usual names of each part. The first that a row has is taken.
constexpr std::array kTurnFields{"messages", "conversations", "conversation"};
constexpr std::array kPromptFields{"instruction", "prompt", "question", "input"};
constexpr std::array kAnswerFields{"completion", "output", "response", "answer"};
constexpr std::array kSystemFields{"system", "system_prompt"};
constexpr std::array kToolFields{"tools"};
constexpr std::array kVariableFields{"chat_template_kwargs"};
// These are joined in this order.
constexpr std::array kRequestFields{"instruction", "prompt", "question", "input", "context"};

bool is_blank(const Json& value) {
  return value.is_null() ||
         (value.is_string() && unicode::trimmed(value.get_ref<const std::string&>()).empty());
}

struct Field {
  std::string name{};
  const Json* value = nullptr;

  explicit operator bool() const { return value != nullptr; }
  bool is_filled() const { return value != nullptr && !is_blank(*value); }
};

// A table that mixes forms has every form's fields in each row, so a filled one is preferred.
Field first_of(const Json& row, FieldNames names) {
  Field found;
  for (const char* name : names) {
    const Field field{name, rows::find_field(row, name)};
    if (field.is_filled()) return field;
    if (!found) found = field;
  }
  return found;
}

class ConversationReader {
 public:
  ConversationReader(const Json& row, const Json& named, const textio::Position& position)
      : row_(row), named_(named), position_(position) {}

  std::optional<Json> read() {
    const bool names_pair = first_of(named_, kPromptFields) || first_of(named_, kAnswerFields);
    const Field turns = names_pair ? Field() : find(kTurnFields);
    if (turns.is_filled()) {
      add_turns(list_in(turns), turns.name, true);
    } else if (const Field answer = find(kAnswerFields); answer && find(kPromptFields)) {
      add_pair(find(kPromptFields), answer);
    } else if (!turns) {
      refuse_form();
    }
    if (std::ranges::none_of(messages_, is_answer)) return std::nullopt;

    const Field system = find(kSystemFields);
    if (system.is_filled() && messages_[0]["role"] != "system") {
      messages_.insert(messages_.begin(), turn("system", text_in(system)));
    }
    Json conversation{{"messages", std::move(messages_)}};
    if (const Field tools = find(kToolFields); tools.is_filled() && !list_in(tools).empty()) {
      conversation["tools"] = list_in(tools);
    }
    if (const Field variables = first_of(row_, kVariableFields); variables.is_filled()) {
      conversation[variables.name] = nested_in(variables, Json::object());
    }
    return conversation;
  }

 private:
  static Json turn(const char* role, const std::string& content) {
    return {{"role", role}, {"content", content}};
  }

  Field find(FieldNames names) const {
    const Field named = first_of(named_, names);
    return named ? named : first_of(row_, names);
  }

  std::string text_in(const Field& field) const {
    return rows::text_in(*field.value, field.name, position_).value_or("");
  }

  // A list or an object, whichever `like` is.
  Json nested_in(const Field& field, const Json& like) const {
    Json value = field.value->is_string()
                     ? rows::parse_nested(text_in(field)).value_or(*field.value)
                     : *field.value;
    if (value.type() != like.type()) {
      position_.fail(fmt::format("the field '{}' must be {}, not {}", field.name,
                                 like.is_array() ? "a list" : "an object",
                                 unicode::excerpt(value.dump())));
    }
    return value;
  }

  Json list_in(const Field& field) const { return nested_in(field, Json::array()); }

  // A prompt or a completion may be turns itself, as in TRL's conversational form.
  std::optional<Json> turns_in(const Field& field) const {
    if (field.value->is_array()) return *field.value;
    std::optional<Json> parsed = rows::parse_nested(text_in(field));
    const auto is_turn = [](const Json& item) {
      return item.contains("role") && item.contains("content");
    };
    const bool are_turns =
        parsed && parsed->is_array() && !parsed->empty() && std::ranges::all_of(*parsed, is_turn);
    return are_turns ? parsed : std::nullopt;
  }

  void add_turns(const Json& turns, const std::string& field, bool are_trained) {
    for (size_t index = 0; index < turns.size(); ++index) {
      try {
        messages_.push_back(read_turn(turns[index]));
      } catch (const th::InputError& error) {
        position_.fail(fmt::format("turn {} of '{}' {}", index + 1, field, error.what()));
      }
      if (!are_trained) messages_.back()["weight"] = 0;
    }
  }

  // LLaMA-Factory's Alpaca form has the earlier turns as pairs.
  void add_history() {
    const Field history{"history", rows::find_field(row_, "history")};
    if (!history.is_filled()) return;
    for (const Json& pair : list_in(history)) {
      if (!pair.is_array() || pair.size() != 2 || !std::ranges::all_of(pair, &Json::is_string)) {
        position_.fail("the field 'history' must be a list of [prompt, answer] pairs");
      }
      messages_.push_back(turn("user", pair[0]));
      messages_.push_back(turn("assistant", pair[1]));
    }
  }

  // All of the row's fields that belong to the request, so that none is lost.
  std::string request_in(const Field& answer) const {
    const Json& source = first_of(named_, kPromptFields) ? named_ : row_;
    std::map<std::string_view, std::string> texts;
    for (const char* name : kRequestFields) {
      const Field field{name, rows::find_field(source, name)};
      if (field.is_filled()) texts[name] = text_in(field);
    }
    // Some files have both the parts and a prompt that was made of them.
    const auto is_in_prompt = [&](const auto& part) {
      return texts.at("prompt").find(part.second) != std::string::npos;
    };
    if (texts.contains("prompt") && std::ranges::all_of(texts, is_in_prompt)) {
      if (answer.name == "completion" || !texts.contains("instruction")) return texts.at("prompt");
      texts.erase("prompt");
    }
    rows::Names parts;
    for (const char* name : kRequestFields) {
      if (texts.contains(name)) parts.push_back(texts.at(name));
    }
    return fmt::to_string(fmt::join(parts, "\n\n"));
  }

  void add_pair(const Field& prompt, const Field& answer) {
    if (!prompt.is_filled() || !answer.is_filled()) return;
    const std::optional<Json> prompt_turns = turns_in(prompt);
    if (prompt_turns) {
      add_turns(*prompt_turns, prompt.name, false);
    } else {
      add_history();
      messages_.push_back(turn("user", request_in(answer)));
    }
    if (const auto turns =
            prompt_turns || answer.value->is_array() ? turns_in(answer) : std::nullopt) {
      add_turns(*turns, answer.name, true);
    } else {
      messages_.push_back(turn("assistant", text_in(answer)));
    }
  }

  [[noreturn]] void refuse_form() const {
    rows::Names names;
    for (const auto& field : row_.items()) names.push_back(field.key());
    position_.fail(fmt::format(
        "the row has {}, and is no conversation. That needs 'messages', 'conversations', "
        "'instruction' with 'output', or 'prompt' with 'completion'. Name other fields with "
        R"(template = {{prompt = "{{FIELD}}", completion = "{{FIELD}}"}})",
        names.empty() ? "no fields" : rows::list_names(names)));
  }

  const Json& row_;
  const Json& named_;
  const textio::Position& position_;
  Json messages_ = Json::array();
};

}  // namespace

bool is_conversation_part(const std::string& column) {
  const Json alone{{column, true}};
  return first_of(alone, kTurnFields) || first_of(alone, kRequestFields) ||
         first_of(alone, kAnswerFields) || first_of(alone, kSystemFields) ||
         first_of(alone, kToolFields);
}

void remove_null_members(Json& value) {
  for (auto item = value.begin(); value.is_structured() && item != value.end();) {
    remove_null_members(*item);
    item = value.is_object() && item->is_null() ? value.erase(item) : std::next(item);
  }
}

std::optional<Json> conversation_in(const Json& row, const Json& named,
                                    const textio::Position& position) {
  return ConversationReader(row, named, position).read();
}

}  // namespace datasets
