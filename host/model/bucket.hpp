#pragma once

#include "host/model/parameter.hpp"

namespace trainhost {

// Parameters that lie in one flat buffer, and travel between replicas together.
//
//                 this rank updates   and keeps the gradients of   and the weights of
//   plain         all                 all                          all
//   ZeRO-1        its slice           all                          all
//   ZeRO-2        its slice           its slice                    all
//   ZeRO-3        its slice           its slice                    its slice
//
// What it does not keep has memory only while a block that needs it runs.
class Bucket {
 public:
  struct Kind {
    Spread spread;
    th_dtype dtype;
    bool is_trainable;
    int zero;

    bool operator==(const Kind&) const = default;
  };

  Bucket(Kind kind, const Mesh& mesh);

  const Kind& kind() const { return kind_; }
  const std::set<int32_t>& blocks() const { return blocks_; }
  // Whether this rank's pipeline stage has it.
  bool is_held() const { return is_held_; }
  int64_t size() const { return size_; }
  // The memory that it keeps in training.
  int64_t bytes() const;

  void add(Parameter& parameter);
  // Settles each parameter's piece.
  void seal();
  void allocate();
  void allocate_gradients();

  // What this rank updates, and once they are reduced, the gradients of that. Both are TH_F32.
  const th::Tensor& master() const { return master_; }
  const th::Tensor& master_gradients() const { return master_gradients_; }
  // A parameter's piece, in one of those or in a buffer like them. Absent if it is empty.
  th::Tensor piece_in(const th::Tensor& buffer, const Parameter& parameter) const;

  // Makes the weights that are kept follow the masters of all replicas.
  Work publish() const;
  // The same for weights that are not kept.
  void start_fetching();
  void fetch();
  void drop_weights();

  // Around the backward pass of a block that uses it.
  void open_gradients() const;
  void collect_gradients() const;
  // Sums the gradients over the replicas.
  Work reduce_gradients() const;
  // Then over the stages and tensor ranks that have copies of it.
  Work sum_copies() const;
  // Then zeroes those of frozen rows.
  void mask_gradients() const;
  // This rank's term of the squared norm of all gradients, if it has one.
  th::Tensor squared_norm() const;
  void clear_gradients() const;

 private:
  bool has_separate_master() const { return kind_.dtype != TH_F32 || kind_.zero == 3; }
  Work gather() const;

  Kind kind_;
  bool is_held_;
  Group replicas_;
  Group copies_;
  std::vector<Parameter*> members_;
  std::set<int32_t> blocks_;
  int64_t size_ = 0;
  // This rank's share of the buffer, and what it updates: that, all or nothing.
  Range slice_;
  Range updated_;

  th::Tensor weights_, updated_weights_, master_;
  th::Tensor gradients_, sliced_gradients_, master_gradients_;
  std::optional<Work> fetching_;
};

}  // namespace trainhost
