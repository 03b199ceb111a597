// Stands in for the unknown tokenizer of a token file: its text is the ids themselves.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <trainhost/tokenizer.hpp>

#include "common/unicode.hpp"

namespace {

class Ids {
 public:
  explicit Ids(const th::Host& host)
      : size_(host.get<int32_t>("vocab_size")), end_(host.find<int32_t>("eos_id")) {
    if (end_ >= size_) {
      throw th::OptionError("eos_id", fmt::format("must be below vocab_size, {}", size_));
    }
  }

  int32_t size() const { return size_; }

  th::Tokens encode(std::string_view text, uint32_t /*flags*/) const {
    th::Tokens ids;
    for (const std::string_view word : unicode::words(text)) {
      const int32_t id = unicode::integer<int32_t>(word).value_or(-1);
      if (id < 0 || id >= size_) {
        throw th::InputError(
            fmt::format("'{}' is not a token id from 0 to {}; to read text, set a [tokenizer]",
                        unicode::excerpt(word), size_ - 1));
      }
      ids.push_back(id);
    }
    return ids;
  }

  std::string decode(th::TokenSpan ids, uint32_t flags) const {
    const bool continues = (flags & TH_TEXT_CONTINUES) != 0 && !ids.empty();
    return fmt::format("{}{}", continues ? " " : "", fmt::join(ids, " "));
  }

  std::string spell(int32_t id) const { return std::to_string(id); }

  std::optional<int32_t> find_special(std::string_view name) const {
    return name == TH_TOKEN_END ? end_ : std::nullopt;
  }

 private:
  int32_t size_;
  std::optional<int32_t> end_;
};

}  // namespace

TH_EXPORT(th::tokenizer<Ids>({
    .name = "ids",
    .summary = "Reads and writes token ids as numbers, for token files that have no tokenizer",
    .options =
        {
            th::option("vocab_size", TH_OPTION_INT, nullptr, "One more than the highest id",
                       "[1, 2e7]", TH_OPTION_REQUIRED),
            th::option("eos_id", TH_OPTION_INT, nullptr,
                       "The id that ends a document; by default a new one, after the others",
                       "[0, 2e7]"),
        },
}))
