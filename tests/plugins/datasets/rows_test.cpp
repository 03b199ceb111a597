#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <trainhost/limits.hpp>

#include "common/rows/fields.hpp"
#include "common/rows/template.hpp"
#include "scratch_file.hpp"

namespace {

using rows::Format;
using Table = std::vector<rows::Names>;

// The texts of the request's fields, with "null" for none.
Table table_in(const std::string& bytes, Format format,
               const rows::Request& request = {.fields = {"text", "label"}}) {
  const ScratchFile file(bytes);
  const auto reader = rows::open(file.path, format, request);
  Table table;
  while (const auto row = reader->next()) {
    rows::Names& texts = table.emplace_back();
    for (const std::string& field : request.fields) {
      texts.push_back(
          rows::text_in(rows::field_of(*row, field, *reader), field, *reader).value_or("null"));
    }
  }
  return table;
}

const rows::Request kPairs{.fields = {"en", "de"}, .header = false, .positional = {"en", "de"}};

}  // namespace

TEST_CASE("a table gives the same rows however it was saved") {
  const auto [format, saved] = GENERATE(table<Format, std::string>({
      {Format::kCsv, "text,label\n\"a, \"\"b\"\"\nc;\",1\nd,é\n"},
      {Format::kCsv, "\uFEFFLABEL ;Text\r\n1;\"a, \"\"b\"\"\r\nc;\"\r\n\r\né;d\r\n;\r\n"},
      {Format::kCsv, "sep=|\ntext|label|\n\"a, \"\"b\"\"\nc;\"|1|\nd|é|"},
      {Format::kCsv, "text,label\r\"a, \"\"b\"\"\nc;\",1\rd,é"},
      {Format::kCsv, "text, label\n\"a, \"\"b\"\"\nc;\", 1\nd, \"é\"\n"},
      {Format::kCsv, "Report,,\n,,\n# a, b, c\n,text,label\n0,\"a, \"\"b\"\"\nc;\",1\n1,d,é\n"},
      {Format::kCsv, "text,label\n\"a, \"\"b\"\"\nc;\",1\n\uFEFFLabel,Text\né,d\n"},
      {Format::kCsv, "Exported,May\ntext,label\n\"a, \"\"b\"\"\nc;\",1\nd,é\n"},
      {Format::kTsv, "text\tlabel\tnote\n\"a, \"\"b\"\"\nc;\"\t1\nd\té\tx\n"},
      {Format::kTsv, "text\tlabel\n\"a, \"\"b\"\"\nc;\"\t1\nd\té\n"},
      {Format::kJson, R"({"text": "a, \"b\"\nc;", "label": 1, "x": [NaN, -Infinity]})"
                      "\r\n\n\uFEFF"
                      R"({"Label": "\u00e9", "Text": "d"})"},
      {Format::kJson, R"([{"text":"a, \"b\"\nc;","label":1},{"text":"d","label":"é"}])"},
      {Format::kJson, R"([
         {"text": "a, \"b\"\nc;",
          "label": 1, "x": "]}\\"},
         {"text": "d", "label": "é"},
       ])"},
  }));
  CAPTURE(saved);
  CHECK(table_in(saved, format) == Table{{"a, \"b\"\nc;", "1"}, {"d", "é"}});
}

TEST_CASE("text that looks like syntax stays text") {
  CHECK(table_in(R"({"text": "NaN Infinity", "label": NaN})", Format::kJson) ==
        Table{{"NaN Infinity", "null"}});
  CHECK(table_in("text,label\n5\" nail, b\n", Format::kCsv) == Table{{"5\" nail", " b"}});
  CHECK(table_in("text\na, b; c\n\"d\"\n", Format::kCsv, {.fields = {"text"}}) ==
        Table{{"a, b; c"}, {"d"}});
}

TEST_CASE("quotes in TSV are text unless a spreadsheet wrote them") {
  using Case = std::pair<std::string, Table>;
  const auto [saved, expected] = GENERATE(values<Case>({
      {"a\tb\n\"Go\" he said\t\"Geh\"\n", {{"a", "b"}, {"\"Go\" he said", "\"Geh\""}}},
      {"a\tb\n\"Go\"\t\"Geh\"\n", {{"a", "b"}, {"\"Go\"", "\"Geh\""}}},
      {"a\tb\n\"Go\tGeh\nnow\"\tnun\n", {{"a", "b"}, {"\"Go", "Geh"}, {"now\"", "nun"}}},
      {"a\tb\n\"Go\tGeh\"\n", {{"a", "b"}, {"\"Go", "Geh\""}}},
      {"a\tb\n\"Go\nnow\"\tGeh\n", {{"a", "b"}, {"Go\nnow", "Geh"}}},
      {"a\tb\n\"Go\tnow\"\tGeh\n", {{"a", "b"}, {"Go\tnow", "Geh"}}},
      {"a\tb\n\"Go, now\"\t\"Geh, nun\"\n", {{"a", "b"}, {"Go, now", "Geh, nun"}}},
      {"\"a\"\t\"b\"\n\"Go\"\t\"Geh\"\n", {{"a", "b"}, {"Go", "Geh"}}},
  }));
  CAPTURE(saved);
  CHECK(table_in(saved, Format::kTsv, kPairs) == expected);
}

