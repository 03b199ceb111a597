// The renderer says which turn each byte came from. That locates a turn's content, but not what the
// template puts around it. For that, the conversation is rendered again up to the turn: an answer
// starts where the template's opening of a reply ends. Only the text next to the turn is compared,
// since many templates rewrite earlier turns as the conversation grows.
#include "host/data/chat_encoder.hpp"

#include "host/support/error.hpp"
#include "host/support/text.hpp"

namespace trainhost {
namespace {

constexpr std::array kRoles{"system", "developer", "user", "assistant", "tool"};

// The origins of the user's text. Each turn has one for each of its parts.
constexpr jinja::Origin kTools = 1;
constexpr jinja::Origin kOtherVariables = 2;
enum TurnPart : uint8_t { kOtherFields, kContent, kCalls, kReasoning, kPartCount };
jinja::Origin origin_of(size_t turn, TurnPart part = kOtherFields) {
  return static_cast<jinja::Origin>((turn + 1) * kPartCount + part);
}

// The fields of a turn that a template must show.
constexpr std::array<std::pair<const char*, TurnPart>, 5> kParts{{{"tool_calls", kCalls},
                                                                  {"content", kContent},
                                                                  {"reasoning_content", kReasoning},
                                                                  {"reasoning", kReasoning},
                                                                  {"thinking", kReasoning}}};

bool has(const Json& message, const char* field) {
  const Json& value = member(message, field);
  return value.is_string() ? !is_blank(value.get_ref<const std::string&>()) : !value.empty();
}

bool is_trained(const Json& message) {
  return message["role"] == "assistant" && member(message, "weight") != 0 &&
         (has(message, "content") || has(message, "tool_calls"));
}

const Json& checked_messages(const Json& conversation) {
  const Json& messages = member(conversation, "messages");
  if (!messages.is_array() || messages.empty()) refuse("'messages' must be a list of turns");
  for (size_t turn = 0; turn < messages.size(); ++turn) {
    const Json& role = member(messages[turn], "role");
    if (std::ranges::count(kRoles, role.is_string() ? role.get<std::string>() : "") == 0) {
      refuse("turn {} has the role {}. The roles are {}", turn + 1, json_text(role),
             fmt::join(kRoles, ", "));
    }
    if (!messages[turn].contains("content") && !messages[turn].contains("tool_calls")) {
      refuse("turn {} has no 'content'", turn + 1);
    }
  }
  return messages;
}

bool shows(const jinja::Text& text, jinja::Origin origin) {
  return std::ranges::find(text.origins, origin) != text.origins.end();
}

[[noreturn]] void refuse_to_lose(const std::string& what) {
  refuse(
      "the chat template leaves out {}. Remove that, or name another template in "
      "tokenizer.chat_template.",
      what);
}

// A turn's text in a rendering, in bytes. The template's own text lies from `previous_end` to
// `begin`, and from `end` to `next_begin`.
struct TurnPlace {
  size_t previous_end, begin, end, next_begin;
};

// Where the template's own text before `byte` starts.
size_t start_of_markup(const jinja::Text& text, size_t byte) {
  while (byte > 0 && text.origins[byte - 1] == jinja::kTemplate) --byte;
  return byte;
}

TurnPlace place_of(size_t turn, const jinja::Text& text) {
  const auto is_own = [&](jinja::Origin origin) {
    return origin >= origin_of(turn) && origin < origin_of(turn + 1);
  };
  const auto is_other = [&](jinja::Origin origin) {
    return origin != jinja::kTemplate && !is_own(origin);
  };
  const auto first = std::ranges::find_if(text.origins, is_own);
  const size_t begin = first - text.origins.begin();
  const size_t next = std::find_if(first, text.origins.end(), is_other) - text.origins.begin();
  return {start_of_markup(text, begin), begin, start_of_markup(text, next), next};
}

// As much of `markup` as agrees with the template's text at the end of `shorter`.
std::string_view agreeing_with_end_of(const jinja::Text& shorter, std::string_view markup) {
  const std::string_view ending =
      std::string_view(shorter.bytes).substr(start_of_markup(shorter, shorter.bytes.size()));
  return {markup.begin(), std::ranges::mismatch(markup, ending).in1};
}

jinja::Template parsed(const std::string& source) {
  try {
    return jinja::Template(source);
  } catch (const jinja::Error& error) {
    refuse("the chat template cannot be used: {}. Name another in tokenizer.chat_template.",
           error.what());
  }
}

}  // namespace

struct ChatEncoder::Rendering {
  jinja::Text text;
  th::Tokens ids;

