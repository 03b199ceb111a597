#include <catch2/catch_test_macros.hpp>
#include <trainhost/random.hpp>

#include "host/parallel/launch_info.hpp"
#include "host/parallel/pipeline_link.hpp"
#include "host/parallel/shard.hpp"

namespace trainhost {
namespace {

std::vector<int64_t> indices_of(const ShardSpec& piece) {
  std::vector<int64_t> indices(piece.range.size(), -1);
  piece.for_each_run([&](int64_t start, Range run) {
    std::iota(indices.begin() + run.begin, indices.begin() + run.end, start);
  });
  return indices;
}

TEST_CASE("a piece has its part of each section") {
  const ShardSpec columns{{2, 6}, 1, {4, 2}, 1, 2, {0, 6}};
  CHECK(columns.part_shape() == th::Shape{2, 3});
  CHECK(indices_of(columns) == std::vector<int64_t>{2, 3, 5, 8, 9, 11});
  const ShardSpec rows{{5, 2}, 0, {5}, 1, 2, {1, 4}};
  CHECK(indices_of(rows) == std::vector<int64_t>{5, 6, 7});
}

TEST_CASE("the pieces of all ranks hold each element once") {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    auto dice = [&, counter = uint64_t{0}](uint64_t bound) mutable {
      return static_cast<int32_t>(th_random_below(seed, counter++, bound));
    };
    ShardSpec piece{.shape = {1 + dice(4), 1 + dice(4), 1 + dice(4)},
                    .axis = static_cast<size_t>(dice(3)),
                    .sections = {1 + dice(5), 1 + dice(5)},
                    .parts = 1 + dice(4)};
    piece.shape[piece.axis] = piece.sections[0] + piece.sections[1];
    std::vector<int> holders(element_count(piece.shape));
    for (piece.part = 0; piece.part < piece.parts; ++piece.part) {
      const int64_t size = element_count(piece.part_shape());
      const int64_t cut = dice(size + 1);
      for (const Range shard : {Range{0, cut}, Range{cut, size}}) {
        piece.range = shard;
        for (const int64_t index : indices_of(piece)) ++holders.at(index);
      }
    }
    CHECK(std::ranges::count(holders, 1) == std::ssize(holders));
  }
}

TEST_CASE("stages are as even as the blocks allow, and none is empty") {
  using Bounds = std::vector<int32_t>;
  CHECK(divide_into_stages({1, 4, 4, 4, 4, 1}, 2) == Bounds{0, 3, 6});
  CHECK(divide_into_stages({0, 1, 1, 1, 1, 4}, 2) == Bounds{0, 5, 6});
  CHECK(divide_into_stages({0, 9, 0}, 3) == Bounds{0, 1, 2, 3});
  CHECK(divide_into_stages({3, 2}, 1) == Bounds{0, 2});
}

TEST_CASE("the first of Slurm's hosts is found") {
  CHECK(first_slurm_host("node7") == "node7");
  CHECK(first_slurm_host("a,b") == "a");
  CHECK(first_slurm_host("node[07-09,12],other") == "node07");
  CHECK(first_slurm_host("rack[2,4]-gpu[1-8]") == "rack2-gpu1");
}

}  // namespace
}  // namespace trainhost
