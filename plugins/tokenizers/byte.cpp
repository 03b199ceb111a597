// One token for each byte.
#include <fmt/format.h>

#include <trainhost/tokenizer.hpp>

namespace {

class Byte {
 public:
  int32_t size() const { return 256; }

  th::Tokens encode(std::string_view text, uint32_t /*flags*/) const {
    const auto* bytes = reinterpret_cast<const unsigned char*>(text.data());
    return {bytes, bytes + text.size()};
  }

  std::string decode(th::TokenSpan ids, uint32_t /*flags*/) const {
    return {ids.begin(), ids.end()};
  }

  // A spelling is UTF-8, which a byte beyond ASCII is not.
  std::string spell(int32_t id) const {
    return id < 0x80 ? std::string(1, static_cast<char>(id)) : fmt::format("<0x{:02X}>", id);
  }
};

}  // namespace

TH_EXPORT(th::tokenizer<Byte>({
    .name = "byte",
    .summary = "One token for each byte; needs no training and loses nothing",
}))
