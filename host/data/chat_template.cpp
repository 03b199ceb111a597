#include "host/data/chat_template.hpp"

#include <fmt/chrono.h>

#include <textio/line_reader.hpp>

#include "host/data/vocabulary.hpp"
#include "host/support/error.hpp"
#include "host/support/foreign_json.hpp"
#include "host/support/hash.hpp"

namespace trainhost {
namespace {

constexpr std::array kChatMlMarkers{"<|im_start|>", "<|im_end|>"};

constexpr const char* kChatMl = R"({%- if tools %}
  {{- '<|im_start|>system\n<tools>\n' }}
  {%- for tool in tools %}
    {{- tool | tojson ~ '\n' }}
  {%- endfor %}
  {{- '</tools><|im_end|>\n' }}
{%- endif %}
{%- for message in messages %}
  {{- '<|im_start|>' ~ message.role ~ '\n' }}
  {{- message.content if message.content is string or not message.content else message.content | tojson }}
  {%- for call in message.tool_calls %}
    {{- '\n' if message.content or not loop.first }}
    {{- '<tool_call>\n' ~ call.function | tojson ~ '\n</tool_call>' }}
  {%- endfor %}
  {{- '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
  {{- '<|im_start|>assistant\n' }}
{%- endif %}
)";

constexpr const char* kSettingsFile = "tokenizer_config.json";

std::string read_template(const TokenizerConfig& config) {
  try {
    std::string source;
    const fs::path path = config.chat_template.value_or("");
    textio::LineReader lines(path, textio::open_file(path));
    while (const auto line = lines.next()) source.append(*line) += '\n';
    return source;
  } catch (const th::Error& error) {
    config.refuse("chat_template", fmt::format("cannot be read: {}", error.what()));
  }
}

void append_strings(const Json& value, std::string& text) {
  if (value.is_string()) text.append(value.get_ref<const std::string&>()) += '\n';
  if (!value.is_structured()) return;
  for (const Json& item : value) append_strings(item, text);
}

}  // namespace

std::string ChatTemplate::today() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  return fmt::format("{:%F}", local);
}

std::optional<ChatTemplate> ChatTemplate::stored_in(const Checkpoint& checkpoint) {
  if (!checkpoint.has(kFile)) return std::nullopt;
  const Json& settings = checkpoint["chat_template"];
  return ChatTemplate{checkpoint.read(kFile), settings.at("variables"), settings.at("date")};
}

std::optional<ChatTemplate> ChatTemplate::published_with(const Vocabulary& vocabulary) {
  if (std::string source = vocabulary.source_text(kFile); !source.empty()) {
    return ChatTemplate{std::move(source)};
  }
  const Json settings = vocabulary.source_file(kSettingsFile);
  const Json& listed = member(settings, "chat_template");
  if (listed.is_string()) return ChatTemplate{listed};
  for (const Json& named : listed) {
    const Json& source = member(named, "template");
    if (member(named, "name") == "default" && source.is_string()) return ChatTemplate{source};
  }
  return std::nullopt;
}

Json ChatTemplate::key(const Vocabulary& vocabulary) const {
  const bool tells_date = source.find("strftime_now") != std::string::npos;
  return {hash_of(source), variables, tells_date ? date : "", vocabulary.added()};
}

void choose_chat_template(Vocabulary& vocabulary, const TokenizerConfig& config, bool has_chats) {
  const bool is_needed = has_chats || !config.chat_template_kwargs.is_null();
  std::optional<ChatTemplate> chosen = vocabulary.chat_template();
  if (config.chat_template) {
    chosen = {read_template(config)};
  } else if (!chosen && is_needed) {
    chosen = ChatTemplate::published_with(vocabulary);
  }
  const bool is_new = config.chat_template || (!chosen && is_needed);
  if (is_new && !chosen) {
    chosen = {std::string(vocabulary.find(TH_TOKEN_BEGIN) >= 0 ? "{{- bos_token }}\n" : "") +
              kChatMl};
  }
  if (!chosen) return;
  for (const char* marker : kChatMlMarkers) {
    if (is_new && chosen->source.find(marker) != std::string::npos) vocabulary.add(marker);
  }
  if (!config.chat_template_kwargs.is_null()) chosen->variables = config.chat_template_kwargs;
  chosen->date = ChatTemplate::today();
  vocabulary.set_chat_template(*std::move(chosen));
}

void override_chat_template(Vocabulary& vocabulary, const TokenizerConfig& config, Author of_file) {
  const bool is_stored = vocabulary.chat_template().has_value();
  const bool names_file = config.chat_template && of_file == Author::kUser &&
                          (!is_stored || fs::exists(*config.chat_template));
  if (!names_file && config.chat_template_kwargs.is_null()) return;
  ChatTemplate changed = names_file ? vocabulary.chat_template().value_or(ChatTemplate{})
                                    : vocabulary.require_chat_template();
  if (names_file) changed.source = read_template(config);
  if (!config.chat_template_kwargs.is_null()) changed.variables = config.chat_template_kwargs;
  vocabulary.set_chat_template(std::move(changed));
}

Json special_token_variables(const Vocabulary& vocabulary) {
  Json variables = Json::object();
  for (const auto& [name, token] :
       {std::pair{"bos_token", TH_TOKEN_BEGIN}, {"eos_token", TH_TOKEN_END}}) {
    if (const int32_t id = vocabulary.find(token); id >= 0)
      variables[name] = vocabulary.spelling(id);
  }
  for (const char* file : {"special_tokens_map.json", kSettingsFile}) {
    const Json settings = vocabulary.source_file(file);
    for (const auto& [name, token] : settings.items()) {
      const Json& spelling = token.is_object() ? member(token, "content") : token;
      if (name.ends_with("_token") && spelling.is_string()) variables[name] = spelling;
    }
  }
  return variables;
}

std::string tokenizer_text_of(std::string_view conversation) {
  const auto parsed = parse_object<Json>(conversation);
  std::string text;
  append_strings(parsed, text);
  // Tools and their calls are printed as JSON.
  const bool has_tools = conversation.find(R"("tool)") != std::string_view::npos;
  return has_tools ? fmt::format("{}<tools><tool_call> </tool_call>\n{}", text, conversation)
                   : text;
}

}  // namespace trainhost