  std::string_view between(size_t begin, size_t end) const {
    return std::string_view(text.bytes).substr(begin, end - begin);
  }
};

ChatEncoder::ChatEncoder(const Vocabulary& vocabulary, const ChatTemplate& chat_template)
    : vocabulary_(vocabulary),
      template_(parsed(chat_template.source)),
      variables_(special_token_variables(vocabulary)) {
  variables_.update({{"tools", nullptr}, {"documents", nullptr}});
  variables_.update(chat_template.variables);
  strptime(chat_template.date.c_str(), "%F", &date_);
  find_end_tokens();
}

// The end token is the first special one after an answer. The last turn may have another.
void ChatEncoder::find_end_tokens() {
  Json conversation;
  for (const char* role : {"user", "assistant", "user", "assistant"}) {
    conversation["messages"].push_back({{"role", role}, {"content", "a"}});
  }
  Rendering whole;
  // A template may insist on more, such as a system turn. Its refusal of real data is reported
  // then.
  th_error_release(th::guard([&] { whole.text = render(conversation, 4, false); }));
  whole.ids = tokenize(whole.text, whole.text.bytes.size());
  for (const size_t turn : {3, 1}) {
    const TurnPlace place = place_of(turn, whole.text);
    for (size_t at = tokens_before(whole, place.end); at < tokens_before(whole, place.next_begin);
         ++at) {
      if (!vocabulary_.is_special(whole.ids[at])) continue;
      end_tokens_.push_back(whole.ids[at]);
      break;
    }
  }
  end_tokens_.push_back(vocabulary_.end_token());
}

jinja::Text ChatEncoder::render(const Json& conversation, size_t turns, bool opens_reply) const {
  Json variables = variables_;
  const Json& own_variables = member(conversation, "chat_template_kwargs");
  if (own_variables.is_object()) variables.update(own_variables);
  const Json& all = conversation["messages"];
  variables["messages"] = Json::array_t(all.begin(), all.begin() + static_cast<ptrdiff_t>(turns));
  variables["add_generation_prompt"] = opens_reply;
  if (conversation.contains("tools")) variables["tools"] = conversation["tools"];

  jinja::Origins origins{{&variables["tools"], kTools}};
  for (const auto& [name, value] : own_variables.items()) {
    origins.emplace(&member(variables, name), kOtherVariables);
  }
  for (size_t turn = 0; turn < turns; ++turn) {
    const Json& message = variables["messages"][turn];
    origins[&message] = origin_of(turn);
    for (const auto& [field, part] : kParts)
      origins[&member(message, field)] = origin_of(turn, part);
    // A role is one of ours, and templates make markers of it, as in '<|' + role + '|>'.
    origins[&message["role"]] = jinja::kTemplate;
  }
  try {
    return template_.render(variables, origins, date_);
  } catch (const jinja::Error& error) {
    refuse("the chat template fails on this conversation: {}", printable(error.what()));
  }
}

// A template passes over a role or a field that it does not know without a word. It may also drop
// an earlier answer's reasoning on purpose, which is told apart by rendering that answer as the
// last.
void ChatEncoder::check_nothing_is_lost(const Json& conversation, const jinja::Text& text) const {
  const Json& messages = conversation["messages"];
  std::vector<bool> is_shown(origin_of(messages.size()));
  for (const jinja::Origin origin : text.origins) is_shown[origin] = true;
  for (size_t turn = 0; turn < messages.size(); ++turn) {
    const Json& role = messages[turn]["role"];
    for (const auto& [field, part] : kParts) {
      const jinja::Origin origin = origin_of(turn, part);
      if (!has(messages[turn], field) || is_shown[origin]) continue;
      const bool may_be_reasoning = role == "assistant" && part != kCalls;
      if (may_be_reasoning && shows(render(conversation, turn + 1, false), origin)) continue;
      refuse_to_lose(
          fmt::format("the '{}' of turn {}, of the role {}", field, turn + 1, json_text(role)));
    }
  }
  if (has(conversation, "tools") && !is_shown[kTools]) refuse_to_lose("the list of tools");
}

th::Tokens ChatEncoder::tokenize(const jinja::Text& text, size_t size) const {
  std::vector<uint8_t> is_markup(size);
  for (size_t at = 0; at < size; ++at) is_markup[at] = text.origins[at] == jinja::kTemplate ? 1 : 0;
  return vocabulary_.encode_markup(std::string_view(text.bytes).substr(0, size), is_markup);
}

size_t ChatEncoder::tokens_before(const Rendering& whole, size_t byte) const {
  if (byte == whole.text.bytes.size()) return whole.ids.size();
  const th::Tokens before = tokenize(whole.text, byte);
  auto [end, differing] = std::ranges::mismatch(whole.ids, before);
  // The same text may be cut into other tokens once more follows, as "\n\n" is by GPT-2's pattern.
  const std::string rest = vocabulary_.decode({differing, before.end()}, TH_TEXT_CONTINUES);
  for (const auto start = end; end != whole.ids.end() && !rest.empty(); ++end) {
    if (!rest.starts_with(vocabulary_.decode({start, end + 1}, TH_TEXT_CONTINUES))) break;
  }
  return end - whole.ids.begin();
}

size_t ChatEncoder::start_of_answer(const Json& conversation, size_t turn,
                                    const Rendering& whole) const {
  const TurnPlace place = place_of(turn, whole.text);
  const Json& messages = conversation["messages"];
  // Templates cannot open a reply to nothing, as when the assistant greets first.
  const bool is_reply =
      turn > 0 && (messages[turn - 1]["role"] == "user" || messages[turn - 1]["role"] == "tool");
  if (!is_reply) return tokens_before(whole, place.begin);
  const std::string_view opening = agreeing_with_end_of(
      render(conversation, turn, true), whole.between(place.previous_end, place.begin));
  return tokens_before(whole, place.previous_end + opening.size());
}

size_t ChatEncoder::end_of_answer(const Json& conversation, size_t turn, Rendering& whole) const {
  const TurnPlace place = place_of(turn, whole.text);
  const size_t first = tokens_before(whole, place.end);
  const th::TokenSpan after =
      th::TokenSpan(whole.ids).first(std::max(first, tokens_before(whole, place.next_begin)));
  const auto end = std::ranges::find_first_of(after.subspan(first), end_tokens_);
  if (end != after.end()) return end - after.begin() + 1;

  // The turn ends in another way, as a tool call may: with what closes it as the last turn.
  std::string_view closing = agreeing_with_end_of(render(conversation, turn + 1, false),
                                                  whole.between(place.end, place.next_begin));
  closing = closing.substr(0, closing.find_last_not_of(" \n") + 1);
  const th::Tokens closed = tokenize(whole.text, place.end + closing.size());
  if (turn + 1 == conversation["messages"].size() && !closed.empty() &&
      !vocabulary_.is_special(closed.back())) {
    whole.ids = closed;
    whole.ids.push_back(end_tokens_.front());
    return whole.ids.size();
  }
  return std::min(closed.size(), whole.ids.size());
}

ChatEncoder::Encoded ChatEncoder::encode(const Json& conversation) const {
  const Json& messages = checked_messages(conversation);
  Rendering whole{render(conversation, messages.size(), messages.back()["role"] != "assistant"),
                  {}};
  check_nothing_is_lost(conversation, whole.text);
  whole.ids = tokenize(whole.text, whole.text.bytes.size());
  std::vector<uint8_t> loss_mask;
  for (size_t turn = 0; turn < messages.size(); ++turn) {
    if (!is_trained(messages[turn]) || place_of(turn, whole.text).begin == whole.text.bytes.size())
      continue;
    loss_mask.resize(start_of_answer(conversation, turn, whole), 0);
    loss_mask.resize(end_of_answer(conversation, turn, whole), 1);
  }
  loss_mask.resize(whole.ids.size(), 0);
  return {std::move(whole.ids), std::move(loss_mask)};
}

th::Tokens ChatEncoder::prompt(const Json& conversation) const {
  const jinja::Text text = render(conversation, checked_messages(conversation).size(), true);
  check_nothing_is_lost(conversation, text);
  return tokenize(text, text.bytes.size());
}

}  // namespace trainhost
