// Exceptions on the C++ side of the ABI, and their conversion to and from its error values.
#pragma once

#include <trainhost/base.h>

#include <algorithm>
#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace th {

inline std::string_view view(th_string text) { return {text.data, text.size}; }
inline th_string borrow(std::string_view text) { return {text.data(), text.size()}; }

// Returns an ABI struct that is all zero, except for its `struct_size`.
template <class Struct>
constexpr Struct sized() {
  Struct made{};
  made.struct_size = sizeof(Struct);
  return made;
}

// Converts an ABI struct from older or newer headers to our version. Fields that it lacks are zero.
template <class Struct>
Struct current(const Struct& foreign) {
  Struct copy{};
  memcpy(&copy, &foreign, std::min<size_t>(foreign.struct_size, sizeof(Struct)));
  return copy;
}

// Like `current`, for an array whose elements may be smaller or larger than ours.
template <class Struct>
std::vector<Struct> current_array(const Struct* foreign, size_t count) {
  std::vector<Struct> copies(count);
  const auto* bytes = reinterpret_cast<const char*>(foreign);
  for (size_t i = 0; i < count; ++i) {
    copies[i] = current(*reinterpret_cast<const Struct*>(bytes + i * foreign->struct_size));
  }
  return copies;
}

class Error : public std::runtime_error {
 public:
  Error(th_error_code code, const std::string& message, std::string option = {})
      : std::runtime_error(message), code_(code), option_(std::move(option)) {}

  th_error_code code() const { return code_; }
  const std::string& option() const { return option_; }

 private:
  th_error_code code_;
  std::string option_;
};

// The user's config or data is wrong.
class InputError : public Error {
 public:
  explicit InputError(const std::string& message) : Error(TH_ERROR_INPUT, message) {}
};

// The value of one of the plugin's options is wrong. The host says where it was set.
class OptionError : public Error {
 public:
  OptionError(std::string option, const std::string& message)
      : Error(TH_ERROR_INPUT, message, std::move(option)) {}
};

// Throws, and releases, an error that came back over the ABI.
inline void check(th_error* error) {
  if (error == nullptr) return;
  const th_error fields = current(*error);
  const std::string message(view(fields.message));
  std::string option(view(fields.option));
  th_error_release(error);
  throw Error(fields.code, message, std::move(option));
}

// Runs `body` and returns what it throws as an error value, so that no exception crosses the ABI.
template <class Body>
th_error* guard(Body&& body) noexcept {
  try {
    std::forward<Body>(body)();
    return nullptr;
  } catch (const Error& thrown) {
    // The option's name is stored in front of the message, in the same allocation.
    th_error* error = th_fail(thrown.code(), "%s%s", thrown.option().c_str(), thrown.what());
    if (error->release != nullptr) {
      error->option = {error->message.data, thrown.option().size()};
      error->message = th_string_of(error->message.data + thrown.option().size());
    }
    return error;
  } catch (const std::exception& thrown) {
    return th_fail(TH_ERROR_FAILED, "%s", thrown.what());
  } catch (...) {
    return th_fail(TH_ERROR_FAILED, "it threw something that is not a std::exception");
  }
}

namespace detail {

template <auto Method>
struct Thunk;

template <class Class, class... Arguments, void (Class::*Method)(Arguments...)>
struct Thunk<Method> {
  static th_error* call(void* object, Arguments... arguments) noexcept {
    return guard([&] { (static_cast<Class*>(object)->*Method)(arguments...); });
  }
};

template <class Class, class... Arguments, void (Class::*Method)(Arguments...) const>
struct Thunk<Method> {
  static th_error* call(void* object, Arguments... arguments) noexcept {
    return guard([&] { (static_cast<const Class*>(object)->*Method)(arguments...); });
  }
};

}  // namespace detail

// A method as an ABI callback, whose context is the object.
template <auto Method>
inline constexpr auto callback = &detail::Thunk<Method>::call;

// A function object as an ABI callback, whose context is the object's address.
template <class Function>
constexpr auto callback_of(Function& /*function*/) {
  return callback<&Function::operator()>;
}

// Calls `fill` with a sink, and returns what it wrote as a std::string or std::vector.
template <class Container, class Fill>
Container collect(Fill&& fill) {
  std::string bytes;
  auto append = [&](const void* data, size_t size) {
    bytes.append(static_cast<const char*>(data), size);
  };
  const th_sink sink{&append, callback_of(append)};
  std::forward<Fill>(fill)(&sink);
  if constexpr (std::is_same_v<Container, std::string>) {
    return bytes;
  } else {
    Container items(bytes.size() / sizeof(typename Container::value_type));
    std::copy_n(bytes.data(), items.size() * sizeof(items[0]),
                reinterpret_cast<char*>(items.data()));
    return items;
  }
}

// Writes a contiguous container's elements to a sink.
template <class Container>
void write(const th_sink* sink, const Container& items) {
  check(sink->write(sink->context, std::data(items), std::size(items) * sizeof(*std::data(items))));
}

}  // namespace th
