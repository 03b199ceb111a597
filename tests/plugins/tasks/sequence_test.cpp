#include "tasks/library/sequence.hpp"

#include <catch2/catch_test_macros.hpp>

namespace {

std::pair<size_t, size_t> sizes_within(size_t room, size_t first_size, size_t second_size) {
  th::Sequence first{.tokens = th::Tokens(first_size)};
  th::Sequence second{.tokens = th::Tokens(second_size)};
  tasks::truncate_together(first, second, room);
  return {first.tokens.size(), second.tokens.size()};
}

}  // namespace

TEST_CASE("truncate_together cuts only what it must, from the longer side") {
  using Sizes = std::pair<size_t, size_t>;
  CHECK(sizes_within(10, 8, 2) == Sizes(8, 2));
  CHECK(sizes_within(10, 2, 8) == Sizes(2, 8));
  CHECK(sizes_within(10, 20, 3) == Sizes(7, 3));
  CHECK(sizes_within(10, 3, 20) == Sizes(3, 7));
  CHECK(sizes_within(10, 20, 20) == Sizes(5, 5));
}

TEST_CASE("truncate cuts every column, and leaves the absent ones absent") {
  th::Sequence sequence{
      .tokens = {1, 2, 3}, .languages = {4, 5, 6}, .more_integers = {{"spans", {7, 8, 9}}}};
  tasks::truncate(sequence, 2);
  CHECK(sequence.tokens == th::Tokens{1, 2});
  CHECK(sequence.languages == th::Tokens{4, 5});
  CHECK(sequence.more_integers[0].second == th::Tokens{7, 8});
  CHECK(sequence.labels.empty());
}
