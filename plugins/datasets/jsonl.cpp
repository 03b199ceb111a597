// Reads rows of named fields. A row holds a document in one field, or a prompt and its
// continuations in several.
#include <fmt/format.h>

#include "common/rows/fields.hpp"
#include "common/rows/template.hpp"
#include "datasets/add_record.hpp"
#include "datasets/chat_records.hpp"
#include "datasets/conversation.hpp"

namespace {

using rows::Names;

constexpr const char* kLabel = "label";
constexpr const char* kSecondText = "text_pair";

class Jsonl {
 public:
  static constexpr const char* kEndings = rows::kEndings;

  explicit Jsonl(const th::Host& host)
      : format_(host.get<std::string>("format")),
        columns_(host.get<Names>("columns")),
        is_labelled_(host.get<bool>("labelled")),
        is_chat_(host.get<bool>("chat")),
        kind_(host.get<std::string>("kind")),
        templates_(rows::templates_of(host)),
        request_{.dialect = rows::dialect_of(host), .header = host.get<bool>("header")} {
    const std::optional<Names> fields = host.find<Names>("field");
    // Templates replace the default column, "text".
    if (columns_ == Names{"text"} && !fields && !templates_.empty()) columns_.clear();
    if (is_labelled_ && columns_ == Names{"text"} && !fields)
      request_.optional_fields = {kSecondText};
    if (is_labelled_) place_label(fields.value_or(Names()).size());
    if (has_named_parts() && columns_ == Names{"text"})
      columns_ = chat_columns(fields.value_or(Names()).size());
    assign_fields(fields);
    for (const auto& [column, made] : templates_) {
      std::ranges::copy(made.fields(), std::back_inserter(request_.fields));
      if (std::ranges::count(columns_, column) > 0) continue;
      // The prompt must be the first column, since the others continue it, but a TOML table has no
      // order.
      columns_.insert(column == "prompt" || column == "text" ? columns_.begin() : columns_.end(),
                      column);
    }
    if (has_named_parts()) {
      check_chat_options();
    } else if (columns_.empty()) {
      throw th::OptionError("columns", "must name at least one");
    }
    for (const std::string& name : columns_) {
      if (name.empty() || name.find('.') != std::string::npos ||
          std::ranges::count(columns_, name) > 1) {
        throw th::OptionError(templates_.contains(name) ? "template" : "columns",
                              "must be different names without dots; paths go in `field`");
      }
    }
  }

  void describe(th_dataset_info& info) const {
    info.flags = is_labelled_ ? 0 : TH_DATASET_CONTINUED;
  }

  void read(th::Files files, const th::RecordSink& sink) const {
    rows::Request request = request_;
    request.skip = [&](const char* reason) { sink.skip(reason); };
    for (const th_file& file : files) {
      const rows::Format format = rows::format_of(format_, file.path).value_or(rows::Format::kJson);
      const auto reader = rows::open(file.path, format, request);
      if (is_labelled_) {
        read_labelled(*reader, sink);
      } else if (has_named_parts()) {
        read_chats(*reader, {sink, *reader, format != rows::Format::kJson, is_chat_});
      } else {
        while (const auto row = reader->next()) add(*row, *reader, sink);
      }
    }
  }

 private:
  // Whether each row's own names say what its fields are, unless the config names them.
  bool has_named_parts() const { return is_chat_ || kind_ != "examples"; }

  // The label is the column of that name, or else the last of several. Otherwise it is added.
  void place_label(size_t field_count) {
    if (columns_ == Names{"text"} && field_count == 3) columns_.emplace_back(kSecondText);
    const bool is_missing =
        columns_.size() < std::max<size_t>(field_count, 2) || templates_.contains(kLabel);
    if (is_missing && std::ranges::count(columns_, kLabel) == 0) {
      if (columns_.empty() && templates_.size() == 1 && templates_.contains(kLabel)) {
        columns_.emplace_back("text");
      }
      columns_.emplace_back(kLabel);
    }
    label_ = std::ranges::count(columns_, kLabel) > 0 ? kLabel : columns_.back();
  }

  // The parts that so many entries of `field` stand for.
  Names chat_columns(size_t field_count) const {
    if (field_count == 0) return {};
    if (kind_ == "preferences") {
      return field_count == 2 ? Names{"chosen", "rejected"} : Names{"prompt", "chosen", "rejected"};
    }
    if (kind_ == "prompts")
      return field_count == 1 ? Names{"prompt"} : Names{"prompt", "reference"};
    return field_count == 1 ? Names{"messages"} : Names{"prompt", "completion"};
  }

  void check_chat_options() {
    if (is_labelled_)
      throw th::OptionError(is_chat_ ? "chat" : "kind",
                            "does not go with `labelled`: give each task its own [data] table");
    for (const std::string& column : columns_) {
      if (datasets::is_conversation_part(column)) continue;
      throw th::OptionError(
          templates_.contains(column) ? "template" : "columns",
          fmt::format(
              "names '{}', but a conversation has messages, or prompt "
              "with completion, reference, or chosen and rejected, and perhaps system and tools",
              column));
    }
    // Any other field may be a part of the conversation too.
    request_.fields.clear();
    request_.min_columns = 1;
  }

