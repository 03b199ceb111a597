#include "host/model/warm_start.hpp"

#include <ranges>
#include <set>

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

// The table `option`, from new names to old ones, checked against both.
Renaming renaming_in(const Section& model, const std::string& option, const Names& now,
                     const Names& before) {
  Renaming renaming;
  for (const auto& [name, old_name] : model[option].items()) {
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
// looks like a renaming or another vocabulary, and takes the user's word in the table `option`. Old
// names in `expendable` may always be dropped.
std::vector<int64_t> match_rows(const Names& now, const Names& before, const Names& expendable,
                                const Renaming& renaming, const Section& model,
                                const std::string& option, const char* what) {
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
  if (!added.empty() && !dropped.empty() && !model.has(option)) {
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

class Loader {
 public:
  Loader(const Predictor& predictor, const Pretrained& source, uint64_t seed)
      : model_(predictor.model.plugin().section()),
        source_(source),
        seed_(seed),
        languages_(renaming_in(model_, "language_map", predictor.languages, source.languages())) {
    rows_[TH_ROWS_LANGUAGES] = match_rows(predictor.languages, source.languages(), {}, languages_,
                                          model_, "language_map", "languages");

    const Names tokens = predictor.vocabulary.spellings();
    Names old_tokens = source.spellings();
    if (old_tokens.empty()) {
      note("  it has no tokenizer, so each token takes the row of its id");
      old_tokens = tokens;
    }
    Renaming renaming = renaming_in(model_, "token_map", tokens, old_tokens);
    for (const std::string& token : predictor.vocabulary.added()) {
      renaming.emplace(token, with_language_renamed(token, languages_));
    }
    rows_[TH_ROWS_TOKENS] = match_rows(tokens, old_tokens, source.added_tokens(), renaming, model_,
                                       "token_map", "tokens");
  }

  // Whether the source had it.
  bool load(const th::Parameter& declared, const Shard& shard) {
    for (const std::string& candidate : split(declared.name + " " + declared.inherits, ' ')) {
      const std::string name = with_language_renamed(candidate, languages_);
      const std::optional<Pretrained::Weight> weight = source_.weight(name);
      if (!weight) continue;
      copy(name, *weight, declared, shard);
      ++loaded_;
      if (name != declared.name) mapped_.push_back(fmt::format("{} from {}", declared.name, name));
      return true;
    }
    leave_new(declared, shard);
    return false;
  }

  void leave_new(const th::Parameter& declared, const Shard& shard) {
    initialize(declared, shard, seed_);
    left_new_.push_back(declared.name);
  }

  void report() const {
    if (loaded_ == 0) model_.refuse("init", "has no parameter that this model has");
    note("  loaded: {} tensors", loaded_);
    if (!mapped_.empty()) note("  mapped: {}", some_of(mapped_));
    if (!left_new_.empty()) note("  left new: {}", some_of(left_new_));
    const std::set<std::string>& unused = source_.unread();
    if (!unused.empty()) note("  not used: {}", printable(some_of({unused.begin(), unused.end()})));
  }

 private:
  void copy(const std::string& name, const Pretrained::Weight& weight,
            const th::Parameter& declared, const Shard& shard) {
    const th::Shape& before = weight.shape;
    const bool by_rows = declared.rows != TH_ROWS_PLAIN && !before.empty() && before[0] > 0;
    const auto fixed = std::views::drop(by_rows ? 1 : 0);
    if (before.size() != declared.shape.size() ||
        !std::ranges::equal(before | fixed, declared.shape | fixed)) {
      model_.refuse("init", fmt::format("has '{}' in the shape {}, but this model needs {}", name,
                                        before, declared.shape));
    }
    if (!by_rows) {
      shard.edit(weight.read);
      return;
    }
    if (declared.rows == TH_ROWS_POSITIONS) {
      rows_[TH_ROWS_POSITIONS].resize(declared.shape[0]);
      std::iota(rows_[TH_ROWS_POSITIONS].begin(), rows_[TH_ROWS_POSITIONS].end(), 0);
      if (declared.shape[0] > before[0]) {
        note("  new positions: {} from {} on", declared.name, before[0]);
      }
    }
    copy_rows(weight, declared, shard, rows_[declared.rows]);
  }

  void copy_rows(const Pretrained::Weight& weight, const th::Parameter& declared,
                 const Shard& shard, std::vector<int64_t> rows) const {
    rows.resize(declared.shape[0], -1);
    const auto is_new = [&](int64_t old_row) { return old_row < 0 || old_row >= weight.shape[0]; };
    if (std::ranges::any_of(rows, is_new)) initialize(declared, shard, seed_);
    const int64_t width = element_count(shard.piece.shape) / shard.piece.shape[0];
    shard.edit([&](int64_t start, std::span<float> run) {
      while (!run.empty()) {
        const int64_t row = start / width;
        const int64_t count = std::min(width - start % width, std::ssize(run));
        if (!is_new(rows[row])) weight.read(rows[row] * width + start % width, run.first(count));
        start += count;
        run = run.subspan(count);
      }
    });
  }

  const Section& model_;
  const Pretrained& source_;
  uint64_t seed_;
  Renaming languages_;
  std::map<th_rows, std::vector<int64_t>> rows_;
  size_t loaded_ = 0;
  Names mapped_;
  Names left_new_;
};

}  // namespace

void rename_language_tokens(Predictor& predictor) {
  Renaming to_new;
  for (const auto& [name, old_name] : predictor.model.plugin().section()["language_map"].items()) {
    const bool is_replaced =
        old_name.is_string() && predictor.find_language(old_name.get<std::string>()) < 0;
    if (is_replaced) to_new[old_name] = name;
  }
  for (const std::string& token : Names(predictor.vocabulary.added())) {
    predictor.vocabulary.rename(token, with_language_renamed(token, to_new));
  }
}

void warm_start(Predictor& predictor, const Pretrained& source, uint64_t seed,
                const std::vector<std::string>& kept_new) {
  note("starting from {}", source.folder());
  Loader loader(predictor, source, seed);
  note_changed_options(predictor.model.plugin().section(), source);
  Names stuck;
  const Shards shards = predictor.parameters.shards();
  for (size_t i = 0; i < shards.size(); ++i) {
    const Parameter& parameter = predictor.parameters.all()[i];
    const auto is_above = [&](const std::string& name) {
      return parameter.declared.name.starts_with(name + ".");
    };
    if (std::ranges::any_of(kept_new, is_above)) {
      loader.leave_new(parameter.declared, shards[i]);
    } else if (!loader.load(parameter.declared, shards[i]) && !parameter.is_trainable) {
      stuck.push_back(parameter.declared.name);
    }
  }
  loader.report();
  if (!stuck.empty())
    warn("model.init lacks frozen weights, which stay random: {}", some_of(stuck));
}

}  // namespace trainhost