TEST_CASE("a header is not read as data, nor data as a header") {
  for (const char* header : {"", "EN\tDE\n", "Source\tTarget\n", "Pairs\t\n\t\nen\tde\n"}) {
    CHECK(table_in(header + std::string("one\teins\n"), Format::kTsv, kPairs) ==
          Table{{"one", "eins"}});
  }
  CHECK_THROWS_WITH(table_in("Pairs\tMay\nDE\tEN\neins\tone\n", Format::kTsv, kPairs),
                    Catch::Matchers::ContainsSubstring("row 2 looks like a header"));
  CHECK(table_in("id;text\n1;a, text, b\n", Format::kCsv, {.fields = {"text"}}) ==
        Table{{"a, text, b"}});
  CHECK(table_in("a\nb; c\nd\n", Format::kCsv, {.fields = {"1"}, .header = false}) ==
        Table{{"a"}, {"b; c"}, {"d"}});
  CHECK(table_in("a, b;c\nd;e\n", Format::kCsv, kPairs) == Table{{"a, b", "c"}, {"d", "e"}});
  CHECK(table_in("3,a\n4,b\n", Format::kCsv, {.fields = {"2"}, .header = false}) ==
        Table{{"a"}, {"b"}});
}

TEST_CASE("an array is streamed, so it may be larger than a line") {
  const std::string row = R"({"text": "a"},)" + std::string(1 << 20, ' ');
  std::string array = "[";
  for (size_t i = 0; i <= th::kMaxTextMebibytes; ++i) array += row;
  const ScratchFile file(array + "]");
  const auto reader = rows::open(file.path, Format::kJson, {});
  size_t count = 0;
  while (reader->next()) ++count;
  CHECK(count == th::kMaxTextMebibytes + 1);
}

TEST_CASE("a table that is broken or ambiguous is refused with the cause") {
  const auto [format, saved, cause] = GENERATE(table<Format, std::string, std::string>({
      {Format::kCsv, "text,label\na,1\nb, c,2\n", ":3: 3 comma-separated fields for the 2 columns"},
      {Format::kCsv, "text,label\na,1\nb\n", ":3: 1 comma-separated fields"},
      {Format::kCsv, "text,label\n\"a\" b,1\n", ":2: text follows a field's closing quote"},
      {Format::kCsv, "text,label\n\"a,1\nb,2\n", ":2: a quote in the row from line 2 is not"},
      {Format::kCsv, "Report\nbody;label\na;1\n", ":2: no column 'text': the header has 'body'"},
      {Format::kCsv, "text,label,text\na,1,b\n", ":1: the header names 'text' twice"},
      {Format::kCsv, "a,b;c\nd,e;f\n", "either ',' or ';' may separate the fields"},
      {Format::kCsv, "text,label\ncaf\xE9,1\n", ":2: invalid UTF-8 at byte 4"},
      {Format::kTsv, "text\tlabel\n\"a \"\"b\"\"\"\t1\n5\" c\t2\n", ":2: this looks like a spread"},
      {Format::kTsv, "text\tlabel\n\"a, b\"\t1\n", ":2: this looks like a spreadsheet's"},
      {Format::kJson, "[\n{\"text\": \"a\", \"label\": 1},\n", ":3: the JSON array is unfinished"},
      {Format::kJson, "[\n{\"text\": \"a\",\n'label': 1}]", ":2: invalid JSON in line 3"},
      {Format::kJson, R"(["a", "b"])", ":1: found a JSON string"},
      {Format::kJson, R"({"text": "\ud83d", "label": 1})", "surrogate"},
      {Format::kJson, "[" + std::string(1000, '{'), "nests deeper than the limit of 256"},
  }));
  CHECK_THROWS_WITH(table_in(saved, format), Catch::Matchers::ContainsSubstring(cause));
}

TEST_CASE("a template joins fields") {
  const textio::LineReader nowhere("", textio::from_memory(""));
  const auto row =
      rows::Json::parse(R"({"Body": "a", "n": 51.0, "none": null, "l": [{"x": "b"}]})");
  CHECK(rows::Template("{{{body}}} {n}{none} {l.0.x}").render(row, nowhere) == "{a} 51.0 b");
  CHECK(!rows::Template("Question: {none}").render(row, nowhere));
  for (const char* broken : {"{a", "a}", "{}", "{a{b}}"}) {
    CHECK_THROWS_AS(rows::Template(broken), th::OptionError);
  }
}
