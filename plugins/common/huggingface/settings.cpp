#include "common/huggingface/settings.hpp"

#include <fmt/format.h>

#include <set>
#include <trainhost/error.hpp>

#include "common/unicode.hpp"

namespace huggingface {
namespace {

constexpr const char* kTokensById = "added_tokens_decoder";

Json as_special(const Json& token) {
  Json entry = token.is_object() ? token : Json{{"content", token}};
  entry["special"] = true;
  return entry;
}

// The special tokens that the settings name: first those with a role, such as eos_token or a
// model's own image_token, and then the others.
std::vector<Json> special_tokens_in(const Json& settings) {
  std::vector<Json> tokens;
  const auto add = [&](const Json& token) {
    if (token.is_string() || token.is_object()) tokens.push_back(as_special(token));
  };
  for (const char* key : kTokenKeys) add(member(settings, key));
  for (const auto& [key, token] : settings.items()) {
    if (key.ends_with("_token") && std::ranges::count(kTokenKeys, key) == 0) add(token);
  }
  const Json& extra = member(settings, "extra_special_tokens");
  if (extra.is_object()) std::ranges::for_each(extra, add);
  const bool is_list = extra.is_array() && !extra.empty();
  std::ranges::for_each(is_list ? extra : member(settings, "additional_special_tokens"), add);
  return tokens;
}

// The added tokens, keyed by their stated ids. Those ids only decide the order.
std::map<size_t, Json> listed_tokens(const Files& files, std::span<const Json> in_file,
                                     const Json& settings) {
  std::map<size_t, Json> listed;
  if (settings.contains(kTokensById)) {
    for (const auto& [key, token] : settings[kTokensById].items()) {
      const std::optional<size_t> id = unicode::integer<size_t>(key);
      if (!id) throw th::InputError(fmt::format("{} has '{}' for an id", kTokensById, key));
      listed[*id] = token;
    }
    return listed;
  }
  std::set<std::string> specials;
  for (const Json& token : special_tokens_in(settings)) specials.insert(spelling_of(token));
  const Json older = object_in(files, kAddedTokensFile);
  for (const auto& [spelling, id] : older.items()) {
    listed[id.get<size_t>()] = {{"content", spelling}, {"special", specials.contains(spelling)}};
  }
  for (const Json& token : in_file) listed[token.at("id").get<size_t>()] = token;
  return listed;
}

}  // namespace

Json settings_in(const Files& files) {
  Json settings = object_in(files, kSettingsFile);
  const Json older = object_in(files, kSpecialsFile);
  for (const auto& [key, value] : older.items()) {
    const bool is_used = follows_settings(files) ? !settings.contains(kTokensById)
                                                 : member(settings, key.c_str()).is_null();
    if (is_used) settings[key] = value;
  }
  return settings;
}

std::string spelling_of(const Json& token) {
  return token.is_object() ? text_at(token, "content") : token.get<std::string>();
}

std::optional<int32_t> named_token(const Json& settings, const char* key,
                                   const Vocabulary& vocabulary) {
  const Json& token = member(settings, key);
  return token.is_null() ? std::nullopt : vocabulary.find_any(spelling_of(token));
}

AddedTokenList::AddedTokenList(const Json& model_tokens)
    : vocabulary_(model_tokens), next_id_(static_cast<int32_t>(model_tokens.size())) {}

void AddedTokenList::add(const Json& token) {
  const std::string spelling = text_at(token, "content");
  if (spelling.empty()) return;
  std::optional<int32_t> id = find(spelling);
  if (!id && next_id_ < vocabulary_.size() && !vocabulary_.spell(next_id_).empty()) {
    throw th::InputError(
        fmt::format("the added token '{}' would take the id of '{}', since the vocabulary has gaps",
                    unicode::excerpt(spelling), vocabulary_.spell(next_id_)));
  }
  const bool is_special = setting(token, "special", false);
  id = vocabulary_.add(spelling, static_cast<size_t>(id.value_or(next_id_)), is_special);
  next_id_ = std::max(next_id_, *id + 1);
  entries_[*id] = {{"id", static_cast<size_t>(*id)},
                   {"content", spelling},
                   {"special", is_special},
                   {"normalized", setting(token, "normalized", !is_special)},
                   {"lstrip", setting(token, "lstrip", false)},
                   {"rstrip", setting(token, "rstrip", false)},
                   {"single_word", setting(token, "single_word", false)}};
}

void AddedTokenList::add_from_settings(const Files& files, std::span<const Json> in_file,
                                       const Json& defaults) {
  Json settings = settings_in(files);
  const std::map<size_t, Json> listed = listed_tokens(files, in_file, settings);
  const auto is_listed = [&](const Json& spelling) {
    return std::ranges::any_of(
        listed, [&](const auto& each) { return member(each.second, "content") == spelling; });
  };
  // A class's default token is used only if the files have it, since the model has no embedding for
  // it otherwise.
  for (const auto& [key, token] : defaults.items()) {
    if (token.is_string() && (find(token) || is_listed(token))) settings.emplace(key, token);
  }

  const auto has_role = [&](const Json& token) {
    return std::ranges::any_of(kTokenKeys, [&](const char* key) {
      return !member(settings, key).is_null() && spelling_of(settings[key]) == spelling_of(token);
    });
  };
  for (const auto& [id, token] : listed) {
    Json entry = token;
    entry.emplace("normalized", !setting(token, "special", false));
    add(has_role(token) ? as_special(entry) : entry);
  }
  if (!follows_settings(files)) return;
  for (const Json& token : special_tokens_in(settings)) {
    if (!vocabulary_.find_added(spelling_of(token))) add(token);
  }
}

std::optional<int32_t> AddedTokenList::find(const std::string& spelling) const {
  return vocabulary_.find_any(spelling);
}

Json AddedTokenList::to_json() const {
  Json list = Json::array();
  for (const auto& [id, entry] : entries_) list.push_back(entry);
  return list;
}

}  // namespace huggingface
