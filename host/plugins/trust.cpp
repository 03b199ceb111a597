#include "host/plugins/trust.hpp"

#include <openssl/sha.h>

#include <fstream>

#include "host/support/error.hpp"
#include "host/support/files.hpp"

namespace trainhost {
namespace {

// The empty file whose existence says that the user has named `code`. Empty if they have no home.
fs::path trust_record(std::string_view code) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(code.data()), code.size(), digest.data());
  const fs::path state = user_folder("XDG_STATE_HOME", ".local/state");
  return state.empty() ? state : state / fmt::format("trusted/{:02x}", fmt::join(digest, ""));
}

}  // namespace

bool is_trusted(std::string_view code) {
  std::error_code ignored;
  return fs::exists(trust_record(code), ignored);
}

void require_trust(Author author, std::string_view code, std::string_view description) {
  if (author == Author::kTrustedRun || is_trusted(code)) return;
  if (author == Author::kRun) {
    refuse(
        "the run names {}, which no config of yours has used. It can do all that you can, so add "
        "--trust-plugins only if you trust where the run came from.",
        description);
  }
  // If the folder is read-only, later commands on the run need the flag.
  const fs::path record = trust_record(code);
  std::error_code ignored;
  fs::create_directories(record.parent_path(), ignored);
  const std::ofstream created(record);
}

}  // namespace trainhost
