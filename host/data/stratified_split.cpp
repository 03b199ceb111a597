#include "host/data/stratified_split.hpp"

#include <cmath>
#include <trainhost/random.hpp>

namespace trainhost {
namespace {

constexpr size_t kMaxStrata = 1U << 14U;

uint64_t hash_of_label(std::string_view label) { return th::subkey(0, label); }

// However small its share, a split gets one record.
uint64_t records_in(double cut, uint64_t total) {
  if (cut == 0 || cut >= 1) return static_cast<uint64_t>(cut);
  return std::max<uint64_t>(std::llround(cut * static_cast<double>(total)), 1);
}

struct Draw {
  bool is_taken;
  // The rank among the records that are not taken.
  uint64_t rank;
};

// The draws do not depend on the run's seed, so that runs can be compared on the same split.
Draw draw(std::string_view split, uint64_t rank, uint64_t total, uint64_t wanted) {
  if (wanted == 0) return {false, rank};
  __extension__ using Wide = unsigned __int128;
  const auto start_of = [&](uint64_t stretch) {
    return static_cast<uint64_t>((Wide{stretch} * total + wanted - 1) / wanted);
  };
  const auto stretch = static_cast<uint64_t>(Wide{rank} * wanted / total);
  const uint64_t taken =
      start_of(stretch) +
      th_random_below(th::subkey(0, split), stretch, start_of(stretch + 1) - start_of(stretch));
  return {rank == taken, rank - stretch - (rank > taken ? 1 : 0)};
}

}  // namespace

void StratifiedSplit::Census::add(std::string_view label) {
  ++total_;
  if (counts_.size() <= kMaxStrata) ++counts_[hash_of_label(label)];
}

StratifiedSplit::StratifiedSplit(const Json& census, double valid, double test)
    : total_(census.at(0)), valid_(records_in(valid, total_)), test_(records_in(test, total_)) {
  const Json& counts = census.at(1);
  if (counts.size() > std::min(kMaxStrata, total_ / 2) || valid_ + test_ + counts.size() > total_) {
    candidates_ = std::max<uint64_t>(total_, 1) - 1;
    return;
  }
  for (const Json& count : counts) {
    strata_[count.at(0)].first_rank = candidates_;
    candidates_ += count.at(1).get<uint64_t>() - 1;
  }
}

std::string_view StratifiedSplit::assign(std::string_view label) {
  Stratum& stratum = strata_.empty() ? everything_ : strata_.at(hash_of_label(label));
  if (stratum.seen++ == 0) return "train";
  // Test is drawn first, so that it stays the same when valid changes.
  const Draw test = draw("test", stratum.first_rank + stratum.seen - 2, candidates_, test_);
  if (test.is_taken) return "test";
  return draw("valid", test.rank, candidates_ - test_, valid_).is_taken ? "valid" : "train";
}

}  // namespace trainhost
