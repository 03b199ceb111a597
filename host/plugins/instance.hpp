#pragma once

#include <trainhost/error.hpp>

#include "host/checkpoint/checkpoint.hpp"
#include "host/config/section.hpp"
#include "host/plugins/values.hpp"
#include "host/support/current_call.hpp"
#include "host/tensor/runtime.hpp"

namespace trainhost {

// A plugin created from one table of the config.
class Instance {
 public:
  explicit Instance(const Section& section);
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  const Section& section() const { return section_; }
  // "task 'clm'", and the plugin's name if it is another.
  const std::string& title() const { return title_; }

  // Calls one of the plugin's functions. What goes wrong is thrown under its name and the call's.
  template <class Function, class... Arguments>
  void call(const char* name, Function function, Arguments... arguments) const {
    const CurrentCall current(title_, name);
    th_error* returned = nullptr;
    th_error* thrown = th::guard([&] { returned = function(instance_, arguments...); });
    if (thrown != nullptr || returned != nullptr) {
      rethrow(name, thrown != nullptr ? thrown : returned);
    }
  }

  // The same, for an optional function.
  template <class Function, class... Arguments>
  void call_if_present(const char* name, Function function, Arguments... arguments) const {
    if (function != nullptr) call(name, function, arguments...);
  }

  // The same, for a function whose last argument receives a tensor.
  template <class Function, class... Arguments>
  th::Tensor tensor_from(const char* name, Function function, Arguments... arguments) const {
    return th::Tensor::from(
        [&](th_tensor** result) { call(name, function, arguments..., result); });
  }

  // Refuses a plugin that lacks a function which it must have: {{"name", is_present}, ...}.
  void require(std::initializer_list<std::pair<const char*, bool>> functions) const;
  // The plugin did not keep to the ABI's rules.
  [[noreturn]] void blame(const char* call, std::string_view complaint) const;

  bool has_state() const { return descriptor().save != nullptr; }
  std::string save() const;
  void load(std::string_view state) const;
  // The same through a checkpoint, in which it has a file if it has state. Null restores nothing.
  void save_into(const fs::path& checkpoint_folder) const;
  void restore(const Checkpoint* checkpoint) const;
  bool is_as_saved_in(const Checkpoint& checkpoint) const;

  template <class Table>
  std::optional<Table> extension(const char* id) const {
    const void* table = descriptor().extension == nullptr ? nullptr : descriptor().extension(id);
    if (table == nullptr) return std::nullopt;
    return th::current(*static_cast<const Table*>(table));
  }

 protected:
  const th_plugin& descriptor() const { return section_.library().descriptor(); }

 private:
  [[noreturn]] void rethrow(const char* call, th_error* error) const;

  const Section& section_;
  std::string title_;
  Value options_;
  th_host host_;
  void* instance_ = nullptr;
};

// An instance with its kind's table of functions.
template <class Table>
class Plugin : public Instance {
 public:
  explicit Plugin(const Section& section)
      : Instance(section),
        table_(th::current(*static_cast<const Table*>(descriptor().functions))) {}

  const Table& table() const { return table_; }

 private:
  Table table_;
};

}  // namespace trainhost
