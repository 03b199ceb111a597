// Plain text, as lines, paragraphs or whole files.
#include <fmt/format.h>

#include <trainhost/limits.hpp>

#include "common/text_file.hpp"
#include "datasets/add_record.hpp"
#include "datasets/identified_line.hpp"

namespace {

class Text {
 public:
  static constexpr const char* kEndings = ".txt .text .md";

  explicit Text(const th::Host& host)
      : split_(host.get<std::string>("split")), ids_(host.get<bool>("ids")) {
    if (ids_ && split_ != "line") throw th::OptionError("ids", "needs split = \"line\"");
  }

  void read(th::Files files, const th::RecordSink& sink) const {
    for (const th_file& file : files) {
      textio::LineReader lines = common::open_lines(file.path);
      if (split_ == "line") {
        read_lines(lines, sink);
      } else {
        read_documents(lines, sink);
      }
    }
  }

 private:
  void read_lines(textio::LineReader& lines, const th::RecordSink& sink) const {
    const auto place = [&] { return lines.place(); };
    while (const auto line = lines.next()) {
      if (ids_) {
        const auto [id, text] = datasets::split_id(*line, lines);
        datasets::add_record(sink, {th::text_column("text", text), th::column("id", id)}, place);
      } else {
        datasets::add_record(sink, {th::text_column("text", *line)}, place,
                             lines.number() > 1 ? TH_RECORD_NEXT_LINE : 0);
      }
    }
  }

  void read_documents(textio::LineReader& lines, const th::RecordSink& sink) const {
    const bool paragraphs = split_ == "paragraph";
    std::string document;
    size_t first = 0;
    size_t last = 0;
    const auto finish = [&] {
      if (document.empty()) return;
      if (paragraphs) document.pop_back();
      datasets::add_record(sink, {th::text_column("text", document)},
                           [&] { return datasets::place_of_lines(lines.name(), first, last); });
      document.clear();
    };
    while (const auto line = lines.next()) {
      if (paragraphs && unicode::trimmed(*line).empty()) {
        finish();
        continue;
      }
      last = lines.number();
      if (document.empty()) first = last;
      document.append(*line).push_back('\n');
      if (document.size() > th::kMaxTextBytes) {
        lines.fail(fmt::format("the {} {}; use split = \"line\"", split_, th::too_long()));
      }
    }
    finish();
  }

  std::string split_;
  bool ids_;
};

}  // namespace

TH_EXPORT(th::dataset<Text>({
    .name = "text",
    .summary = "Plain text, also in gzip or zstd",
    .options =
        {
            th::option("split", TH_OPTION_STRING, "'line'",
                       "What a record is: a line, the lines between blank ones, or a whole file",
                       "line|paragraph|file"),
            th::option("ids", TH_OPTION_BOOL, "false",
                       "Lines read `ID | text`, and each is a document of its own"),
        },
}))
