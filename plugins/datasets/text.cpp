// Plain text, as lines, paragraphs or whole files.
#include <fmt/format.h>

#include <trainhost/dataset.hpp>

#include "datasets/identified_line.hpp"

namespace {

class Text {
 public:
  explicit Text(const th::Host& host)
      : split_(host.get<std::string>("split")), ids_(host.get<bool>("ids")) {
    if (ids_ && split_ != "line") throw th::OptionError("ids", "needs split = \"line\"");
  }

  void read(th::Files files, const th::RecordSink& sink) const {
    for (const th_file& file : files) {
      datasets::LineReader lines(file.path);
      if (split_ == "line") {
        read_lines(lines, sink);
      } else {
        read_documents(lines, sink);
      }
    }
  }

 private:
  void read_lines(datasets::LineReader& lines, const th::RecordSink& sink) const {
    while (const auto line = lines.next()) {
      if (ids_) {
        const auto [id, text] = datasets::split_id(*line, lines);
        sink.add({th::text_column("text", text), th::column("id", id)});
      } else {
        sink.add({th::text_column("text", *line)}, lines.number() > 1 ? TH_RECORD_NEXT_LINE : 0);
      }
    }
  }

  void read_documents(datasets::LineReader& lines, const th::RecordSink& sink) const {
    const bool paragraphs = split_ == "paragraph";
    std::string document;
    const auto finish = [&] {
      if (document.empty()) return;
      if (paragraphs) document.pop_back();
      sink.add({th::text_column("text", document)});
      document.clear();
    };
    while (const auto line = lines.next()) {
      if (paragraphs && unicode::trimmed(*line).empty()) {
        finish();
        continue;
      }
      document.append(*line).push_back('\n');
      if (document.size() > datasets::kMaxRecordBytes) {
        lines.fail(fmt::format("the {} is longer than the limit of {} MiB; use split = \"line\"",
                               split_, datasets::kMaxRecordMebibytes));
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
