// A tokenizer's methods; tokenizer.h explains them.
//
//   int32_t size() const;
//   th::Tokens encode(std::string_view text, uint32_t flags) const;
//   std::string decode(th::TokenSpan ids, uint32_t flags) const;
//   std::string spell(int32_t id) const;
//   std::optional<int32_t> find_special(std::string_view name) const;   // optional
//   void check(std::string_view text) const;                            // optional
//   th::Tokens encode_markup(std::string_view text, std::span<const uint8_t> is_markup,
//                            uint32_t flags) const;                     // optional
//   std::vector<th_input_part> input_template(int32_t texts) const;     // optional
//   void build(const th::RecordSource& training_data);                  // optional; needs save
#pragma once

#include <trainhost/tokenizer.h>

#include <trainhost/plugin.hpp>
#include <trainhost/record.hpp>

namespace th {

template <class Class>
th_plugin tokenizer(About about) {
  using detail::on;
  auto table = sized<th_tokenizer>();
  table.size = [](void* instance, int32_t* size) {
    return on<Class>(instance, [&](const Class& self) { *size = self.size(); });
  };
  table.encode = [](void* instance, th_string text, uint32_t flags, const th_sink* ids) {
    return on<Class>(instance,
                     [&](const Class& self) { write(ids, self.encode(view(text), flags)); });
  };
  table.decode = [](void* instance, const int32_t* ids, size_t count, uint32_t flags,
                    const th_sink* text) {
    return on<Class>(instance,
                     [&](const Class& self) { write(text, self.decode({ids, count}, flags)); });
  };
  table.spell = [](void* instance, int32_t id, const th_sink* spelling) {
    return on<Class>(instance, [&](const Class& self) { write(spelling, self.spell(id)); });
  };
  if constexpr (requires { &Class::find_special; }) {
    table.find_special = [](void* instance, th_string name, int32_t* id) {
      return on<Class>(
          instance, [&](const Class& self) { *id = self.find_special(view(name)).value_or(*id); });
    };
  }
  if constexpr (requires(const Class& self) { self.check(std::string_view()); }) {
    table.check = [](void* instance, th_string text) {
      return on<Class>(instance, [&](const Class& self) { self.check(view(text)); });
    };
  }
  if constexpr (requires { &Class::encode_markup; }) {
    table.encode_markup = [](void* instance, th_string text, const uint8_t* is_markup,
                             uint32_t flags, const th_sink* ids) {
      return on<Class>(instance, [&](const Class& self) {
        write(ids, self.encode_markup(view(text), {is_markup, text.size}, flags));
      });
    };
  }
  if constexpr (requires { &Class::input_template; }) {
    table.input_template = [](void* instance, int32_t texts, const th_sink* parts) {
      return on<Class>(instance,
                       [&](const Class& self) { write(parts, self.input_template(texts)); });
    };
  }
  if constexpr (requires { &Class::build; }) {
    table.build = [](void* instance, const th_record_source* training_data) {
      return on<Class>(instance, [&](Class& self) { self.build(RecordSource(*training_data)); });
    };
  }
  return detail::describe<Class>(TH_KIND_TOKENIZER, std::move(about), table);
}

}  // namespace th
