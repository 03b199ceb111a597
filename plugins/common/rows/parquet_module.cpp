#include "common/rows/parquet_module.hpp"

#include <arrow/array/array_base.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/util/utf8.h>
#include <parquet/arrow/reader.h>
#include <parquet/file_reader.h>
#include <parquet/schema.h>

#include <numeric>
#include <trainhost/limits.hpp>

namespace rows {
namespace {

using Json = nlohmann::ordered_json;

void check(const arrow::Status& status) {
  if (!status.ok()) throw std::runtime_error("cannot be read as Parquet: " + status.message());
}

template <class Value>
Value checked(arrow::Result<Value> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

Json text_or_bytes(std::string_view bytes) {
  if (bytes.size() > th::kMaxTextBytes) throw std::runtime_error("a field " + th::too_long());
  return arrow::util::ValidateUTF8(bytes) ? Json(bytes) : Json::binary({});
}

Json convert(const arrow::Scalar& value, int depth) {
  if (depth > th::kMaxJsonDepth) throw std::runtime_error("a field " + th::too_deep());
  if (!value.is_valid) return nullptr;
  const arrow::Type::type type = value.type->id();
  if (arrow::is_base_binary_like(type) || arrow::is_binary_view_like(type)) {
    return text_or_bytes(dynamic_cast<const arrow::BaseBinaryScalar&>(value).view());
  }
  if (const auto* list = dynamic_cast<const arrow::BaseListScalar*>(&value)) {
    Json items = Json::array();
    for (int64_t i = 0; i < list->value->length(); ++i) {
      items.push_back(convert(*checked(list->value->GetScalar(i)), depth + 1));
    }
    return items;
  }
  if (const auto* members = dynamic_cast<const arrow::StructScalar*>(&value)) {
    Json object = Json::object();
    for (int i = 0; i < value.type->num_fields(); ++i) {
      object[value.type->field(i)->name()] = convert(*members->value[i], depth + 1);
    }
    return object;
  }
  if (const auto* category = dynamic_cast<const arrow::DictionaryScalar*>(&value)) {
    return convert(*checked(category->GetEncodedValue()), depth);
  }
  if (const auto* extension = dynamic_cast<const arrow::ExtensionScalar*>(&value)) {
    return convert(*extension->value, depth);
  }
  const std::string text = value.ToString();
  if (arrow::is_floating(type)) {
    // NaN and infinity become null, as they do in JSON files.
    const Json number = Json::parse(text, nullptr, false);
    return number.is_number() ? Json(number.get<double>()) : Json();
  }
  return arrow::is_integer(type) || type == arrow::Type::BOOL ? Json::parse(text) : Json(text);
}

class ArrowFile : public ParquetFile {
 public:
  void open(const std::string& path,
            const std::function<bool(const std::string&)>& is_needed) override {
    constexpr int64_t kBatchRows = 256;
    arrow::util::InitializeUTF8();
    arrow::MemoryPool* pool = arrow::system_memory_pool();
    // With these settings, Arrow holds one page of each column in memory, and not a whole row
    // group.
    parquet::ReaderProperties properties(pool);
    properties.enable_buffered_stream();
    properties.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties arrow_properties(false);
    arrow_properties.set_pre_buffer(false);
    arrow_properties.set_batch_size(kBatchRows);

    parquet::arrow::FileReaderBuilder builder;
    check(builder.OpenFile(path, false, properties));
    file_ = checked(builder.memory_pool(pool)->properties(arrow_properties)->Build());
    const parquet::SchemaDescriptor& schema = *file_->parquet_reader()->metadata()->schema();
    std::vector<int> columns;
    for (int column = 0; column < schema.num_columns(); ++column) {
      const std::string& name = schema.GetColumnRoot(column)->name();
      nulls_[name] = nullptr;
      if (is_needed(name)) columns.push_back(column);
    }
    std::vector<int> row_groups(file_->num_row_groups());
    std::iota(row_groups.begin(), row_groups.end(), 0);
    batches_ = checked(file_->GetRecordBatchReader(row_groups, columns));
  }

  std::optional<Json> next() override {
    while (!batch_ || index_ == batch_->num_rows()) {
      check(batches_->ReadNext(&batch_));
      if (!batch_) return std::nullopt;
      check(batch_->Validate());
      index_ = 0;
    }
    Json row = nulls_;
    for (int column = 0; column < batch_->num_columns(); ++column) {
      row[batch_->column_name(column)] =
          convert(*checked(batch_->column(column)->GetScalar(index_)), 1);
    }
    ++index_;
    return row;
  }

 private:
  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  std::shared_ptr<arrow::RecordBatch> batch_;
  int64_t index_ = 0;
  Json nulls_ = Json::object();
};

}  // namespace

ParquetFile* new_parquet_file() { return new ArrowFile; }

}  // namespace rows