  void read_chats(rows::Reader& reader, const datasets::ChatRecords& records) const {
    while (const auto row = reader.next()) {
      rows::Json named = rows::Json::object();
      for (const auto& [column, field] : fields_)
        named[column] = rows::field_of(*row, field, reader, "field");
      for (const auto& [column, made] : templates_)
        named[column] = made.render(*row, reader).value_or("");
      if (kind_ == "preferences") {
        records.add_preference(*row, named);
      } else if (kind_ == "prompts") {
        records.add_prompt(*row, named);
      } else {
        records.add_conversation(*row, named);
      }
    }
  }

  // `field` has an entry for each column, or for each that has no template.
  void assign_fields(const std::optional<Names>& given) {
    Names plain = columns_;
    std::erase_if(plain, [&](const std::string& column) { return templates_.contains(column); });
    const Names& fields = given ? *given : plain;
    const Names& owners = fields.size() == columns_.size() ? columns_ : plain;
    if (fields.size() != owners.size()) {
      throw th::OptionError("field", fmt::format("must name one field for each of the {} `columns`",
                                                 columns_.size()));
    }
    for (size_t i = 0; i < owners.size(); ++i) {
      if (templates_.contains(owners[i])) continue;
      fields_[owners[i]] = fields[i];
      request_.fields.push_back(fields[i]);
    }
  }

  std::optional<std::string> text_of(const std::string& column, const rows::Json& row,
                                     const rows::Reader& reader) const {
    if (const auto made = templates_.find(column); made != templates_.end()) {
      return made->second.render(row, reader);
    }
    const std::string& field = fields_.at(column);
    const rows::Json& value = rows::field_of(row, field, reader, "field");
    if (column == label_ && value.is_array()) return value.dump();
    return rows::text_in(value, field, reader);
  }

  // Some rows may lack the label's field. If all do, its name is wrong.
  void read_labelled(rows::Reader& reader, const th::RecordSink& sink) const {
    std::optional<std::string> complaint;
    bool has_label = false;
    while (const auto row = reader.next()) {
      if (!request_.optional_fields.empty() && rows::find_field(*row, kSecondText) != nullptr) {
        reader.fail(R"(the row has a second text. Read it with columns = ["text", "text_pair", )"
                    R"("label"], or leave it out with columns = ["text", "label"])");
      }
      try {
        if (fields_.contains(label_)) rows::field_of(*row, fields_.at(label_), reader, "field");
      } catch (const th::InputError& error) {
        if (!complaint) complaint = error.what();
        sink.skip("no label");
        continue;
      }
      has_label = true;
      add(*row, reader, sink);
    }
    if (complaint && !has_label) throw th::InputError(*complaint);
  }

  void add(const rows::Json& row, const rows::Reader& reader, const th::RecordSink& sink) const {
    Names texts;
    texts.reserve(columns_.size());
    std::vector<th_column> record;
    for (const std::string& column : columns_) {
      std::optional<std::string> text = text_of(column, row, reader);
      if (!text) {
        sink.skip("null field");
        return;
      }
      const std::string& kept = texts.emplace_back(*std::move(text));
      record.push_back(column == label_ ? th::column(kLabel, kept)
                                        : th::text_column(column.c_str(), kept));
    }
    datasets::add_record(sink, record, [&] { return reader.place(); });
  }

  std::string format_;
  Names columns_;
  bool is_labelled_;
  bool is_chat_;
  std::string kind_;
  // The column that is not tokenised, or "".
  std::string label_;
  rows::Templates templates_;
  // The field of each column that has no template.
  std::map<std::string, std::string> fields_;
  rows::Request request_;
};

}  // namespace

TH_EXPORT(th::dataset<Jsonl>({
    .name = "jsonl",
    .summary = "A document, or a prompt and its answers, in each row of JSON, CSV, TSV or Parquet",
    .options =
        {
            th::option("columns", TH_OPTION_STRING, "['text']",
                       "The texts of a record, such as prompt and completion; all follow the first",
                       nullptr, TH_OPTION_LIST),
            th::option("field", TH_OPTION_STRING, nullptr,
                       "Each column's field if it has another name, or a path such as turns.0.text",
                       nullptr, TH_OPTION_LIST),
            rows::kTemplateOption,
            th::option("labelled", TH_OPTION_BOOL, "false",
                       "The column `label`, or else the last, is a label and is not tokenised"),
            th::option(
                "chat", TH_OPTION_BOOL, "false",
                "Each row is a conversation: messages, ShareGPT, Alpaca, or prompt and completion"),
            th::option("kind", TH_OPTION_STRING, "'examples'",
                       "preferences have a chosen and a rejected answer; prompts have none, or a "
                       "reference",
                       "examples|preferences|prompts"),
            th::option("format", TH_OPTION_STRING, "'auto'",
                       "auto: by the file's ending, or else jsonl, which takes JSON arrays too",
                       "auto|jsonl|csv|tsv|parquet"),
            th::option(
                "header", TH_OPTION_BOOL, "true",
                "CSV and TSV files name their columns; if not, the fields are 1, 2 and so on"),
            rows::kDelimiterOption,
            rows::kQuotedOption,
        },
}))
