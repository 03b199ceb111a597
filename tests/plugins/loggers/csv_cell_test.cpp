#include "loggers/csv_cell.hpp"

#include <catch2/catch_test_macros.hpp>

using loggers::csv_cell;

TEST_CASE("a cell is quoted only if it must be") {
  CHECK(csv_cell("valid/mt/en-de/ca@1") == "valid/mt/en-de/ca@1");
  CHECK(csv_cell("a \"b\",\nc") == "\"a \"\"b\"\",\nc\"");
  CHECK(csv_cell("a\xFF") == "a\xEF\xBF\xBD");
}

TEST_CASE("no part of a cell starts a formula") {
  for (const std::string sign : {"=", "+", "-", "@"}) {
    CHECK(csv_cell(sign + "A1") == "'" + sign + "A1");
  }
  CHECK(csv_cell("  =A1") == "  '=A1");
  CHECK(csv_cell("a;=A1\t+A2") == "a;'=A1\t'+A2");
}
