#pragma once

#include <thread>

#include "host/model/block_runner.hpp"
#include "host/model/generation_config.hpp"
#include "host/model/pretrained.hpp"

namespace trainhost {

// A model with its weights, vocabulary and languages: all that it takes to use one.
//
// It is built in this order: the vocabulary is made ready, `set_lineage` and `set_languages`,
// `declare`, the master weights are filled, and `bind`.
class Predictor {
 public:
  // Which matrices are kept in bf16 if that changes none of their values, and have no master copy.
  enum class Compact { kNone, kFrozen, kAll };

  // It computes as `train` says, which for a frozen model is not the table of its experiment.
  Predictor(const Experiment& experiment, const TrainConfig& train, const Mesh& mesh);
  Predictor(const Predictor&) = delete;
  Predictor& operator=(const Predictor&) = delete;

  // Also reads the generation config of a published model.
  void set_lineage(Lineage lineage);
  void set_languages(std::vector<std::string> languages) { languages_ = std::move(languages); }
  void add_end_token(int32_t token) { generation_.add_end_token(token); }
  void override_generation(const GenerateConfig& given) { generation_.override_with(given); }
  // Has the model declare its parameters, lets `adjust` freeze them or set their dtypes, and lays
  // them out on the mesh.
  void declare(Compact compact, const std::function<void()>& adjust);
  // Hands the weights to the model plugin, which can then be run from this thread.
  void bind();

  Vocabulary& vocabulary() { return vocabulary_; }
  const Vocabulary& vocabulary() const { return vocabulary_; }
  Parameters& parameters() { return parameters_; }
  const Parameters& parameters() const { return parameters_; }
  const Model& model() const { return model_; }
  const Mesh& mesh() const { return parameters_.mesh(); }
  const BlockRunner& block_runner() const { return *block_runner_; }
  const std::vector<std::string>& languages() const { return languages_; }
  const Lineage& lineage() const { return lineage_; }
  const GenerationConfig& generation() const { return generation_; }

  // Whether a batch computes once what neighbouring sequences start with.
  bool shares_prefixes() const { return shares_prefixes_; }
  // The id, or -1.
  int32_t find_language(std::string_view name) const;
  ExampleRules example_rules() const;
  bool can_run_on_this_thread() const { return computing_thread_ == std::this_thread::get_id(); }

 private:
  Vocabulary vocabulary_;
  Parameters parameters_;
  Model model_;
  std::vector<std::string> languages_;
  Lineage lineage_;
  GenerationConfig generation_;
  int64_t bucket_bytes_;
  bool is_all_fp32_;
  bool shares_prefixes_;
  std::unique_ptr<BlockRunner> block_runner_;
  std::thread::id computing_thread_;
};

}  // namespace trainhost
