#include "host/data/vocabulary.hpp"

#include <trainhost/huggingface.h>

#include "host/support/error.hpp"
#include "host/support/foreign_json.hpp"
#include "host/support/hash.hpp"
#include "host/support/text.hpp"

namespace trainhost {

Json plugin_key(const Section& section, const Cache& cache) {
  Json options = section.plugin_options();
  for (const auto& [name, path] : section.input_files()) options[name] = cache.content_hash(path);
  return {section.library().hash(), options};
}

Vocabulary::Vocabulary(const Section& section) : plugin_(section) {
  const th_tokenizer& table = plugin_.table();
  plugin_.require({{"size", table.size != nullptr},
                   {"encode", table.encode != nullptr},
                   {"decode", table.decode != nullptr},
                   {"spell", table.spell != nullptr}});
}

void Vocabulary::build(const th_record_source& training_data, const Json& data_key,
                       const Cache& cache) {
  if (plugin_.table().build == nullptr) {
    state_ = plugin_.save();
    finish();
    return;
  }
  plugin_.require({{"save", plugin_.has_state()}});
  bool is_built = false;
  bool is_trained = false;
  auto for_each_record = [&](th_error* (*visit)(void*, const th_record*), void* visitor) {
    is_trained = true;
    th::check(training_data.for_each(training_data.context, visit, visitor));
  };
  const th_record_source source{&for_each_record, th::callback_of(for_each_record)};
  const auto build = [&] {
    plugin_.call("build", plugin_.table().build, &source);
    state_ = plugin_.save();
    is_built = true;
  };
  // Only a trained tokenizer is cached. One that is loaded may come from files that the key does
  // not cover, such as those of a folder.
  const auto fill = [&](const fs::path& draft) {
    build();
    if (is_trained) File::create(draft / "state").write(state_);
  };
  const fs::path trained =
      cache.folder({"tokenizer", plugin_key(plugin_.section(), cache), data_key}, fill) / "state";
  if (!is_built && fs::exists(trained)) {
    state_ = read_file(trained);
    plugin_.load(state_);
  } else if (!is_built) {
    build();
  }
  finish();
}

void Vocabulary::restore(const Checkpoint& checkpoint) {
  state_ = checkpoint.read(Checkpoint::kTokenizer);
  added_ = checkpoint["added_tokens"];
  chat_template_ = ChatTemplate::stored_in(checkpoint);
  plugin_.load(state_);
  finish();
}

void Vocabulary::restore(const Vocabulary& other) {
  state_ = other.state_;
  added_ = other.added_;
  chat_template_ = other.chat_template_;
  plugin_.load(state_);
  finish();
}

void Vocabulary::finish() {
  plugin_.call("size", plugin_.table().size, &tokenizer_size_);
  if (tokenizer_size_ <= 0) plugin_.blame("size", "the vocabulary is empty");
  end_token_ = add(TH_TOKEN_END);
  const Section& section = plugin_.section();
  key_ = {section.library().hash(), section.plugin_options(), hash_of(state_), end_token_};
}

int32_t Vocabulary::find(std::string_view name) const {
  int32_t id = -1;
  plugin_.call_if_present("find_special", plugin_.table().find_special, th::borrow(name), &id);
  const auto found = std::ranges::find(added_, name);
  if (id >= 0 || found == added_.end()) return id;
  return tokenizer_size_ + static_cast<int32_t>(found - added_.begin());
}

int32_t Vocabulary::add(std::string_view name) {
  if (const int32_t id = find(name); id >= 0) return id;
  added_.emplace_back(name);
  return size() - 1;
}

void Vocabulary::check(std::string_view text) const {
  plugin_.call_if_present("check", plugin_.table().check, th::borrow(text));
}

th::Tokens Vocabulary::encode(std::string_view text, uint32_t flags) const {
  auto ids = th::collect<th::Tokens>([&](const th_sink* sink) {
    plugin_.call("encode", plugin_.table().encode, th::borrow(text), flags, sink);
  });
  check_ids(ids);
  return ids;
}

void Vocabulary::check_ids(th::TokenSpan ids) const {
  for (const int32_t id : ids) {
    if (id < 0 || id >= tokenizer_size_) {
      plugin_.blame("encode",
                    fmt::format("the id {} is not below its size, {}", id, tokenizer_size_));
    }
  }
}

th::Tokens Vocabulary::encode_markup(std::string_view text,
                                     std::span<const uint8_t> is_markup) const {
  const auto own_encode = plugin_.table().encode_markup;
  // The special tokens that the tokenizer would not find.
  std::map<std::string, int32_t> markers;
  for (int32_t id = tokenizer_size_; id < size(); ++id) markers[spelling(id)] = id;
  for (const int32_t id : {find(TH_TOKEN_BEGIN), end_token_}) {
    if (own_encode == nullptr && id >= 0) markers[spelling(id)] = id;
  }
  th::Tokens ids;
  size_t done = 0;
  const auto encode_until = [&](size_t end) {
    const std::string_view piece = text.substr(done, end - done);
    const uint32_t flags = done > 0 ? TH_TEXT_CONTINUES : 0;
    const auto write_ids = [&](const th_sink* sink) {
      plugin_.call("encode_markup", own_encode, th::borrow(piece), &is_markup[done], flags, sink);
    };
    if (piece.empty()) return;
    // An exported tokenizer, too, takes what follows a special token as a text of its own.
    const th::Tokens more =
        own_encode == nullptr ? encode(piece) : th::collect<th::Tokens>(write_ids);
    check_ids(more);
    ids.insert(ids.end(), more.begin(), more.end());
  };
  for (size_t at = 0; at < text.size(); at = std::max(at + 1, done)) {
    const auto marker = std::ranges::find_if(markers, [&](const auto& each) {
      return text.substr(at).starts_with(each.first) &&
             std::ranges::count(is_markup.subspan(at, each.first.size()), 0) == 0;
    });
    if (marker == markers.end()) continue;
    encode_until(at);
    ids.push_back(marker->second);
    done = at + marker->first.size();
  }
  encode_until(text.size());
  return ids;
}

std::string Vocabulary::decode(th::TokenSpan ids, uint32_t flags) const {
  for (const int32_t id : ids) {
    if (id < 0 || id >= size()) {
      refuse("the id {} is not in the vocabulary of {} tokens", id, size());
    }
  }
  std::string text;
  for (; !ids.empty(); flags |= TH_TEXT_CONTINUES) {
    const size_t run =
        std::ranges::find_if(ids, [&](int32_t id) { return id >= tokenizer_size_; }) - ids.begin();
    text += run == 0
                ? added_[ids[0] - tokenizer_size_]
                : th::collect<std::string>([&](const th_sink* sink) {
                    plugin_.call("decode", plugin_.table().decode, ids.data(), run, flags, sink);
                  });
    ids = ids.subspan(std::max<size_t>(run, 1));
  }
  return text;
}

std::vector<th_input_part> Vocabulary::input_template(int32_t texts) const {
  return th::collect<std::vector<th_input_part>>([&](const th_sink* parts) {
    plugin_.call_if_present("input_template", plugin_.table().input_template, texts, parts);
  });
}

std::string Vocabulary::spelling(int32_t id) const {
  if (id >= tokenizer_size_) return added_.at(id - tokenizer_size_);
  return th::collect<std::string>(
      [&](const th_sink* sink) { plugin_.call("spell", plugin_.table().spell, id, sink); });
}

std::vector<std::string> Vocabulary::spellings() const {
  std::vector<std::string> all;
  all.reserve(size());
  for (int32_t id = 0; id < tokenizer_size_; ++id) all.push_back(printable(spelling(id)));
  all.insert(all.end(), added_.begin(), added_.end());
  return all;
}

ChatTemplate Vocabulary::require_chat_template() const {
  const auto found = chat_template_ ? chat_template_ : ChatTemplate::published_with(*this);
  if (!found) {
    refuse(
        "the model has no chat template. Train it with [task.sft], or name a Jinja file in "
        "tokenizer.chat_template.");
  }
  return *found;
}

std::string Vocabulary::source_text(const char* name) const {
  const auto table = plugin_.extension<th_huggingface_tokenizer>(TH_HUGGINGFACE_TOKENIZER);
  return th::collect<std::string>([&](const th_sink* sink) {
    if (table) plugin_.call_if_present("source_file", table->source_file, name, sink);
  });
}

Json Vocabulary::source_file(const char* name) const {
  const std::string text = source_text(name);
  if (text.empty()) return {};
  Json parsed = parse_object<Json>(text);
  if (parsed.is_null()) refuse("{} does not hold a JSON object", name);
  return parsed;
}

}  // namespace trainhost
