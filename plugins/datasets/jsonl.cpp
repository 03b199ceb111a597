// JSON lines, with a document in one field of each.
#include "datasets/json_lines.hpp"

namespace {

class Jsonl {
 public:
  explicit Jsonl(const th::Host& host) : field_(host.get<std::string>("field")) {}

  void read(th::Files files, const th::RecordSink& sink) const {
    for (const th_file& file : files) {
      datasets::LineReader lines(file.path);
      while (const auto object = datasets::next_object(lines, sink)) {
        const nlohmann::json& value = datasets::field_of(*object, field_, lines, "field");
        if (value.is_null()) {
          sink.skip("null field");
        } else {
          sink.add({th::text_column("text", datasets::string_in(value, field_, lines))});
        }
      }
    }
  }

 private:
  std::string field_;
};

}  // namespace

TH_EXPORT(th::dataset<Jsonl>({
    .name = "jsonl",
    .summary = "JSON lines with a document in each, also in gzip or zstd",
    .options = {th::option("field", TH_OPTION_STRING, "'text'",
                           "The field that holds the text, or a path to it such as turns.0.text")},
}))
