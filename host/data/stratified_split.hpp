#pragma once

#include <map>
#include <string_view>

#include "host/support/json.hpp"

namespace trainhost {

// Cuts valid and test out of records so that each label has its share in every split, whatever the
// records' order. It keeps a count for each label, and nothing for each record.
//
// The records are ranked by label and then by their order. A split of n takes one record at random
// from each of n equal stretches of that ranking.
class StratifiedSplit {
 public:
  // The number of records with each label, by the label's hash.
  class Census {
   public:
    void add(std::string_view label);
    Json to_json() const { return {total_, counts_}; }

   private:
    uint64_t total_ = 0;
    std::map<uint64_t, uint64_t> counts_;
  };

  // `valid` and `test` are as SplitSource::cut.
  StratifiedSplit(const Json& census, double valid, double test);

  uint64_t total() const { return total_; }
  bool leaves_training_data() const { return valid_ + test_ <= candidates_; }
  // The split of the next record. Call it for each of the census's records, in order.
  std::string_view assign(std::string_view label);

 private:
  struct Stratum {
    uint64_t first_rank = 0;
    uint64_t seen = 0;
  };

  uint64_t total_;
  uint64_t valid_;
  uint64_t test_;
  // The records that may be cut. A stratum's first one is always trained on.
  uint64_t candidates_ = 0;
  // It is empty if the labels are too many, as in a regression. All records are then one stratum.
  std::map<uint64_t, Stratum> strata_;
  Stratum everything_;
};

}  // namespace trainhost
