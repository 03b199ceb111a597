#include "host/model/warm_start.hpp"

#include <ranges>
#include <set>
#include <textio/names.hpp>

#include "host/model/state_dict.hpp"
#include "host/support/messages.hpp"
#include "host/support/text.hpp"

namespace trainhost {
namespace {

using Names = std::vector<std::string>;
using Renaming = std::map<std::string, std::string>;

std::string some_of(const Names& names) {
  constexpr size_t kShown = 6;
  const std::span shown(names.data(), std::min(names.size(), kShown));
  return fmt::format(
      "{}{}", fmt::join(shown, ", "),
      names.size() > kShown ? fmt::format(" and {} more", names.size() - kShown) : "");
}

// model.language_map or model.token_map.
struct NameMap {
  const ModelConfig& model;
  std::string option;
  const Json& table;
};

// The map from new names to old ones, checked against both.
Renaming renaming_in(const NameMap& map, const Names& now, const Names& before) {
  const auto& [model, option, table] = map;
  Renaming renaming;
  for (const auto& [name, old_name] : table.items()) {
    if (std::ranges::count(now, name) == 0) {
      model.refuse(option, fmt::format("maps '{}', which this run lacks", name));
    }
    if (!old_name.is_string() || std::ranges::count(before, old_name.get<std::string>()) == 0) {
      model.refuse(option,
                   fmt::format("maps '{}' to {}, which model.init lacks", name, old_name.dump()));
    }
    note("  mapped: '{}' from {}", name, old_name.dump());
    renaming[name] = old_name;
  }
  return renaming;
}

// A language is also renamed within other names: "decoders.de.head" and "<lang:de>".
std::string with_language_renamed(std::string name, const Renaming& languages) {
  for (const auto& [language, other] : languages) {
    for (const std::string& fenced : {"." + language + ".", ":" + language + ">"}) {
      const size_t found = name.find(fenced);
      if (found != std::string::npos) return name.replace(found + 1, language.size(), other);
    }
  }
  return name;
}

// For each new name, the old row to start from, or -1. Names may be added, or dropped; both at once
// looks like a renaming or another vocabulary, and the user must confirm it in `map`. Old
// names in `expendable` may always be dropped.
std::vector<int64_t> match_rows(const Names& now, const Names& before, const Names& expendable,
                                const Renaming& renaming, const NameMap& map, const char* what) {
  const auto& [model, option, table] = map;
  std::map<std::string, int64_t> old_rows;
  for (int64_t row = 0; row < std::ssize(before); ++row) old_rows.emplace(before[row], row);
  std::vector<int64_t> rows;
  Names added;
  std::set<std::string> dropped(before.begin(), before.end());
  for (const std::string& name : expendable) dropped.erase(name);
  for (const std::string& name : now) {
    const std::string& old_name = renaming.contains(name) ? renaming.at(name) : name;
    dropped.erase(old_name);
    if (rows.size() < before.size() && before[rows.size()] == old_name) {
      rows.push_back(std::ssize(rows));  // Of two tokens spelt alike, each keeps its own row.
    } else if (old_rows.contains(old_name)) {
      rows.push_back(old_rows.at(old_name));
    } else {
      rows.push_back(-1);
      added.push_back(name);
    }
  }
  if (!added.empty() && !dropped.empty() && table.is_null()) {
    const std::string advice = fmt::format(
        "Say which starts from which in model.{} = {{ new = \"old\" }}; with {{}}, all start "
        "anew.{}",
        option,
        option == "token_map" ? " To keep its tokenizer, set tokenizer.from_init = true." : "");
    model.refuse("init",
                 fmt::format("has other {}: it has {}, and this run has {}. {}", what,
                             some_of({dropped.begin(), dropped.end()}), some_of(added), advice));
  }
  if (!added.empty()) note("  new {}: {}", what, some_of(added));
  return rows;
}

// Weights of the same shapes may well be another function, as with another number of heads.
void note_changed_options(const Section& model, const Pretrained& source) {
  const Json now = model.to_json();
  const Json& before = member(source.tables(), "model");
  if (member(before, "plugin") != member(now, "plugin")) return;
  for (const auto& [key, value] : before.items()) {
    if (value.is_null() || model.kind().owns(key) || !now.contains(key) || now[key] == value)
      continue;
    note("  changed: model.{} from {} to {}", key, json_text(value), json_text(now[key]));
  }
}

// Its rows of languages are then taken to be those of this run, in the same order.
bool has_unnamed_languages(const Pretrained& source) {
  return source.is_bare() && source.languages().empty();
}

// The runs of rows that start new.
std::vector<Range> new_runs(const std::vector<int64_t>& rows) {
  std::vector<Range> runs;
  for (int64_t row = 0; row < std::ssize(rows); ++row) {
    if (rows[row] >= 0) continue;
    if (runs.empty() || runs.back().end != row) runs.push_back({row, row});
    ++runs.back().end;
  }
  return runs;
}

// The mean of the stored rows that are kept, or of all if none is. A token that starts from it has
// the mean of the others' logits, so it is at most as likely as an average one.
std::vector<float> mean_row(const Pretrained::Weight& table, std::vector<int64_t> kept) {
  std::erase(kept, -1);
  if (kept.empty()) {
    kept.resize(table.shape[0]);
    std::iota(kept.begin(), kept.end(), 0);
  }
  std::vector<float> row(element_count(table.shape) / table.shape[0]);
  std::vector<double> sums(row.size());
  for (const int64_t index : kept) {
    table.read(index * std::ssize(row), row);
    std::ranges::transform(sums, row, sums.begin(), std::plus{});
  }
  std::ranges::transform(sums, row.begin(), [&](double sum) {
    return static_cast<float>(sum / static_cast<double>(kept.size()));
  });
  return row;
}

void copy_rows(const Pretrained::Weight& table, const std::vector<int64_t>& rows,
               const th::Parameter& declared, const Shard& shard, uint64_t seed) {
  std::vector<float> mean;
  if (std::ranges::count(rows, -1) > 0) {
    // New positions reach no text that the source could read, and must differ from each other.
    if (declared.rows == TH_ROWS_POSITIONS) {
      initialize(declared, shard, seed);
    } else {
      mean = mean_row(table, rows);
    }
  }
  const int64_t width = element_count(declared.shape) / declared.shape[0];
  shard.edit([&](int64_t start, std::span<float> run) {
    while (!run.empty()) {
      const int64_t row = rows[start / width];
      const int64_t column = start % width;
      const int64_t count = std::min(width - column, std::ssize(run));
      if (row >= 0) {
        table.read(row * width + column, run.first(count));
      } else if (!mean.empty()) {
        std::copy_n(mean.begin() + column, count, run.begin());
      }
      start += count;
      run = run.subspan(count);
    }
  });
}

// A new bias, or a new table such as that of languages, is added to what the source computes. From
// zero, it leaves that alone.
bool starts_from_zero(const Parameter& parameter) {
  const th::Parameter& declared = parameter.declared;
  return !parameter.belongs_to_task && !parameter.has_init_rule &&
         (declared.role == TH_ROLE_BIAS ||
          (declared.role == TH_ROLE_EMBEDDING && declared.rows != TH_ROWS_TOKENS));
}

}  // namespace

WarmStart::WarmStart(Predictor& predictor, const Pretrained& source, const Names& kept_new,
                     const std::vector<ClassifierHead>& heads)
    : predictor_(predictor), model_(predictor.model().plugin().section()), source_(source) {
  note("starting from {}", source.folder());
  match_vocabulary();
  note_changed_options(model_, source);
  choose_merging();
  for (const Parameter& each : predictor.parameters().all()) {
    const th::Parameter& declared = each.declared;
    const auto is_above = [&](const std::string& name) {
      return declared.name.starts_with(name + ".");
    };
    if (std::ranges::any_of(kept_new, is_above)) continue;
    if (const auto name = stored_name(declared)) matches_[declared.name] = match(declared, *name);
  }
  if (matches_.empty()) model_.refuse("init", "has no parameter that this model has");
  for (const ClassifierHead& head : heads) match_head(head);
}

void WarmStart::match_head(const ClassifierHead& head) {
  const ClassifierHead stored = source_.classifier(head.kind, head.owner);
  const Names labels = stored.label_names();
  if (source_.checkpoint() != nullptr && labels != head.label_names()) return;
  const auto match_parameter = [&](const char* name, const std::vector<int64_t>& rows) {
    const Parameter* parameter = predictor_.parameters().find(head.parameter(name));
    if (parameter == nullptr) return;
    th::Shape expected = parameter->declared.shape;
    if (!rows.empty()) expected[0] = std::ssize(labels);
    if (source_.shape(stored.parameter(name), merging_) != expected) return;
    matches_[parameter->declared.name] = {stored.parameter(name), rows};
  };
  // A model that is no classifier may still have the dense layer, as BERT has its pooler.
  for (const char* name : {"dense.weight", "dense.bias"}) match_parameter(name, {});

  std::vector<int64_t> rows;
  for (const std::string& label : head.label_names()) {
    auto found = std::ranges::find(labels, label);
    if (found == labels.end()) {
      found = std::ranges::find_if(labels, std::bind_front(textio::same_name, label));
    }
    rows.push_back(found == labels.end() ? -1 : found - labels.begin());
  }
  if (std::ranges::count(rows, -1) == std::ssize(rows)) return;
  for (const char* name : {"head.weight", "head.bias"}) match_parameter(name, rows);
}

void WarmStart::match_vocabulary() {
  const ModelConfig& config = predictor_.model().config();
  const NameMap language_map{config, "language_map", config.language_map};
  const NameMap token_map{config, "token_map", config.token_map};
  const Names old_languages =
      has_unnamed_languages(source_) ? predictor_.languages() : source_.languages();
  languages_ = renaming_in(language_map, predictor_.languages(), old_languages);
  rows_[TH_ROWS_LANGUAGES] =
      match_rows(predictor_.languages(), old_languages, {}, languages_, language_map, "languages");

  const Names tokens = predictor_.vocabulary().spellings();
  if (source_.spellings().empty()) {
    note("  it has no tokenizer, so each token takes the row of its id");
  }
  const Names& old_tokens = source_.spellings().empty() ? tokens : source_.spellings();
  Renaming renaming = renaming_in(token_map, tokens, old_tokens);
  for (const std::string& token : predictor_.vocabulary().added()) {
    renaming.emplace(token, with_language_renamed(token, languages_));
  }
  rows_[TH_ROWS_TOKENS] =
      match_rows(tokens, old_tokens, source_.added_tokens(), renaming, token_map, "tokens");
}

void WarmStart::choose_merging() {
  if (source_.is_bare()) return;
  const Model& model = predictor_.model();
  const std::string before = model.describe_adapters(member(source_.tables(), "model"));
  if (before.empty() || before == model.describe_adapters(model_.to_json())) return;
  note("  merged into the weights: its adapters, {}", printable(before));
  merging_ = model.adapters();
}

std::optional<std::string> WarmStart::stored_name(const th::Parameter& declared) const {
  const auto is_stored = [&](const std::string& name) {
    return source_.shape(name, merging_).has_value();
  };
  std::string own = with_language_renamed(declared.name, languages_);
  if (is_stored(own)) return own;

  // What the decoders of all languages share is stored under the name of only one.
  std::set<std::string> holders;
  for (const std::string& other : source_.languages()) {
    Renaming to_other;
    for (const std::string& language : predictor_.languages()) to_other[language] = other;
    const std::string name = with_language_renamed(declared.name, to_other);
    if (name != declared.name && is_stored(name)) holders.insert(name);
  }
  if (holders.size() == 1) return *holders.begin();

  for (const std::string& relative : split(declared.inherits, ' ')) {
    std::string name = with_language_renamed(relative, languages_);
    if (is_stored(name)) return name;
  }
  return std::nullopt;
}

WarmStart::Match WarmStart::match(const th::Parameter& declared, const std::string& name) const {
  const th::Shape before = source_.shape(name, merging_).value_or(th::Shape());
  const bool by_rows = declared.rows != TH_ROWS_PLAIN && !before.empty() && before[0] > 0;
  const auto fixed = std::views::drop(by_rows ? 1 : 0);
  if (before.size() != declared.shape.size() ||
      !std::ranges::equal(before | fixed, declared.shape | fixed)) {
    model_.refuse("init", fmt::format("has '{}' in the shape {}, but this model needs {}", name,
                                      before, declared.shape));
  }
  if (!by_rows) return {name};
  if (declared.rows == TH_ROWS_LANGUAGES && has_unnamed_languages(source_) &&
      before[0] != declared.shape[0]) {
    model_.refuse("init", fmt::format("has {} rows in '{}', but this run has {}. Name the file's "
                                      "languages in its metadata 'languages', as a JSON list.",
                                      before[0], name, declared.shape[0]));
  }
  if (declared.rows == TH_ROWS_TOKENS && source_.is_bare() && source_.spellings().empty()) {
    // A table may be padded, or have rows for tokens that tasks added.
    constexpr int64_t kMostSpareRows = 1024;
    const int64_t tokens = predictor_.vocabulary().tokenizer_size();
    if (before[0] < tokens || before[0] > declared.shape[0] + kMostSpareRows) {
      model_.refuse(
          "init",
          fmt::format("has {} rows in '{}', but the tokenizer has {} tokens. Use "
                      "the file's own tokenizer, or name its tokens in its metadata 'tokens'.",
                      before[0], name, tokens));
    }
  }

  std::vector<int64_t> rows(declared.shape[0]);
  if (rows_.contains(declared.rows)) {
    rows = rows_.at(declared.rows);
    rows.resize(declared.shape[0], -1);
  } else {
    std::iota(rows.begin(), rows.end(), 0);
    if (declared.shape[0] > before[0]) {
      note("  new positions: {} from {} on", declared.name, before[0]);
    }
  }
  // A tokenizer may have more tokens than its model has rows.
  std::ranges::replace_if(rows, [&](int64_t row) { return row >= before[0]; }, -1);
  return {name, std::move(rows)};
}

void WarmStart::unfreeze_what_is_new() const {
  if (!predictor_.model().has_adapters()) return;
  for (Parameter* each : predictor_.parameters().matching("*")) {
    if (each->is_trainable || each->declared.role == TH_ROLE_BUFFER) continue;
    const auto found = matches_.find(each->declared.name);
    if (found == matches_.end()) {
      each->unfreeze({});
    } else if (std::vector<Range> rows = new_runs(found->second.rows); !rows.empty()) {
      each->unfreeze(std::move(rows));
    }
  }
}

void WarmStart::load(uint64_t seed) const {
  const Shards shards = predictor_.parameters().shards();
  for (size_t i = 0; i < shards.size(); ++i) {
    const Parameter& parameter = predictor_.parameters().all()[i];
    const auto found = matches_.find(parameter.declared.name);
    const std::optional<Pretrained::Weight> weight =
        found == matches_.end() ? std::nullopt : source_.weight(found->second.name, merging_);
    if (!weight) {
      if (load_initial_weight(predictor_.model(), parameter, shards[i])) continue;
      if (!starts_from_zero(parameter)) initialize(parameter.declared, shards[i], seed);
    } else if (found->second.rows.empty()) {
      shards[i].edit(weight->read);
    } else {
      copy_rows(*weight, found->second.rows, parameter.declared, shards[i], seed);
    }
  }
  report();
}

void WarmStart::report() const {
  Names mapped;
  Names left_new;
  Names frozen;
  for (const Parameter& each : predictor_.parameters().all()) {
    const std::string& name = each.declared.name;
    if (!matches_.contains(name)) {
      left_new.push_back(name);
      if (!each.is_trainable && each.declared.role != TH_ROLE_BUFFER) frozen.push_back(name);
    } else if (matches_.at(name).name != name) {
      mapped.push_back(fmt::format("{} from {}", name, matches_.at(name).name));
    }
  }
  note("  loaded: {} tensors", matches_.size());
  if (!mapped.empty()) note("  mapped: {}", some_of(mapped));
  if (!left_new.empty()) note("  left new: {}", some_of(left_new));
  const std::set<std::string>& unused = source_.unread();
  if (!unused.empty()) note("  not used: {}", printable(some_of({unused.begin(), unused.end()})));
  if (!frozen.empty()) {
    warn("model.freeze covers weights that model.init lacks, so they are never trained: {}",
         some_of(frozen));
  }
}

void rename_language_tokens(Predictor& predictor) {
  Renaming to_new;
  for (const auto& [name, old_name] : predictor.model().config().language_map.items()) {
    const bool is_replaced =
        old_name.is_string() && predictor.find_language(old_name.get<std::string>()) < 0;
    if (is_replaced) to_new[old_name] = name;
  }
  for (const std::string& token : Names(predictor.vocabulary().added())) {
    predictor.vocabulary().rename(token, with_language_renamed(token, to_new));
  }
}

void check_language_is_clear(const Predictor& predictor) {
  const Names& languages = predictor.languages();
  const auto is_by_language = [&](const Parameter& each) {
    return each.declared.rows == TH_ROWS_LANGUAGES ||
           each.declared.name.find("." + languages.back() + ".") != std::string::npos;
  };
  if (languages.size() < 2 || std::ranges::none_of(predictor.parameters().all(), is_by_language)) {
    return;
  }
  predictor.model().config().refuse(
      "init", fmt::format("has weights for each of the languages {}, and this run's data names "
                          "none. Set lang in its [data] table.",
                          some_of(languages)));
}

}  // namespace trainhost
