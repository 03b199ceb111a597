#include "jinja/printing.hpp"

#include <algorithm>
#include <cmath>

namespace jinja {
namespace {

std::string float_text(double number) {
  if (!std::isfinite(number)) fail("printing infinity or NaN is not implemented");
  const std::string text = fmt::format("{}", number);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

// `escape` gives a character's replacement, or "" to keep it.
template <class Escape>
void append_quoted(Text& out, const Text& text, char quote, const Escape& escape) {
  constexpr std::string_view kControls = "\n\r\t\\";
  constexpr std::string_view kLetters = "nrt\\";
  append(out, {&quote, 1});
  for (const auto [code, begin, end] : characters_of(text.bytes)) {
    const size_t control = kControls.find(text.bytes[begin]);
    std::string written = escape(code);
    if (code == quote) written = {'\\', quote};
    if (control < kLetters.size()) written = {'\\', kLetters[control]};
    append(out, written.empty() ? text.bytes.substr(begin, end - begin) : written,
           text.origins[begin]);
  }
  append(out, {&quote, 1});
}

std::string python_escape(int32_t code) {
  if (code < 0 || is_printable(code)) return "";
  if (code <= 0xFF) return fmt::format("\\x{:02x}", code);
  return code <= 0xFFFF ? fmt::format("\\u{:04x}", code) : fmt::format("\\U{:08x}", code);
}

void append_repr(Text& out, const Value& value);

void append_list_repr(Text& out, const List& list) {
  const bool is_tuple = list.kind == List::Kind::kTuple;
  if (!is_tuple && list.kind != List::Kind::kList) {
    fail("printing a range, a view or a generator is not implemented");
  }
  append(out, is_tuple ? "(" : "[");
  for (const char* separator = ""; const Value& item : list.items) {
    append(out, std::exchange(separator, ", "));
    append_repr(out, item);
  }
  if (is_tuple && list.items.size() == 1) append(out, ",");
  append(out, is_tuple ? ")" : "]");
}

void append_repr(Text& out, const Value& value) {
  spend(kStepCost);
  if (const auto* string = value.as<String>()) {
    const auto has = [&](char letter) { return value.bytes().find(letter) != std::string::npos; };
    if (string->is_safe) append(out, "Markup(");
    append_quoted(out, string->text, has('\'') && !has('"') ? '"' : '\'', python_escape);
    if (string->is_safe) append(out, ")");
  } else if (const auto* list = value.as<List>()) {
    append_list_repr(out, *list);
  } else if (const auto* dict = value.as<Dict>()) {
    append(out, "{");
    for (const char* separator = ""; const auto& [key, item] : dict->items) {
      append(out, std::exchange(separator, ", "));
      append_repr(out, key);
      append(out, ": ");
      append_repr(out, item);
    }
    append(out, "}");
  } else if (value.is<bool>()) {
    append(out, value.is_true() ? "True" : "False");
  } else if (value.is_number()) {
    append(out, value.is<double>() ? float_text(value.number()) : std::to_string(value.integer()));
  } else if (is_absent(value)) {
    append(out, value.is<None>() ? "None" : "Undefined");
  } else {
    fail("printing {} is not implemented", value.description());
  }
}

class JsonWriter {
 public:
  explicit JsonWriter(const JsonStyle& style) : style_(style) {}

  Text take() { return std::move(out_); }

  void write(const Value& value) {
    spend(kStepCost);
    const auto* list = value.as<List>();
    if (value.is<String>()) {
      append_quoted(out_, value.text(), '"', [&](int32_t code) { return escape(code); });
    } else if (list != nullptr &&
               (list->kind == List::Kind::kList || list->kind == List::Kind::kTuple)) {
      write_each("[", list->items, "]", [&](const Value& item) { write(item); });
    } else if (const auto* dict = value.as<Dict>()) {
      write_object(*dict);
    } else if (value.is<bool>()) {
      append(out_, value.is_true() ? "true" : "false");
    } else if (value.is_number()) {
      append_repr(out_, value);
    } else if (value.is<None>()) {
      append(out_, "null");
    } else {
      fail("{} cannot be written as JSON", value.description());
    }
  }

 private:
  std::string escape(int32_t code) const {
    if (code == '\b') return "\\b";
    if (code == '\f') return "\\f";
    if (code < 0 || (code >= ' ' && (code < 0x7F || !style_.ensure_ascii))) return "";
    if (code <= 0xFFFF) return fmt::format("\\u{:04x}", code);
    return fmt::format("\\u{:04x}\\u{:04x}", 0xD7C0 + code / 0x400, 0xDC00 + code % 0x400);
  }

  void write_object(Dict dict) {
    if (style_.sort_keys) {
      std::ranges::stable_sort(dict.items, is_less, &std::pair<Value, Value>::first);
    }
    write_each("{", dict.items, "}", [&](const auto& item) {
      const auto& [key, value] = item;
      if (key.template is<List>()) fail("a tuple cannot be a key in JSON");
      write(key.template is<String>() ? key : Value(to_json(key, {})));
      append(out_, style_.key_separator);
      write(value);
    });
  }

  template <class Items, class WriteItem>
  void write_each(const char* open, const Items& items, const char* close, WriteItem write_item) {
    append(out_, open);
    ++depth_;
    for (const auto& item : items) {
      if (&item != items.data()) append(out_, style_.item_separator);
      break_line();
      write_item(item);
    }
    --depth_;
    if (!items.empty()) break_line();
    append(out_, close);
  }

  void break_line() {
    if (!style_.indent) return;
    spend(depth_);
    append(out_, "\n");
    for (int level = 0; level < depth_; ++level) append(out_, *style_.indent);
  }

  const JsonStyle& style_;
  Text out_;
  int depth_ = 0;
};

}  // namespace

Text to_text(const Value& value) {
  Text text;
  if (value.is<String>()) {
    append(text, value.text());
  } else if (!value.is<Undefined>()) {
    append_repr(text, value);
  }
  return text;
}

Text to_json(const Value& value, const JsonStyle& style) {
  JsonWriter writer(style);
  writer.write(value);
  return writer.take();
}

}  // namespace jinja
