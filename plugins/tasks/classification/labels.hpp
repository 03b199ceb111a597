// A classifier's labels, and how the cells of its data refer to them.
#pragma once

#include <array>
#include <map>

#include "tasks/classification/cells.hpp"

namespace tasks::classification {

enum class Problem { kSingleLabel, kMultiLabel, kRegression };

// Each problem's name in the option `problem`, and in transformers.
inline constexpr std::array kProblems{"single_label", "multi_label", "regression"};
inline constexpr std::array kProblemTypes{"single_label_classification",
                                          "multi_label_classification", "regression"};

// What one record should be given.
struct Target {
  // The rows of its labels, and its labels that have no row.
  std::vector<int32_t> rows{};
  Names unknown{};
  // For regression.
  double number = 0;
};

class Labels {
 public:
  struct Spelling {
    // Between the labels of one cell.
    std::string separator{};
    // Whether an integer that is no label's name stands for that row.
    bool has_indices = false;
    // Whether every cell has a 0 or 1 for each label.
    bool is_multi_hot = false;
  };

  Labels() = default;
  Labels(Problem problem, Names names, Spelling spelling);

  Problem problem() const { return problem_; }
  // By the row of the output layer.
  const Names& names() const { return names_; }
  const Spelling& spelling() const { return spelling_; }

  // Nothing if the cell says that the record has no label. It refuses a cell that does not suit the
  // problem.
  std::optional<Target> read(std::string_view cell) const;
  // For the user, as in "one of 2 labels: ham, spam".
  std::string describe() const;

 private:
  std::optional<int32_t> find(const std::string& label) const;

  Problem problem_ = Problem::kSingleLabel;
  Names names_;
  Spelling spelling_;
  // By name, and by name without case.
  std::map<std::string, int32_t> rows_, folded_rows_;
};

}  // namespace tasks::classification
