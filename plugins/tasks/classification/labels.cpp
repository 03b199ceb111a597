#include "tasks/classification/labels.hpp"

#include <fmt/ranges.h>

#include <textio/names.hpp>
#include <trainhost/error.hpp>

#include "common/unicode.hpp"

namespace tasks::classification {

Labels::Labels(Problem problem, Names names, Spelling spelling)
    : problem_(problem), names_(std::move(names)), spelling_(std::move(spelling)) {
  for (int32_t row = 0; row < std::ssize(names_); ++row) {
    rows_.emplace(names_[row], row);
    folded_rows_.emplace(textio::fold_case(names_[row]), row);
  }
}

std::optional<int32_t> Labels::find(const std::string& label) const {
  if (const auto found = rows_.find(label); found != rows_.end()) return found->second;
  if (const auto found = folded_rows_.find(textio::fold_case(label)); found != folded_rows_.end()) {
    return found->second;
  }
  const std::optional<int32_t> index = unicode::integer<int32_t>(label);
  return spelling_.has_indices && index >= 0 && index < std::ssize(names_) ? index : std::nullopt;
}

std::optional<Target> Labels::read(std::string_view cell) const {
  // Between separators there may be no label, which is an answer too.
  if (cell.empty() && spelling_.separator.empty()) return std::nullopt;
  if (is_nan(cell) && !rows_.contains(std::string(cell))) return std::nullopt;
  const Names items = labels_in(cell, spelling_.separator);
  const auto refuse = [&](const std::string& fault) {
    return th::InputError(fmt::format("the label '{}' {}", unicode::excerpt(cell), fault));
  };
  if (problem_ == Problem::kRegression) {
    const std::optional<double> number = items.size() == 1 ? number_in(items[0]) : std::nullopt;
    if (!number) throw refuse("is not a number. If it stands for none, list it in `missing`.");
    return Target{.number = *number};
  }
  if (problem_ == Problem::kSingleLabel && items.empty()) return std::nullopt;
  if (problem_ == Problem::kSingleLabel && items.size() > 1) {
    throw refuse(R"(is a list of several. Set problem = "multi_label".)");
  }

  Target target;
  const bool has_flag_for_each = items.size() == names_.size() && are_flags(items);
  if (spelling_.is_multi_hot && !has_flag_for_each) {
    throw refuse(fmt::format("must have a 0 or 1 for each of the {} labels", names_.size()));
  }
  // Only with two labels could such a list also be one of indices.
  if (problem_ == Problem::kMultiLabel && has_flag_for_each &&
      (spelling_.is_multi_hot || names_.size() != 2)) {
    for (int32_t row = 0; row < std::ssize(items); ++row) {
      if (items[row] == "1") target.rows.push_back(row);
    }
    return target;
  }
  for (const std::string& item : items) {
    const std::optional<int32_t> row = find(item);
    if (!row) target.unknown.push_back(item);
    if (row && std::ranges::count(target.rows, *row) == 0) target.rows.push_back(*row);
  }
  return target;
}

std::string Labels::describe() const {
  if (problem_ == Problem::kRegression) return "a number";
  constexpr size_t kShown = 8;
  return fmt::format(
      "{} of {} labels{}: {}{}", problem_ == Problem::kMultiLabel ? "any" : "one", names_.size(),
      spelling_.separator.empty() ? "" : fmt::format(", separated by '{}'", spelling_.separator),
      fmt::join(std::span(names_).first(std::min(names_.size(), kShown)), ", "),
      names_.size() > kShown ? ", ..." : "");
}

}  // namespace tasks::classification
