// The host packs sequences end to end, and a module takes [batch, time]. So each sequence becomes a
// row of a rectangle, and sees no other. A causal module's rows may be padded at their ends, which
// their own tokens cannot see. Any other module gets a rectangle for each length.
#pragma once

#include <trainhost/batch.h>

#include <numeric>
#include <trainhost/error.hpp>

#include "models/exported/graph.hpp"

namespace exported {

struct Rectangle {
  int64_t rows, length;
  // The random key of its first row.
  uint64_t key;
};

struct Rectangles {
  Rectangles(const th_pack& pack, const Graph& graph, bool may_pad)
      : cells_of_tokens(pack.offsets[pack.sequence_count]) {
    const auto length_of = [&](size_t i) -> int64_t {
      return pack.offsets[i + 1] - pack.offsets[i];
    };
    std::vector<size_t> order(pack.sequence_count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{}, length_of);
    for (const size_t sequence : order) {
      const int64_t own = length_of(sequence);
      const int64_t length = std::max(own, graph.time.least);
      if (length > own && !may_pad) {
        throw th::InputError("the module takes at least " + std::to_string(length) +
                             " tokens, and a sequence has " + std::to_string(own));
      }
      // At most a quarter of a row is padding.
      const bool fits =
          !all.empty() && all.back().rows != graph.batch.most &&
          (may_pad ? 4 * length >= 3 * all.back().length : length == all.back().length);
      if (!fits) all.push_back({0, length, pack.keys[sequence]});
      ++all.back().rows;
      for (int64_t column = 0; column < all.back().length; ++column) {
        const int64_t token = pack.offsets[sequence] + std::min(column, own - 1);
        if (column < own) cells_of_tokens[token] = std::ssize(tokens_of_cells);
        tokens_of_cells.push_back(token);
      }
    }
  }

  // Whether the cells are the pack's tokens, in order.
  bool is_pack() const {
    return tokens_of_cells.size() == cells_of_tokens.size() &&
           std::ranges::is_sorted(tokens_of_cells);
  }

  std::vector<Rectangle> all;
  // The cells of all rectangles lie end to end. Padding repeats its row's last token.
  std::vector<int64_t> tokens_of_cells, cells_of_tokens;
};

}  // namespace exported
