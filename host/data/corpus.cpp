#include "host/data/corpus.hpp"

#include <trainhost/task.h>

#include "host/data/token_cache.hpp"

namespace trainhost {
namespace {

class Records : public Corpus {
 public:
  Records(const fs::path& folder, const Roles& roles) {
    const Json corpus = Json::parse(read_file(folder / "corpus.json"));
    size_ = corpus.at("records");
    const Json& columns = corpus.at("columns");
    const bool any_has_role = std::ranges::any_of(
        columns, [&](const Json& column) { return roles.contains(column.at("name")); });
    for (const Json& column : columns) {
      const std::string stem = folder / std::to_string(columns_.size());
      const bool holds_tokens = column.at("holds_tokens");
      const bool is_counted = holds_tokens && (!any_has_role || roles.contains(column.at("name")));
      columns_.push_back({name_in_role(column.at("name"), roles), column.at("dtype"), holds_tokens,
                          is_counted, File::open(stem + ".data"), File::open(stem + ".index")});
    }
  }

  uint64_t size() const override { return size_; }

  int64_t tokens_in(uint64_t index) const override {
    uint64_t tokens = 0;
    for (const Stored& column : columns_) {
      tokens += column.is_counted ? column.extent(index).second : 0;
    }
    return static_cast<int64_t>(tokens);
  }

  Record at(uint64_t index, uint64_t /*epoch_key*/) const override {
    Record record;
    for (const Stored& stored : columns_) {
      const auto [start, count] = stored.extent(index);
      const uint64_t offset = start * element_size(stored.dtype);
      Column& column =
          record.emplace_back(stored.name, stored.holds_tokens ? TH_I32 : stored.dtype);
      column.bytes.resize(count * element_size(column.dtype));
      if (stored.holds_tokens) {
        read_ids(stored.data, offset, stored.dtype,
                 {reinterpret_cast<int32_t*>(column.bytes.data()), count});
      } else {
        stored.data.read(offset, column.bytes.data(), column.bytes.size());
      }
    }
    return record;
  }

 private:
  struct Stored {
    std::string name;
    th_dtype dtype;
    bool holds_tokens;
    bool is_counted;
    File data;
    File index;

    // A record's first element, and its number of them.
    std::pair<uint64_t, uint64_t> extent(uint64_t record) const {
      std::array<uint64_t, 2> bounds{};
      index.read(record * sizeof(uint64_t), bounds.data(), sizeof(bounds));
      return {bounds[0], bounds[1] - bounds[0]};
    }
  };

  std::vector<Stored> columns_;
  uint64_t size_ = 0;
};

class Windows : public Corpus {
 public:
  Windows(const std::vector<Dataset::TokenRun>& stream, WindowShape shape, bool training)
      : length_(shape.length), stride_(shape.length - shape.overlap), is_ring_(training) {
    for (const Dataset::TokenRun& run : stream) {
      if (run.count == 0) continue;
      Run& added = runs_.emplace_back(run, File::open(run.path), total_);
      if (!run.mask.empty()) added.mask = File::open(run.mask);
      has_mask_ |= added.mask.has_value();
      total_ += run.count;
    }
  }

  uint64_t size() const override {
    const uint64_t overlap = length_ - stride_;
    if (total_ <= overlap) return 0;
    return (total_ - (is_ring_ ? 0 : overlap) + stride_ - 1) / stride_;
  }
  int64_t tokens_in(uint64_t /*index*/) const override { return static_cast<int64_t>(stride_); }

  Record at(uint64_t index, uint64_t epoch_key) const override {
    uint64_t position = index * stride_ + (is_ring_ ? epoch_key % stride_ : 0);
    th::Tokens window(is_ring_ ? length_ : std::min(length_, total_ - position));
    std::vector<uint8_t> mask(has_mask_ ? window.size() : 0, 1);
    for (std::span rest(window); !rest.empty();) {
      position %= total_;
      const Run& run = *std::prev(std::ranges::upper_bound(runs_, position, {}, &Run::start));
      const uint64_t within = position - run.start;
      const size_t count = std::min<uint64_t>(rest.size(), run.place.count - within);
      read_ids(run.file, run.place.byte_offset + within * element_size(run.place.dtype),
               run.place.dtype, rest.first(count));
      if (run.mask) {
        run.mask->read(run.place.mask_offset + within, &mask[window.size() - rest.size()], count);
      }
      rest = rest.subspan(count);
      position += count;
    }
    Record record{Column::copy_of(th::column(TH_COLUMN_TEXT, window))};
    if (has_mask_) record.push_back(Column::copy_of(th::column(TH_COLUMN_LOSS_MASK, mask)));
    return record;
  }

 private:
  struct Run {
    Dataset::TokenRun place;
    File file;
    uint64_t start;
    std::optional<File> mask{};
  };

  std::vector<Run> runs_;
  uint64_t total_ = 0;
  uint64_t length_;
  uint64_t stride_;
  bool is_ring_;
  bool has_mask_ = false;
};

}  // namespace

std::unique_ptr<Corpus> open_records(const fs::path& folder, const Roles& roles) {
  return std::make_unique<Records>(folder, roles);
}

std::unique_ptr<Corpus> open_windows(const std::vector<Dataset::TokenRun>& stream,
                                     WindowShape shape, bool training) {
  return std::make_unique<Windows>(stream, shape, training);
}

}  // namespace trainhost
