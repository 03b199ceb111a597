#include <zlib.h>
#include <zstd.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <trainhost/limits.hpp>
#include <trainhost/random.hpp>
#include <vector>

#include "common/text_file.hpp"
#include "common/unicode.hpp"
#include "scratch_file.hpp"

namespace {

using namespace std::string_literals;
using Catch::Matchers::ContainsSubstring;
using Lines = std::vector<std::string>;

Lines lines_of(const std::string& bytes) {
  const ScratchFile file(bytes);
  textio::LineReader reader = common::open_lines(file.path);
  Lines lines;
  while (const auto line = reader.next()) lines.emplace_back(*line);
  CHECK(reader.number() == lines.size());
  return lines;
}

std::string gzip(std::string text) {
  z_stream stream{};
  deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = text.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

std::string zstd(std::string text) {
  std::string packed(ZSTD_compressBound(text.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), text.data(), text.size(), 1));
  return packed;
}

std::string utf16(const std::u16string& text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : u"\uFEFF" + text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

}  // namespace

TEST_CASE("a file gives the same lines however it was saved") {
  const std::string saved = GENERATE(
      as<std::string>(), "één\n\n😀 \n", "één\n\n😀 ", "één\r\n\r\n😀 \r\n", "\uFEFFéén\r\n\n😀 ",
      "één\r\r😀 ", "één\r\r😀 \r", "één\r\r😀 \n", "één\r\r\n\r\r\n😀 \r\r\n",
      "\uFEFFéén\n\n\uFEFF😀 \n", utf16(u"één\n\n", false) + utf16(u"😀 ", false),
      utf16(u"één\r\n\r\n😀 \r\n", false), utf16(u"één\n\n😀 ", true));
  const Lines clean{"één", "", "😀 "};
  CHECK(lines_of(saved) == clean);
  for (const auto pack : {gzip, zstd}) {
    for (size_t cut = 0; cut <= saved.size(); ++cut) {
      CHECK(lines_of(pack(saved.substr(0, cut)) + pack(saved.substr(cut))) == clean);
    }
  }
}

TEST_CASE("in a file with line feeds, nothing else ends a line") {
  const std::string line = "a\rb\u2028c\u0085d\f\v\0e\uFEFF"s;
  CHECK(lines_of("x\ry\n" + line + '\n' + line) == Lines{"x\ry", line, line});
  CHECK(lines_of("\xFF\xFE\0\0a\0\0\0"s) == Lines{"a"});
  CHECK(lines_of("").empty());
  CHECK(lines_of("\uFEFF").empty());
  CHECK(lines_of("\n") == Lines{""});
}

TEST_CASE("lines of any length cross the buffers' edges") {
  th::Random random(1);
  Lines lines(60);
  std::string text;
  for (std::string& line : lines) {
    for (size_t size = random.below(size_t{1} << random.below(18)); size > 0; --size) {
      unicode::append(line, (random.chance(0.5) ? U'0' : U'😀') + random.below(64));
    }
    text += line + "\r\n";
  }
  REQUIRE(gzip(text).size() > 200'000);
  for (const std::string& saved : {text, gzip(text), zstd(text)}) CHECK(lines_of(saved) == lines);
}

TEST_CASE("an archive that is cut anywhere, or damaged, is an error") {
  for (const auto pack : {gzip, zstd}) {
    const std::string packed = pack("one\ntwo\nthree\n");
    for (size_t size = 4; size < packed.size(); ++size) {
      CHECK_THROWS_WITH(lines_of(packed.substr(0, size)), ContainsSubstring("cut short"));
      CHECK_THROWS_WITH(lines_of(packed + packed.substr(0, size)), ContainsSubstring("cut short"));
    }
    CHECK_THROWS_WITH(lines_of(packed + "more text\n"), ContainsSubstring("damaged"));
  }
}

TEST_CASE("a wrong encoding is named, with its line") {
  const std::string bad = GENERATE(as<std::string>(), "\xE9 ", "\x80", "\xC0\xAF", "\xED\xA0\x80",
                                   "\xF4\x90\x80\x80", "\xE2\x82");
  CHECK_THROWS_WITH(lines_of("one\ncaf" + bad + "\nthree\n"),
                    ContainsSubstring(".txt:2: invalid UTF-8 at byte 4"));
}

TEST_CASE("a file that cannot be read as it was meant is refused") {
  const auto [saved, cause] = GENERATE(table<std::string, std::string>({
      {utf16(u"one\ntwo\xD800!\nthree\n", false), ".txt:2: invalid UTF-16LE at byte 4"},
      {utf16(u"one\ntwo", true) + '!', ".txt:2: invalid UTF-16BE"},
      {utf16(u"one\ntwo", false).substr(2), "UTF-16 with no byte order mark"},
      {utf16(u"\nодин два", false).substr(2), "UTF-16 with no byte order mark"},
      {"PK\3\4....", "zip"},
      {"one\n" + std::string(th::kMaxTextBytes + 1, 'a'), ".txt:2: the line is longer"},
  }));
  CHECK_THROWS_WITH(lines_of(saved), ContainsSubstring(cause));
}
