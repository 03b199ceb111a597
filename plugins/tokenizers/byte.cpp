// One token for each byte.
#include <fmt/format.h>

#include "common/huggingface/byte_level.hpp"
#include "common/huggingface/export_folder.hpp"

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

  // A token's name must be valid UTF-8, so a byte above ASCII is written as <0xNN>.
  std::string spell(int32_t id) const {
    return id < 0x80 ? std::string(1, static_cast<char>(id)) : fmt::format("<0x{:02X}>", id);
  }

  // Exports the tokenizer as byte-level BPE with no merges.
  void write(const huggingface::ExportFolder& folder) const {
    using huggingface::Json;
    Json ids;
    for (int32_t id = 0; id < size(); ++id) {
      ids[huggingface::to_byte_level(std::string(1, static_cast<char>(id)))] = id;
    }
    const Json letters{{"type", "ByteLevel"},
                       {"add_prefix_space", false},
                       {"trim_offsets", false},
                       {"use_regex", false}};
    folder.write_pipeline({{"pre_tokenizer", letters},
                           {"model", {{"type", "BPE"}, {"vocab", ids}, {"merges", Json::array()}}},
                           {"decoder", letters}},
                          folder.added_after(size()), TH_TOKEN_END);
  }
};

}  // namespace

TH_EXPORT(huggingface::exportable_tokenizer<Byte>({
    .name = "byte",
    .summary = "One token for each byte; needs no training and loses nothing",
}))
