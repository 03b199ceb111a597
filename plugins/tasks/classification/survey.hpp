// Works out the problem and its labels from the training data.
#pragma once

#include <set>

#include "tasks/classification/labels.hpp"
#include "tasks/library/classifier.hpp"

namespace tasks::classification {

class Survey {
 public:
  // Reads the options `problem`, `labels` and `separator`.
  explicit Survey(const th::Host& host);

  void add(std::string_view cell);

  // The labels are those of the option; or else the `inherited` ones, if they cover the data; or
  // else the data's.
  Labels conclude(const std::optional<HeadLabels>& inherited) const;

 private:
  Problem choose_problem(const std::optional<HeadLabels>& inherited) const;
  std::string find_separator(bool is_needed) const;
  size_t multi_hot_size() const;
  Names names_in_data(const std::string& separator) const;
  std::optional<Labels> adopt(Problem problem, const Names& names, Labels::Spelling spelling) const;
  std::optional<std::string> first_unknown(const Labels& labels) const;

  std::optional<Problem> problem_;
  std::optional<Names> names_;
  std::optional<std::string> separator_;

  size_t count_ = 0;
  // The different cells. The targets of a regression could be as many as the records, so only the
  // first of those is kept.
  std::set<std::string, std::less<>> cells_;
  // The first cell that is a float, and the first that is no number.
  std::optional<std::string> float_, name_;
  bool has_list_ = false;
  // Whether every number is 0 or 1.
  bool is_binary_ = true;
};

}  // namespace tasks::classification
