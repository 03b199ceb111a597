// JSON lines, with a document in one field of each, or a prompt and what follows it in several.
#include <fmt/format.h>

#include "datasets/json_lines.hpp"

namespace {

using Names = std::vector<std::string>;

class Jsonl {
 public:
  explicit Jsonl(const th::Host& host)
      : columns_(host.get<Names>("columns")),
        fields_(host.find<Names>("field").value_or(columns_)) {
    if (columns_.empty()) throw th::OptionError("columns", "must name at least one");
    for (const std::string& name : columns_) {
      if (name.empty() || name.find('.') != std::string::npos ||
          std::ranges::count(columns_, name) > 1) {
        throw th::OptionError("columns",
                              "must be different names without dots; paths go in `field`");
      }
    }
    if (fields_.size() != columns_.size()) {
      throw th::OptionError("field", fmt::format("must name one field for each of the {} `columns`",
                                                 columns_.size()));
    }
  }

  void describe(th_dataset_info& info) const { info.flags = TH_DATASET_CONTINUED; }

  void read(th::Files files, const th::RecordSink& sink) const {
    for (const th_file& file : files) {
      datasets::LineReader lines(file.path);
      while (const auto object = datasets::next_object(lines, sink)) add(*object, lines, sink);
    }
  }

 private:
  void add(const nlohmann::json& object, const datasets::LineReader& lines,
           const th::RecordSink& sink) const {
    std::vector<th_column> record;
    for (size_t i = 0; i < columns_.size(); ++i) {
      const nlohmann::json& value = datasets::field_of(object, fields_[i], lines, "field");
      if (value.is_null()) {
        sink.skip("null field");
        return;
      }
      record.push_back(
          th::text_column(columns_[i].c_str(), datasets::string_in(value, fields_[i], lines)));
    }
    sink.add(record);
  }

  Names columns_;
  Names fields_;
};

}  // namespace

TH_EXPORT(th::dataset<Jsonl>({
    .name = "jsonl",
    .summary = "JSON lines with a document, or a prompt and its answers, in each",
    .options =
        {
            th::option("columns", TH_OPTION_STRING, "['text']",
                       "The texts of a record, such as prompt and completion; all follow the first",
                       nullptr, TH_OPTION_LIST),
            th::option("field", TH_OPTION_STRING, nullptr,
                       "Each column's field if it has another name, or a path such as turns.0.text",
                       nullptr, TH_OPTION_LIST),
        },
}))
