#pragma once

#include "host/model/predictor.hpp"

namespace trainhost {

// Starts a model from another's weights, and says what was loaded, mapped and left new. Parameters
// are matched by name, and the rows of tokens and languages by spelling.
class WarmStart {
 public:
  // Matches the declared parameters with those of `source`. Those under the names in `kept_new`,
  // such as "task.tags", are not loaded.
  WarmStart(Predictor& predictor, const Pretrained& source,
            const std::vector<std::string>& kept_new, const std::vector<ClassifierHead>& heads);

  // Adapters leave a model's own weights frozen. This has the parameters and the rows that the
  // source lacks trained all the same. Call it before the parameters are laid out.
  void unfreeze_what_is_new() const;
  // Fills the master weights.
  void load(uint64_t seed) const;

 private:
  // Where a parameter comes from.
  struct Match {
    std::string name;
    // For a table: the stored row that each of its rows starts from, or -1.
    std::vector<int64_t> rows{};
  };

  void match_vocabulary();
  void match_head(const ClassifierHead& head);
  void choose_merging();
  std::optional<std::string> stored_name(const th::Parameter& declared) const;
  Match match(const th::Parameter& declared, const std::string& name) const;
  void report() const;

  Predictor& predictor_;
  const Section& model_;
  const Pretrained& source_;
  // From this run's names to the source's.
  std::map<std::string, std::string> languages_;
  std::map<th_rows, std::vector<int64_t>> rows_;
  // Set if the source's adapters are merged into its weights.
  std::optional<th_adapters> merging_;
  // By the parameter's name. One that is absent starts new.
  std::map<std::string, Match> matches_;
};

// For a vocabulary that came from model.init: where model.language_map renames a language, the
// special tokens that name it are renamed too, so that the tasks add no second one.
void rename_language_tokens(Predictor& predictor);

// Refuses a model that computes differently for each of its languages, if it has several. For a run
// whose tasks name no language.
void check_language_is_clear(const Predictor& predictor);

}  // namespace trainhost
