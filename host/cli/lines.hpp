// Standard input and output, a line at a time.
#pragma once

#include <functional>
#include <span>
#include <string>

namespace trainhost {

// Gets a batch of lines, and the index of its first in the whole input.
using LineVisitor = std::function<void(std::span<const std::string> lines, size_t first)>;

// Reads stdin in batches of at most `batch_size` lines, without their endings or a byte-order mark.
// A batch is cut short when no more input is waiting, so that a person or a program can converse.
// `before_waiting` is called then too.
void for_each_batch_of_lines(
    size_t batch_size, const LineVisitor& visit,
    const std::function<void()>& before_waiting = [] {});

void print_line(std::string_view text);

}  // namespace trainhost
