#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fmt/std.h>

#include <cerrno>
#include <system_error>
#include <trainhost/error.hpp>

namespace trainhost {

// Why the last system call failed.
inline std::string errno_text() { return std::generic_category().message(errno); }

// Throws for a fault in the user's command, config, data or plugin. The exit code is 2.
template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw th::InputError(fmt::format(format, std::forward<Arguments>(arguments)...));
}

// Throws for any other failure. The exit code is 1.
template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw th::Error(TH_ERROR_FAILED, fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace trainhost
