#include "tasks/classification/survey.hpp"

#include <fmt/format.h>

#include <map>
#include <textio/names.hpp>

#include "common/unicode.hpp"

namespace tasks::classification {
namespace {

std::optional<Problem> problem_named(std::span<const char* const> names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional(Problem(found - names.begin()));
}

bool has_decimal_comma(const std::string& cell) {
  const std::vector<std::string_view> parts = unicode::split(cell, ',');
  return parts.size() == 2 && unicode::integer<int64_t>(parts[0]) &&
         unicode::integer<int64_t>(parts[1]);
}

// "Spam" beside "spam" is more often a slip than a class of its own.
void refuse_near_duplicates(const Names& names) {
  std::map<std::string, const std::string*> spellings;
  for (const std::string& name : names) {
    std::string folded = textio::fold_case(name);
    if (folded.ends_with('.')) folded.pop_back();
    const auto [first, is_new] = spellings.emplace(folded, &name);
    if (is_new) continue;
    throw th::InputError(fmt::format(
        "the labels '{}' and '{}' differ only in case, Unicode form or a full stop. Spell them "
        "alike, or list all the labels in `labels` if they do differ.",
        unicode::excerpt(*first->second), unicode::excerpt(name)));
  }
}

// transformers' name for the one output of a regression.
constexpr const char* kOutputName = "LABEL_0";

}  // namespace

Survey::Survey(const th::Host& host)
    : problem_(problem_named(kProblems, host.find<std::string>("problem").value_or(""))),
      names_(host.find<Names>("labels")),
      separator_(host.find<std::string>("separator")) {
  if (names_ &&
      (names_->empty() || std::set(names_->begin(), names_->end()).size() < names_->size())) {
    throw th::OptionError("labels", "must name each label once");
  }
  if (separator_ && problem_.value_or(Problem::kMultiLabel) != Problem::kMultiLabel) {
    throw th::OptionError("separator", R"(goes only with problem = "multi_label")");
  }
  if (separator_) problem_ = Problem::kMultiLabel;
  if (problem_ == Problem::kRegression && names_ && names_->size() > 1) {
    throw th::OptionError("labels", "can name only the one output of a regression");
  }
}

void Survey::add(std::string_view cell) {
  if (cell.empty()) return;
  ++count_;
  const bool is_number = number_in(cell).has_value();
  if (!is_number && !is_nan(cell) && !name_) name_ = cell;
  if (is_float(cell) && !float_) float_ = cell;
  is_binary_ &= !is_number || number_in(cell) == 0 || number_in(cell) == 1;
  has_list_ |= list_in(cell).has_value();
  const bool is_regression =
      problem_ == Problem::kRegression || (!problem_ && !names_ && float_ && !is_binary_);
  if (!is_number || !is_regression || cells_.empty()) cells_.emplace(cell);
}

Problem Survey::choose_problem(const std::optional<HeadLabels>& inherited) const {
  if (problem_) return *problem_;
  if (float_ && name_ && !names_) {
    throw th::OptionError(
        "problem", fmt::format("must be set, since the labels include both the number {} and '{}'. "
                               "If that stands for no label, list it in `missing`.",
                               *float_, unicode::excerpt(*name_)));
  }
  const auto comma = std::ranges::find_if(cells_, has_decimal_comma);
  const auto is_numeric = [](const std::string& cell) {
    return has_decimal_comma(cell) || number_in(cell);
  };
  if (comma != cells_.end() && !names_ && std::ranges::all_of(cells_, is_numeric)) {
    throw th::OptionError("problem", fmt::format("must be set, since '{}' may be two labels or a "
                                                 "number. A number needs a decimal point.",
                                                 *comma));
  }
  if (has_list_ || !find_separator(false).empty()) return Problem::kMultiLabel;
  if (names_) return Problem::kSingleLabel;
  // pandas writes a column of 0 and 1 as floats once it has a gap.
  if (float_ && !is_binary_) return Problem::kRegression;
  if (!inherited) return Problem::kSingleLabel;
  if (inherited->problem_type == kProblemTypes[1] &&
      adopt(Problem::kMultiLabel, inherited->names, {})) {
    return Problem::kMultiLabel;
  }
  return inherited->names.size() == 1 && !name_ ? Problem::kRegression : Problem::kSingleLabel;
}

// Unless one `is_needed`, a separator must show the cells to be combinations of fewer labels.
std::string Survey::find_separator(bool is_needed) const {
  if (separator_ || has_list_) return separator_.value_or("");
  for (const char* separator : {"|", ";", ","}) {
    const auto has_it = [&](const std::string& cell) {
      return cell.find(separator) != std::string::npos;
    };
    if (std::ranges::none_of(cells_, has_it)) continue;
    if (is_needed || names_in_data(separator).size() < names_in_data("").size()) return separator;
  }
  return "";
}

// 0 unless every cell is a vector of that many flags.
size_t Survey::multi_hot_size() const {
  const std::string separator = find_separator(true);
  std::set<size_t> sizes;
  for (const std::string& cell : cells_) {
    if (is_nan(cell)) continue;
    const Names items = labels_in(cell, separator);
    if (!are_flags(items)) return 0;
    sizes.insert(items.size());
  }
  return sizes.size() == 1 && *sizes.begin() > 1 ? *sizes.begin() : 0;
}

// Numbers are sorted by value, so that the labels 0 to n have those rows.
Names Survey::names_in_data(const std::string& separator) const {
  std::set<std::string> found;
  for (const std::string& cell : cells_) {
    if (is_nan(cell) && (!name_ || has_list_)) continue;
    for (std::string& label : labels_in(cell, separator)) found.insert(std::move(label));
  }
  Names names(found.begin(), found.end());
  const auto is_number = [](const std::string& name) { return number_in(name).has_value(); };
  if (std::ranges::all_of(names, is_number)) std::ranges::stable_sort(names, {}, number_in);
  return names;
}

std::optional<std::string> Survey::first_unknown(const Labels& labels) const {
  for (const std::string& cell : cells_) {
    const std::optional<Target> target = labels.read(cell);
    if (target && !target->unknown.empty()) return target->unknown[0];
  }
  return std::nullopt;
}

std::optional<Labels> Survey::adopt(Problem problem, const Names& names,
                                    Labels::Spelling spelling) const {
  if (problem == Problem::kSingleLabel && names.size() < 2) return std::nullopt;
  if (spelling.is_multi_hot && multi_hot_size() != names.size()) return std::nullopt;
  // Integers that do not run over all the rows are another task's.
  const Names own = names_in_data(spelling.separator);
  spelling.has_indices =
      own.empty() || (own.front() == "0" && own.back() == std::to_string(names.size() - 1));
  Labels labels(problem, names, std::move(spelling));
  return first_unknown(labels) ? std::nullopt : std::optional(std::move(labels));
}

Labels Survey::conclude(const std::optional<HeadLabels>& inherited) const {
  const Problem problem = choose_problem(inherited);
  if (problem == Problem::kRegression) {
    const bool inherits = inherited && inherited->names.size() == 1;
    Labels labels(problem, names_.value_or(inherits ? inherited->names : Names{kOutputName}), {});
    first_unknown(labels);  // It refuses what is no number.
    return labels;
  }

  Labels::Spelling spelling;
  const size_t flags = problem == Problem::kMultiLabel ? multi_hot_size() : 0;
  if (problem == Problem::kMultiLabel) {
    spelling = {.separator = find_separator(true), .is_multi_hot = flags > 0};
  }
  if (names_) {
    spelling.has_indices = true;
    Labels labels(problem, *names_, spelling);
    const std::optional<std::string> unknown = first_unknown(labels);
    if (!unknown) return labels;
    throw th::OptionError("labels", fmt::format("lacks '{}', which the training data has",
                                                unicode::excerpt(*unknown)));
  }
  if (auto adopted = inherited ? adopt(problem, inherited->names, spelling) : std::nullopt) {
    return *std::move(adopted);
  }

  Names names = flags > 0 ? Names() : names_in_data(spelling.separator);
  while (names.size() < flags) names.push_back(std::to_string(names.size()));
  if (names.empty()) throw th::InputError("its training data has no labels");
  if (const auto share = std::ranges::find_if(names, is_float); has_list_ && share != names.end()) {
    throw th::InputError(
        fmt::format("a list of labels has the number {}, but it must hold names, indices, or a 0 "
                    "or 1 for each label",
                    *share));
  }
  if (names.size() == 1 && problem == Problem::kSingleLabel) {
    throw th::InputError(
        fmt::format("its training data has only the label '{}'", unicode::excerpt(names[0])));
  }
  constexpr size_t kFewRecords = 50;
  if (!problem_ && problem == Problem::kSingleLabel && count_ > kFewRecords &&
      names.size() > count_ * 9 / 10) {
    throw th::OptionError(
        "problem", fmt::format("must be set, since {} records have {} different labels, such as "
                               "'{}'. Is that the right column?",
                               count_, names.size(), unicode::excerpt(names[0])));
  }
  refuse_near_duplicates(names);
  Labels labels(problem, std::move(names), spelling);
  first_unknown(labels);  // It refuses a list of several where one is wanted.
  return labels;
}

}  // namespace tasks::classification
