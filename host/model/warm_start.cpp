#include "host/model/warm_start.hpp"

#include <set>

#include "host/support/messages.hpp"
#include "host/support/text.hpp"

namespace trainhost {
namespace {

using Names = std::vector<std::string>;

std::string some_of(const Names& names) {
  constexpr size_t kShown = 6;
  const std::span shown(names.data(), std::min(names.size(), kShown));
  return fmt::format(
      "{}{}", fmt::join(shown, ", "),
      names.size() > kShown ? fmt::format(" and {} more", names.size() - kShown) : "");
}

// For each new name, the old row to start from, or -1. Names may be added, or dropped; both at once
// looks like a renaming or another vocabulary, and takes the user's word in the table `option`.
std::vector<int64_t> match_rows(const Names& now, const Names& before, const Section& model,
                                const std::string& option, const char* what) {
  std::map<std::string, int64_t> old_rows;
  for (int64_t row = 0; row < std::ssize(before); ++row) old_rows.emplace(before[row], row);
  const Json& map = model[option];
  for (const auto& [name, old_name] : map.items()) {
    if (std::ranges::count(now, name) == 0) {
      model.refuse(option, fmt::format("maps '{}', which is none of this run's {}", name, what));
    }
    if (!old_name.is_string() || !old_rows.contains(old_name)) {
      model.refuse(option, fmt::format("maps '{}' to {}, which is none of model.init's {}", name,
                                       old_name.dump(), what));
    }
    note("  mapped: the row of '{}' starts from that of {}", name, old_name.dump());
  }
  std::vector<int64_t> rows;
  Names added;
  std::set<std::string> dropped(before.begin(), before.end());
  for (const std::string& name : now) {
    const std::string old_name = map.contains(name) ? map[name].get<std::string>() : name;
    // Two tokens may be spelt alike, so a row that has not moved is matched with itself.
    const bool has_stayed = rows.size() < before.size() && before[rows.size()] == old_name;
    const auto found = old_rows.find(old_name);
    rows.push_back(has_stayed ? std::ssize(rows) : (found == old_rows.end() ? -1 : found->second));
    if (rows.back() < 0) added.push_back(name);
    dropped.erase(old_name);
  }
  if (!added.empty() && !dropped.empty() && !model.has(option)) {
    model.refuse(
        "init",
        fmt::format(
            "has other {0}: it has {1}, and this run has {2}. Say which new one starts "
            "from which old one in model.{3} = {{ new = \"old\" }}; with {{}}, all start anew.{4}",
            what, some_of({dropped.begin(), dropped.end()}), some_of(added), option,
            option == "token_map" ? " To keep its tokenizer, leave [tokenizer] out." : ""));
  }
  if (!added.empty()) note("  new {}: {}", what, some_of(added));
  return rows;
}

void copy_rows(const th::Tensor& from, const th::Tensor& to, const std::vector<int64_t>& rows) {
  const int64_t old_count = from.shape()[0];
  const int64_t count = std::min(to.shape()[0], std::ssize(rows));
  const int64_t width = from.size() / old_count;
  const std::span<const float> source = from.elements<float>();
  const std::span<float> target = to.elements<float>();
  for (int64_t row = 0; row < count; ++row) {
    if (rows[row] < 0 || rows[row] >= old_count) continue;
    std::ranges::copy(source.subspan(rows[row] * width, width), target.begin() + row * width);
  }
}

}  // namespace

void warm_start(Predictor& predictor, const Checkpoint& source) {
  const Section& model = predictor.model.plugin().section();
  note("starting from {}", source.folder());
  std::map<th_rows, std::vector<int64_t>> rows{
      {TH_ROWS_TOKENS,
       match_rows(predictor.vocabulary.spellings(),
                  Json::parse(source.read(Checkpoint::kVocabulary)), model, "token_map", "tokens")},
      {TH_ROWS_LANGUAGES,
       match_rows(predictor.languages, source["languages"], model, "language_map", "languages")}};
  // A model that names no language has one row for whichever it is given.
  if (predictor.languages.empty() || source["languages"].empty()) {
    rows[TH_ROWS_LANGUAGES].assign(std::max<size_t>(predictor.languages.size(), 1), 0);
  }

  const SafetensorsFile file = source.tensors(source.weights_in_use());
  std::set<std::string> unused;
  for (const auto& [name, entry] : file.entries()) unused.insert(name);
  size_t loaded = 0;
  Names mapped;
  Names left_new;
  for (const Parameter& parameter : predictor.parameters.all()) {
    const th::Parameter& declared = parameter.declared;
    const Names candidates = split(declared.name + " " + declared.inherits, ' ');
    const auto name = std::ranges::find_if(
        candidates, [&](const auto& each) { return file.entries().contains(each); });
    const th::Shape before =
        name == candidates.end() ? th::Shape() : file.entries().at(*name).shape;
    const bool rows_may_differ = declared.rows != TH_ROWS_PLAIN && !before.empty() && before[0] > 0;
    const bool fits = before.size() == declared.shape.size() &&
                      std::equal(before.begin() + (rows_may_differ ? 1 : 0), before.end(),
                                 declared.shape.begin() + (rows_may_differ ? 1 : 0));
    // A task's own head belongs to its data, and starts anew for other data.
    if (name == candidates.end() || (!fits && declared.name.starts_with("task."))) {
      left_new.push_back(declared.name);
      continue;
    }
    if (!fits) {
      model.refuse("init", fmt::format("has '{}' in the shape {}, but this model needs {}", *name,
                                       before, declared.shape));
    }
    if (declared.rows == TH_ROWS_POSITIONS) {
      rows[TH_ROWS_POSITIONS].resize(declared.shape[0]);
      std::iota(rows[TH_ROWS_POSITIONS].begin(), rows[TH_ROWS_POSITIONS].end(), 0);
      if (declared.shape[0] > before[0])
        note("  new positions: {} from {} on", declared.name, before[0]);
    }
    if (rows_may_differ) {
      copy_rows(file.read(*name), parameter.value, rows[declared.rows]);
    } else {
      file.read_into({{*name, parameter.value}});
    }
    unused.erase(*name);
    if (*name == declared.name) {
      ++loaded;
    } else {
      mapped.push_back(fmt::format("{} from {}", declared.name, *name));
    }
  }
  if (loaded == 0 && mapped.empty()) model.refuse("init", "has no parameter that this model has");
  note("  loaded: {} tensors", loaded);
  if (!mapped.empty()) note("  mapped: {}", some_of(mapped));
  if (!left_new.empty()) note("  left new: {}", some_of(left_new));
  if (!unused.empty()) note("  not used: {}", some_of({unused.begin(), unused.end()}));
}

}  // namespace trainhost
