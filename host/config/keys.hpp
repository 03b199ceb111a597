// Ties a key of the config to a member of a struct, so that one declaration serves for checking,
// help, the reference and binding.
#pragma once

#include <functional>
#include <trainhost/plugin.hpp>

#include "host/config/section.hpp"

namespace trainhost {

template <class Type>
inline constexpr bool kIsOptional = false;
template <class Type>
inline constexpr bool kIsOptional<std::optional<Type>> = true;

template <class Type>
inline constexpr bool kIsVector = false;
template <class Type>
inline constexpr bool kIsVector<std::vector<Type>> = true;

template <class Type>
constexpr th_option_type option_type() {
  if (std::is_same_v<Type, bool>) return TH_OPTION_BOOL;
  if (std::is_integral_v<Type>) return TH_OPTION_INT;
  if (std::is_same_v<Type, double>) return TH_OPTION_FLOAT;
  if (std::is_same_v<Type, fs::path>) return TH_OPTION_PATH;
  if (std::is_same_v<Type, Knots>) return TH_OPTION_KNOTS;
  if (std::is_same_v<Type, Json>) return TH_OPTION_TABLE;
  if (std::is_same_v<Type, SplitSource>) return kFilesOption;
  if (std::is_same_v<Type, Blend>) return TH_OPTION_WEIGHTS;
  if (std::is_same_v<Type, LanguagePair>) return kPairOption;
  return TH_OPTION_STRING;
}

// Adds to `option` what follows from the C++ type of its member.
template <class Type>
th_option typed_option(th_option option) {
  if constexpr (kIsOptional<Type> || kIsVector<Type>) {
    if (kIsVector<Type>) option.flags |= TH_OPTION_LIST;
    return typed_option<typename Type::value_type>(option);
  } else {
    if constexpr (std::is_enum_v<Type>) option.allowed = choices(Type{});
    option.type = option_type<Type>();
    return option;
  }
}

// `value` has been checked against the type's option.
template <class Type>
Type from_checked(const Json& value) {
  if constexpr (kIsOptional<Type>) {
    return from_checked<typename Type::value_type>(value);
  } else if constexpr (std::is_enum_v<Type>) {
    return parse_choice<Type>(value).value_or(Type{});
  } else if constexpr (std::is_same_v<Type, Blend>) {
    Blend blend;
    for (const auto& [name, item] : value.items()) {
      if (value.is_object()) blend.emplace(name, Knots::from_checked(item));
      if (value.is_array()) blend.emplace(item.template get<std::string>(), std::nullopt);
    }
    return blend;
  } else if constexpr (requires { Type::from_checked(value); }) {
    return Type::from_checked(value);
  } else {
    return value.get<Type>();
  }
}

// One of the host's keys in a table, and the member of the table's struct that takes its value.
template <class Struct>
struct HostKey {
  template <class Type>
  HostKey(Type Struct::* member, const char* name, const char* fallback, const char* help,
          const char* allowed = nullptr, uint32_t flags = 0)
      : option(
            typed_option<Type>(th::option(name, TH_OPTION_STRING, fallback, help, allowed, flags))),
        assign([member](Struct& config, const Json& value) {
          config.*member = from_checked<Type>(value);
        }) {}

  th_option option;
  std::function<void(Struct&, const Json&)> assign;
};

template <class Struct>
using HostKeys = std::vector<HostKey<Struct>>;

}  // namespace trainhost
