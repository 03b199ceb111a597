#pragma once

#include "host/tensor/collectives.hpp"

namespace trainhost {

// Why a run's ranks end early. The first to be put in the store is the cause for them all.
struct Failure {
  int exit_code = 1;
  // Empty if a signal came before there was anything to save.
  std::string message{};

  static std::optional<Failure> find(const Store& store) {
    const std::optional<std::string> text = store.find(kKey);
    return text ? std::optional(parse(*text)) : std::nullopt;
  }

  // Returns the first, which may be another.
  Failure declare(const Store& store) const {
    return parse(store.set_once(kKey, std::to_string(exit_code) + " " + message));
  }

 private:
  static constexpr const char* kKey = "failure";

  static Failure parse(const std::string& text) {
    return {std::stoi(text), text.substr(text.find(' ') + 1)};
  }
};

// The part of the launcher's store that one start of a run uses.
inline Store store_of_attempt(const Store& store, const std::string& attempt) {
  return store.under("trainhost/" + attempt);
}

}  // namespace trainhost
