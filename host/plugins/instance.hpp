#pragma once

#include <trainhost/error.hpp>

#include "host/plugins/library.hpp"
#include "host/plugins/values.hpp"
#include "host/support/current_call.hpp"
#include "host/tensor/runtime.hpp"

namespace trainhost {

// One instance of a plugin. Every call into it goes through here, so that errors name the plugin.
class Instance {
 public:
  struct Setup {
    // The name and key of its config table: "clm" and "task.clm".
    std::string name, key;
    std::string title;
    Json options;
    // Throws the error for an option that the plugin has refused.
    std::function<void(const std::string& option, std::string_view complaint)> refuse_option;
  };

  Instance(const Library& library, Setup setup);
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  // "task 'clm'", and the plugin's name if it is another.
  const std::string& title() const { return setup_.title; }

  // Calls one of the plugin's functions. What goes wrong is thrown under its name and the call's.
  template <class Function, class... Arguments>
  void call(const char* name, Function function, Arguments... arguments) const {
    const CurrentCall current(setup_.title, name);
    th_error* returned = nullptr;
    th_error* thrown = th::guard([&] { returned = function(instance_, arguments...); });
    if (thrown != nullptr || returned != nullptr) {
      rethrow(name, thrown != nullptr ? thrown : returned);
    }
  }

  // As `call`, for an optional function.
  template <class Function, class... Arguments>
  void call_if_present(const char* name, Function function, Arguments... arguments) const {
    if (function != nullptr) call(name, function, arguments...);
  }

  // As `call`, for a function whose last argument receives a tensor.
  template <class Function, class... Arguments>
  th::Tensor tensor_from(const char* name, Function function, Arguments... arguments) const {
    return th::Tensor::from(
        [&](th_tensor** result) { call(name, function, arguments..., result); });
  }

  // Refuses a plugin that lacks a function which it must have: {{"name", is_present}, ...}.
  void require(std::initializer_list<std::pair<const char*, bool>> functions) const;
  // Throws the error for a plugin that broke the ABI's rules.
  [[noreturn]] void blame(const char* call, std::string_view complaint) const;

  bool has_state() const { return descriptor().save != nullptr; }
  std::string save() const;
  void load(std::string_view state) const;

  template <class Table>
  std::optional<Table> extension(const char* id) const {
    const void* table = descriptor().extension == nullptr ? nullptr : descriptor().extension(id);
    if (table == nullptr) return std::nullopt;
    return th::current(*static_cast<const Table*>(table));
  }

 protected:
  const th_plugin& descriptor() const { return library_.descriptor(); }

 private:
  [[noreturn]] void rethrow(const char* call, th_error* error) const;

  const Library& library_;
  Setup setup_;
  Value options_;
  th_host host_;
  void* instance_ = nullptr;
};

}  // namespace trainhost
