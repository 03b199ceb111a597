// A dataset's methods; dataset.h explains them.
//
//   void read(th::Files files, const th::RecordSink& sink);
//   void describe(th_dataset_info& info);                  // optional
//   std::vector<th_token_run> locate(th::Files files);     // optional
//   std::string locate_mask(const char* path);             // optional
//   static constexpr const char* kEndings = ".srt .vtt";   // optional, as is kPairEndings
#pragma once

#include <trainhost/dataset.h>

#include <initializer_list>
#include <trainhost/plugin.hpp>
#include <trainhost/record.hpp>

namespace th {

using Files = std::span<const th_file>;

class RecordSink {
 public:
  explicit RecordSink(const th_record_sink* sink) : sink_(sink) {}

  void add(std::span<const th_column> columns, uint32_t flags = 0) const {
    const th_record record{columns.data(), columns.size()};
    check(sink_->record(sink_->context, &record, flags));
  }
  void add(std::initializer_list<th_column> columns, uint32_t flags = 0) const {
    add(std::span(columns), flags);
  }
  void skip(const char* reason) const { sink_->skip(sink_->context, reason); }

 private:
  const th_record_sink* sink_;
};

template <class Class>
th_plugin dataset(About about) {
  using detail::on;
  auto table = sized<th_dataset>();
  table.read = [](void* instance, const th_file* files, size_t count, const th_record_sink* sink) {
    return on<Class>(instance, [&](Class& self) { self.read({files, count}, RecordSink(sink)); });
  };
  if constexpr (requires { &Class::describe; }) {
    table.describe = [](void* instance, th_dataset_info* info) {
      return on<Class>(instance, [&](Class& self) { self.describe(*info); });
    };
  }
  if constexpr (requires { &Class::locate; }) {
    table.locate = [](void* instance, const th_file* files, size_t count,
                      const th_token_run_sink* sink) {
      return on<Class>(instance, [&](Class& self) {
        for (const th_token_run& run : self.locate({files, count})) {
          check(sink->run(sink->context, &run));
        }
      });
    };
  }
  if constexpr (requires { &Class::locate_mask; }) {
    table.locate_mask = [](void* instance, const char* path, const th_sink* mask_path) {
      return on<Class>(instance, [&](Class& self) { write(mask_path, self.locate_mask(path)); });
    };
  }
  if constexpr (requires { Class::kEndings; }) table.endings = Class::kEndings;
  if constexpr (requires { Class::kPairEndings; }) table.pair_endings = Class::kPairEndings;
  return detail::describe<Class>(TH_KIND_DATASET, std::move(about), table);
}

}  // namespace th
