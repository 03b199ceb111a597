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
constexpr std::array kReferenceFields{"reference", "answer",     "final_answer", "ground_truth",
                                      "solution",  "completion", "output",       "response"};
constexpr std::array kProblemFields{"problem"};
constexpr std::array kChosenFields{"chosen", "response_chosen", "chosen_response"};
constexpr std::array kRejectedFields{"rejected", "response_rejected", "rejected_response"};
constexpr std::array kSystemFields{"system", "system_prompt"};
constexpr std::array kToolFields{"tools"};
constexpr std::array kVariableFields{"chat_template_kwargs"};
// These are joined in this order.
constexpr std::array kRequestFields{"instruction", "prompt", "question", "input", "context"};

bool is_blank(const Json& value) {
  return value.is_null() ||
         (value.is_string() && unicode::trimmed(value.get_ref<const std::string&>()).empty());
}

bool is_turn(const Json& item) {
  return (item.contains("role") && item.contains("content")) ||
         (item.contains("from") && item.contains("value"));
}

// The turns of a transcript in the form of Anthropic's HH-RLHF, or none if it is not one.
Json transcript_turns(std::string_view text) {
  constexpr std::string_view kHuman = "\n\nHuman:";
  constexpr std::string_view kAssistant = "\n\nAssistant:";
  Json turns = Json::array();
  if (!text.starts_with(kHuman)) return turns;
  while (!text.empty()) {
    const bool is_human = text.starts_with(kHuman);
    text.remove_prefix((is_human ? kHuman : kAssistant).size());
    const size_t end = std::min({text.find(kHuman), text.find(kAssistant), text.size()});
    turns.push_back({{"role", is_human ? "user" : "assistant"},
                     {"content", unicode::trimmed(text.substr(0, end))}});
    text.remove_prefix(end);
  }
  return turns;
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
      refuse_form(
          "conversation",
          "'messages', 'conversations', 'instruction' with 'output', or 'prompt' with 'completion'",
          {"prompt", "completion"});
    }
    if (std::ranges::none_of(messages_, is_answer)) return std::nullopt;
    return finish();
  }

  std::optional<Json> read_with_answer(FieldNames names) {
    const Field answer = find(names);
    if (!answer)
      refuse_form("preference", "'chosen' and 'rejected'", {"prompt", "chosen", "rejected"});
    if (!answer.is_filled()) return std::nullopt;
    add_turns(reply_in(answer), answer.name, true);
    if (messages_.empty()) return std::nullopt;
    // An answer that starts with another role is the whole conversation.
    if (messages_[0]["role"] == "assistant") {
      const Json reply = std::exchange(messages_, Json::array());
      if (!add_prompt(answer))
        refuse_form("preference", "a 'prompt' too", {"prompt", "chosen", "rejected"});
      // The row may also have the turns that end with its chosen answer.
      if (find(kTurnFields).is_filled()) take_last_answer();
      if (messages_.empty()) return std::nullopt;
      messages_.insert(messages_.end(), reply.begin(), reply.end());
    }
    return finish();
  }

  std::optional<Question> read_question() {
    Field answer = find(kReferenceFields);
    // verl keeps the answer with the settings of its reward.
    if (const Json* settings = rows::find_field(row_, "reward_model");
        !answer && settings != nullptr && settings->is_object()) {
      answer = first_of(*settings, kReferenceFields);
    }
    if (!add_prompt(answer)) {
      const Field problem = first_of(row_, kProblemFields);
      if (!problem) {
        refuse_form("prompt", "'prompt', 'question', 'problem', 'instruction' or 'messages'",
                    {"prompt", "reference"});
      }
      if (problem.is_filled()) messages_.push_back(turn("user", text_in(problem)));
    }
    rows::Names references;
    if (std::optional<std::string> last = take_last_answer()) references = {*std::move(last)};
    if (answer.is_filled()) references = references_in(answer);
    if (messages_.empty()) return std::nullopt;
    return Question{finish(), std::move(references)};
  }

 private:
  static Json turn(const char* role, const std::string& content) {
    return {{"role", role}, {"content", content}};
  }

  // The turns that have been added, with the rest of the row.
  Json finish() {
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

  // Returns whether the prompt is a list of turns.
  bool add_request(const Field& prompt, const Field& answer) {
    if (const std::optional<Json> turns = turns_in(prompt)) {
      add_turns(*turns, prompt.name, false);
      return true;
    }
    add_history();
    messages_.push_back(turn("user", request_in(answer)));
    return false;
  }

  // Adds the row's request or its turns, none of them trained. False if it has neither field.
  bool add_prompt(const Field& answer) {
    const Field turns = first_of(named_, kPromptFields) ? Field() : find(kTurnFields);
    const Field prompt = find(kPromptFields);
    if (turns.is_filled() && !list_in(turns).empty()) {
      add_turns(list_in(turns), turns.name, false);
    } else if (prompt.is_filled()) {
      add_request(prompt, answer);
    }
    return turns || prompt;
  }

  // A reply as turns, whether it is written as text, as one turn or as several.
  Json reply_in(const Field& answer) const {
    if (answer.value->is_object()) return Json::array({*answer.value});
    if (std::optional<Json> turns = turns_in(answer)) return *std::move(turns);
    const std::string text = text_in(answer);
    if (const auto parsed = rows::parse_nested(text); parsed && is_turn(*parsed)) {
      return Json::array({*parsed});
    }
    const Json transcript = transcript_turns(text);
    return transcript.empty() ? Json::array({turn("assistant", text)}) : transcript;
  }

  rows::Names references_in(const Field& answer) const {
    Json value = *answer.value;
    // A table's cell holds a list as text. One of numbers may well be the answer itself.
    if (const auto parsed = value.is_string() ? rows::parse_nested(text_in(answer)) : std::nullopt;
        parsed && parsed->is_array() && !parsed->empty() &&
        (parsed->back().is_string() || is_turn(parsed->back()))) {
      value = *parsed;
    }
    if (!value.is_array()) value = Json::array({value});
    if (!value.empty() && is_turn(value.back())) return {read_turn(value.back())["content"]};
    rows::Names texts;
    for (const Json& each : value) {
      texts.push_back(each.is_structured() ? each.dump() : text_in({answer.name, &each}));
    }
    return texts;
  }

  // Removes the last turn if it is the assistant's, and returns its text.
  std::optional<std::string> take_last_answer() {
    if (messages_.empty() || messages_.back()["role"] != "assistant") return std::nullopt;
    std::string text = messages_.back()["content"];
    messages_.erase(messages_.size() - 1);
    return text;
  }

  void add_pair(const Field& prompt, const Field& answer) {
    if (!prompt.is_filled() || !answer.is_filled()) return;
    const bool prompt_turns = add_request(prompt, answer);
    if (const auto turns =
            prompt_turns || answer.value->is_array() ? turns_in(answer) : std::nullopt) {
      add_turns(*turns, answer.name, true);
    } else {
      messages_.push_back(turn("assistant", text_in(answer)));
    }
  }

  [[noreturn]] void refuse_form(const char* form, const char* needed, rows::Names parts) const {
    rows::Names names;
    for (const auto& field : row_.items()) names.push_back(field.key());
    for (std::string& part : parts) part += R"( = "{FIELD}")";
    position_.fail(fmt::format(
        "the row has {}, and is no {}. That needs {}. Name other fields with template = {{{}}}{}",
        names.empty() ? "no fields" : rows::list_names(names), form, needed, fmt::join(parts, ", "),
        names == rows::Names{"text"} ? ", or set chat = false for plain text" : ""));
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
         first_of(alone, kToolFields) || first_of(alone, kReferenceFields) ||
         first_of(alone, kChosenFields) || first_of(alone, kRejectedFields);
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

std::optional<Preference> preference_in(const Json& row, const Json& named,
                                        const textio::Position& position) {
  std::optional<Json> chosen =
      ConversationReader(row, named, position).read_with_answer(kChosenFields);
  std::optional<Json> rejected =
      ConversationReader(row, named, position).read_with_answer(kRejectedFields);
  if (!chosen || !rejected) return std::nullopt;
  // The turns that both begin with are the prompt.
  Json& better = (*chosen)["messages"];
  Json& worse = (*rejected)["messages"];
  const size_t prompt_turns = std::min(better.size(), worse.size()) - 1;
  for (size_t turn = 0; turn < prompt_turns && better[turn] == worse[turn]; ++turn) {
    better[turn]["weight"] = worse[turn]["weight"] = 0;
  }
  if (std::ranges::none_of(better, is_answer) || std::ranges::none_of(worse, is_answer)) {
    return std::nullopt;
  }
  return Preference{*std::move(chosen), *std::move(rejected)};
}

std::optional<Question> question_in(const Json& row, const Json& named,
                                    const textio::Position& position) {
  return ConversationReader(row, named, position).read_question();
}

}  // namespace datasets
