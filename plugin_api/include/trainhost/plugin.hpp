// The header-only C++20 wrapper. A plugin is a class, and one line that exports it:
//
//   class Echo {
//    public:
//     explicit Echo(const th::Host& host) : prefix_(host.get<std::string>("prefix")) {}
//     void report(const th_report& report);
//     ...
//   };
//
//   TH_EXPORT(th::logger<Echo>({.name = "echo", .summary = "...", .options = {...}}))
//
// Each kind's header lists its methods. A class with state adds these two:
//
//   std::string save() const;
//   void load(std::string_view state);
#pragma once

#include <trainhost/plugin.h>

#include <optional>
#include <span>
#include <trainhost/error.hpp>
#include <trainhost/tensor.hpp>
#include <vector>

namespace th {

// A TH_OPTION_KNOTS option: a constant, or a piecewise-linear schedule over steps.
struct Knots {
  const th_value* value;

  double at(int64_t step) const { return th_knots_at(value, step); }
};

// A checked option as a bool, a number, a std::string, Knots, or a std::vector of those.
template <class Type>
Type value_as(const th_value& value) {
  if constexpr (std::is_same_v<Type, Knots>) {
    return {&value};
  } else if constexpr (std::is_same_v<Type, std::string>) {
    return std::string(view(value.text));
  } else if constexpr (std::is_floating_point_v<Type>) {
    return static_cast<Type>(value.number);
  } else if constexpr (std::is_integral_v<Type>) {
    return static_cast<Type>(value.integer);
  } else {
    Type items;
    for (const th_value& item : std::span(value.items, value.item_count)) {
      items.push_back(value_as<typename Type::value_type>(item));
    }
    return items;
  }
}

// What the host gives an instance. Copies are cheap, and valid as long as the instance.
class Host {
 public:
  explicit Host(const th_host* host) : host_(host) {}

  std::string_view name() const { return view(host_->name); }

  const th_value& value(const char* option) const { return *host_->option(host_->context, option); }

  template <class Type>
  std::optional<Type> find(const char* option) const {
    const th_value& found = value(option);
    if (found.type == TH_VALUE_UNSET) return std::nullopt;
    if constexpr (std::is_integral_v<Type> && !std::is_same_v<Type, bool>) {
      if (!std::in_range<Type>(found.integer)) throw OptionError(option, "is out of range");
    }
    return value_as<Type>(found);
  }

  template <class Type>
  Type get(const char* option) const {
    if (std::optional<Type> found = find<Type>(option)) return *std::move(found);
    throw OptionError(option, "must be set");
  }

  template <class Table>
  const Table* extension(const char* id) const {
    return static_cast<const Table*>(host_->extension(host_->context, id));
  }

  void note(std::string_view text) const { host_->say(host_->context, TH_NOTE, borrow(text)); }
  void warn(std::string_view text) const { host_->say(host_->context, TH_WARNING, borrow(text)); }

 private:
  const th_host* host_;
};

// A line of the option schema; th_option explains the fields.
constexpr th_option option(const char* name, th_option_type type, const char* fallback,
                           const char* help, const char* allowed = nullptr, uint32_t flags = 0) {
  return {sizeof(th_option), name, type, fallback, allowed, flags, help};
}

// A plugin's metadata; th_plugin explains the fields.
struct About {
  const char* name = nullptr;
  const char* summary = nullptr;
  std::vector<th_option> options{};
  const char* presets = nullptr;
  const char* libtorch = nullptr;
};

namespace detail {

// Runs `body` on the instance, inside `guard`.
template <class Class, class Body>
th_error* on(void* instance, Body&& body) noexcept {
  return guard([&] { std::forward<Body>(body)(*static_cast<Class*>(instance)); });
}

template <class Class>
th_error* create(const th_host* raw, void** instance) {
  return guard([&] {
    const Host host(raw);
    tensor_table = host.extension<th_tensors>(TH_TENSORS);
    if constexpr (std::is_constructible_v<Class, const Host&>) {
      *instance = new Class(host);
    } else {
      *instance = new Class();
    }
  });
}

template <class Class, class Table>
th_plugin describe(const char* kind, About described, const Table& table) {
  static const About about = std::move(described);
  static const Table functions = table;
  auto plugin = sized<th_plugin>();
  plugin.abi_major = TH_ABI_MAJOR;
  plugin.abi_minor = TH_ABI_MINOR;
  plugin.kind = kind;
  plugin.name = about.name;
  plugin.summary = about.summary;
  plugin.libtorch = about.libtorch;
  plugin.options = about.options.data();
  plugin.option_count = about.options.size();
  plugin.presets = about.presets;
  plugin.functions = &functions;
  plugin.create = create<Class>;
  plugin.destroy = [](void* instance) {
    return on<Class>(instance, [](Class& self) { delete &self; });
  };
  if constexpr (requires { &Class::save; }) {
    plugin.save = [](void* instance, const th_sink* state) {
      return on<Class>(instance, [&](Class& self) { write(state, self.save()); });
    };
    plugin.load = [](void* instance, th_string state) {
      return on<Class>(instance, [&](Class& self) { self.load(view(state)); });
    };
  }
  return plugin;
}

}  // namespace detail
}  // namespace th

#define TH_EXPORT(...)                             \
  const th_plugin* trainhost_plugin(void) {        \
    static const th_plugin plugin = (__VA_ARGS__); \
    return &plugin;                                \
  }
