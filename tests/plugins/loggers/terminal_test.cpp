#include "loggers/terminal.hpp"

#include <catch2/catch_test_macros.hpp>

#include "common/unicode.hpp"

using namespace loggers;

TEST_CASE("the progress line fits every width, and keeps what matters most") {
  const std::vector<std::string> details{"loss 2.3456", "45.6k tokens/s", "1:23 left"};
  for (size_t columns = 1; columns < 200; ++columns) {
    const std::string line = progress_line("step 50/100", 0.5, details, columns);
    CHECK(unicode::code_points(line).size() < columns);
    CHECK(line.starts_with("step 50/100") == (columns > 11));
    CHECK(line.ends_with("1:23 left") == (columns > 51));
  }
}

TEST_CASE("text cannot steer the terminal") {
  CHECK(escaped("\x1B[2J\r\n\a\x7F") == R"(\x1b[2J\x0d\x0a\x07\x7f)");
  CHECK(escaped("\xC2\x9B|\xE2\x80\xA8|\xFF") == R"(\u009b|\u2028|\xff)");
  CHECK(escaped("\tcafé 日本 \\n") == "\tcafé 日本 \\n");
}

TEST_CASE("counts and times are short") {
  CHECK(short_count(950) == "950");
  CHECK(short_count(999.7) == "1k");
  CHECK(short_count(12'345) == "12.3k");
  CHECK(short_count(4.56e6) == "4.56M");
  CHECK(clock_time(59.6) == "1:00");
  CHECK(clock_time(5 * 3600 + 6 * 60 + 7) == "5:06:07");
}
