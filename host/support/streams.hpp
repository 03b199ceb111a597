// The standard streams.
#pragma once

namespace trainhost {

// Opens /dev/null in place of each closed stream, so that no file or socket gets its descriptor.
// Writing to a stdout that was closed still fails.
void reserve_standard_streams();

// Fails if anything that was printed to stdout, now or earlier, could not be written.
void flush_stdout();

}  // namespace trainhost
