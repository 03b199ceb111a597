// A tokenizer turns text into ids and back. This one has an id for each byte, and one for each of
// the commonest words of the training data.
#include <map>
#include <sstream>
#include <trainhost/tokenizer.hpp>

namespace {

constexpr int32_t kBytes = 256;

bool is_letter(char byte) { return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z'); }

// Runs of letters, and each other byte by itself.
std::vector<std::string> pieces_of(std::string_view text) {
  std::vector<std::string> pieces;
  for (const char byte : text) {
    if (pieces.empty() || !is_letter(byte) || !is_letter(pieces.back()[0])) pieces.emplace_back();
    pieces.back() += byte;
  }
  return pieces;
}

class Tokenizer {
 public:
  explicit Tokenizer(const th::Host& host) : max_words_(host.get<size_t>("words")) {}

  void build(const th::RecordSource& training_data) {
    std::map<std::string, int64_t> counts;
    training_data.for_each_text([&](std::string_view text) {
      for (const std::string& piece : pieces_of(text)) {
        if (piece.size() > 1) ++counts[piece];
      }
    });
    std::multimap<int64_t, std::string, std::greater<>> commonest_first;
    for (const auto& [word, count] : counts) commonest_first.emplace(count, word);
    for (const auto& [count, word] : commonest_first) {
      if (words_.size() < max_words_) add(word);
    }
  }

  // The state goes into every checkpoint, and must be all that the tokenizer needs.
  std::string save() const {
    std::string state;
    for (const std::string& word : words_) state += word + '\n';
    return state;
  }
  void load(std::string_view state) {
    std::istringstream lines{std::string(state)};
    for (std::string word; lines >> word;) add(word);
  }

  // The rest are called from many threads at once.

  int32_t size() const { return kBytes + static_cast<int32_t>(words_.size()); }

  th::Tokens encode(std::string_view text, uint32_t /*flags*/) const {
    th::Tokens ids;
    for (const std::string& piece : pieces_of(text)) {
      if (const auto found = ids_.find(piece); found != ids_.end()) {
        ids.push_back(found->second);
      } else {
        for (const unsigned char byte : piece) ids.push_back(byte);
      }
    }
    return ids;
  }

  std::string decode(th::TokenSpan ids, uint32_t /*flags*/) const {
    std::string text;
    for (const int32_t id : ids) {
      text += id < kBytes ? std::string(1, static_cast<char>(id)) : words_[id - kBytes];
    }
    return text;
  }

  std::string spell(int32_t id) const {
    return id < kBytes ? "<byte " + std::to_string(id) + ">" : words_[id - kBytes];
  }

 private:
  void add(const std::string& word) {
    ids_[word] = size();
    words_.push_back(word);
  }

  size_t max_words_;
  std::vector<std::string> words_;
  std::map<std::string, int32_t> ids_;
};

}  // namespace

TH_EXPORT(th::tokenizer<Tokenizer>({
    .name = "@NAME@",
    .summary = "Common words, and bytes for the rest",
    .options = {th::option("words", TH_OPTION_INT, "1000", "How many words get an id", "[0, inf)")},
}))
