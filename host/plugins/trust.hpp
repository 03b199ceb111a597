// A run folder may come from anyone, so the code that its config names runs only if this user has
// named the same code in a config of their own. What they have named is remembered by its SHA-256,
// in their state folder, where no run folder can put anything.
#pragma once

#include <string_view>

namespace trainhost {

// Who wrote a key of a config.
enum class Author {
  kUser,
  kRun,
  // A run, on which the user has passed --trust-plugins.
  kTrustedRun,
};

bool is_trusted(std::string_view code);

// Refuses `code` if a run names it and the user never has. `description` names it in the message.
void require_trust(Author author, std::string_view code, std::string_view description);

}  // namespace trainhost
