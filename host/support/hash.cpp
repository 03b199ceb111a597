#include "host/support/hash.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <memory>

namespace trainhost {
namespace {

std::string as_hex(XXH128_hash_t hash) {
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace

std::string hash_of(std::string_view bytes) {
  return as_hex(XXH3_128bits(bytes.data(), bytes.size()));
}

std::string hash_of_file(const fs::path& path) {
  const File file = File::open(path);
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                       XXH3_freeState);
  XXH3_128bits_reset(state.get());
  std::vector<char> block(size_t{1} << 18U);
  const uint64_t size = file.size();
  for (uint64_t offset = 0; offset < size; offset += block.size()) {
    const size_t bytes = std::min<uint64_t>(block.size(), size - offset);
    file.read(offset, block.data(), bytes);
    XXH3_128bits_update(state.get(), block.data(), bytes);
  }
  return as_hex(XXH3_128bits_digest(state.get()));
}

}  // namespace trainhost
