#pragma once

#include "host/train/assembly.hpp"
#include "host/train/share.hpp"

namespace trainhost {

// The optional looks at an update that [health] asks for. All ranks make the same calls.
class Inspector {
 public:
  explicit Inspector(const Assembly& assembly);

  void begin_step(int64_t step);

  // Whether this step's passes are to be run twice.
  bool is_replay_due() const { return replay_every_ > 0 && step_ % replay_every_ == 0; }
  // This rank's gradients, bit for bit.
  Json fingerprint() const;
  void check_replay(const Json& first, std::span<Share* const> shares) const;

  void check_examples(std::span<Share* const> shares) const;
  // Once they are summed. They are `scale` times too large, which in fp16 may overflow.
  void look_at_gradients(const std::vector<bool>& touched, double scale);
  void check_weights(const Instance& optimizer) const;

  // Of each layer's weights and gradients, if this step has measured them.
  std::vector<std::pair<std::string, double>> norms() const {
    return {norms_.begin(), norms_.end()};
  }

 private:
  // What the ranks have found of their pieces: by parameter, then by piece, then by rank.
  using Survey = std::map<std::string, std::map<std::string, std::map<int, Json>>>;

  Shards gradients() const;
  Survey survey(const Shards& shards, const std::function<Json(const th::Tensor&)>& measure) const;
  std::map<std::string, double> squares_by_parameter(const Shards& shards) const;

  const Assembly& assembly_;
  const Parameters& parameters_;
  bool checks_sanity_;
  int64_t replay_every_;
  int64_t norms_every_;
  int64_t step_ = 0;
  bool has_named_untouched_ = false;
  std::map<std::string, double> norms_;
};

}  // namespace trainhost
