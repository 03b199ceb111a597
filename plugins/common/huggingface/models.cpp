#include "common/huggingface/models.hpp"

#include <fmt/format.h>

#include <cmath>

#include "common/unicode.hpp"

namespace huggingface {
namespace {

size_t first_size(std::string_view text) { return unicode::first_character(text).bytes.size(); }

// What stands for text that has no token: its bytes' tokens, such as <0x0A>, or the unknown token.
class Fallback {
 public:
  Fallback(const Json& config, const Vocabulary& vocabulary)
      : unknown_(unknown_token(config, vocabulary)) {
    if (!setting(config, "byte_fallback", false)) return;
    for (size_t byte = 0; byte < bytes_.size(); ++byte) {
      bytes_[byte] = vocabulary.find(fmt::format("<0x{:02X}>", byte));
    }
  }

  // False, with nothing appended, unless every byte has a token.
  bool append_bytes(std::string_view text, th::Tokens& ids) const {
    if (!std::ranges::all_of(text, [&](unsigned char byte) { return bytes_[byte].has_value(); })) {
      return false;
    }
    for (const unsigned char byte : text) ids.push_back(bytes_[byte].value_or(0));
    return true;
  }

  // Without such a token the text is lost, as it is in the library.
  void append_unknown(th::Tokens& ids) const {
    if (unknown_) ids.push_back(*unknown_);
  }

 private:
  std::optional<int32_t> unknown_;
  std::array<std::optional<int32_t>, 256> bytes_{};
};

// Starts from the characters, and joins neighbours in the order of the merges.
class Bpe {
 public:
  Bpe(const Json& config, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary),
        fallback_(config, vocabulary),
        prefix_(setting<std::string>(config, "continuing_subword_prefix", "")),
        suffix_(setting<std::string>(config, "end_of_word_suffix", "")),
        fuses_unknown_(setting(config, "fuse_unk", false)),
        takes_whole_words_(setting(config, "ignore_merges", false)) {
    if (setting(config, "dropout", 0.0) != 0) unimplemented("setting of BPE", "dropout");
    merges_.reserve(list_at(config, "merges").size());
    uint32_t rank = 0;
    for (const Json& merge : list_at(config, "merges")) {
      if (merge.is_array()) {
        add(merge.at(0).get<std::string_view>(), merge.at(1).get<std::string_view>(), rank++);
      } else if (const auto line = merge.get<std::string_view>(); !line.starts_with("#version")) {
        const size_t space = line.find(' ');
        add(line.substr(0, space), line.substr(space + 1), rank++);
      }
    }
  }

  void operator()(std::string_view word, th::Tokens& ids) const {
    if (const auto whole = takes_whole_words_ ? vocabulary_.find_plain(word) : std::nullopt) {
      ids.push_back(*whole);
      return;
    }
    const size_t start = ids.size();
    append_characters(word, ids);
    merge(std::span(ids).subspan(start));
    ids.erase(std::remove(ids.begin() + static_cast<ptrdiff_t>(start), ids.end(), kRemoved),
              ids.end());
  }

 private:
  static constexpr int32_t kRemoved = -1;

  struct Merge {
    uint32_t rank;
    int32_t id;
  };

  static uint64_t pair_of(uint32_t left, uint32_t right) { return uint64_t{left} << 32 | right; }

  void add(std::string_view left, std::string_view right, uint32_t rank) {
    const auto id_of = [&](std::string_view token) {
      if (const auto id = vocabulary_.find(token)) return *id;
      throw th::InputError(fmt::format("merge {} needs the token '{}', which is not in the vocab",
                                       rank + 1, unicode::excerpt(token)));
    };
    const uint64_t pair = pair_of(id_of(left), id_of(right));
    right.remove_prefix(std::min(prefix_.size(), right.size()));
    const int32_t joined = id_of(std::string(left).append(right));
    if (!vocabulary_.is_special(joined)) merges_[pair] = {rank, joined};
  }

  void append_characters(std::string_view word, th::Tokens& ids) const {
    std::string spelling;
    bool follows_unknown = false;
    unicode::for_each_character(word, [&](const unicode::Character& character) {
      spelling.assign(character.bytes.begin() == word.begin() ? std::string_view() : prefix_);
      spelling += character.bytes;
      if (character.bytes.end() == word.end()) spelling += suffix_;
      const std::optional<int32_t> id = vocabulary_.find(spelling);
      if (id) ids.push_back(*id);
      const bool is_unknown = !id && !fallback_.append_bytes(spelling, ids);
      if (is_unknown && !(follows_unknown && fuses_unknown_)) fallback_.append_unknown(ids);
      follows_unknown = is_unknown;
    });
  }

  // Leaves kRemoved in place of the right half of each merge. A heap keeps this fast when a word is
  // a whole document, as with Llama 2.
  void merge(std::span<int32_t> symbols) const {
    struct Links {
      uint32_t previous;
      uint32_t next;
    };
    thread_local std::vector<Links> links;
    thread_local std::vector<uint64_t> heap;  // Of a rank and the left symbol's place.
    const auto merge_at = [&](uint32_t left) -> const Merge* {
      if (left >= symbols.size() || links[left].next >= symbols.size()) return nullptr;
      const auto found = merges_.find(pair_of(symbols[left], symbols[links[left].next]));
      return found == merges_.end() ? nullptr : &found->second;
    };
    const auto offer = [&](uint32_t left) {
      const Merge* found = merge_at(left);
      if (found == nullptr) return;
      heap.push_back(pair_of(found->rank, left));
      std::ranges::push_heap(heap, std::greater());
    };

    links.clear();
    heap.clear();
    for (uint32_t i = 0; i < symbols.size(); ++i) {
      links.push_back({i - 1, i + 1});
      offer(i);
    }
    while (!heap.empty()) {
      std::ranges::pop_heap(heap, std::greater());
      const uint64_t best = heap.back();
      heap.pop_back();
      const auto left = static_cast<uint32_t>(best);
      const Merge* found = merge_at(left);
      if (found == nullptr || found->rank != best >> 32) continue;  // A half has changed since.
      const uint32_t right = links[left].next;
      symbols[left] = found->id;
      symbols[right] = kRemoved;
      links[left].next = links[right].next;
      if (links[left].next < symbols.size()) links[links[left].next].previous = left;
      offer(links[left].previous);
      offer(left);
    }
  }

  const Vocabulary& vocabulary_;
  Fallback fallback_;
  std::string prefix_;
  std::string suffix_;
  bool fuses_unknown_;
  bool takes_whole_words_;
  std::unordered_map<uint64_t, Merge> merges_;
};

// Takes the longest token that fits, again and again. If none does, the whole word is unknown.
class WordPiece {
 public:
  WordPiece(const Json& config, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary),
        fallback_(config, vocabulary),
        prefix_(setting<std::string>(config, "continuing_subword_prefix", "##")),
        max_characters_(setting<int64_t>(config, "max_input_chars_per_word", 100)) {}

  void operator()(std::string_view word, th::Tokens& ids) const {
    const size_t start = ids.size();
    const auto characters = std::ssize(word) - std::ranges::count_if(word, unicode::Utf8::is_trail);
    if (characters <= max_characters_ && append_pieces(word, ids)) return;
    ids.resize(start);
    fallback_.append_unknown(ids);
  }

 private:
  bool append_pieces(std::string_view word, th::Tokens& ids) const {
    std::string piece;
    while (!word.empty()) {
      const size_t prefix_size = piece.size();
      piece += word.substr(0, vocabulary_.longest());
      std::optional<int32_t> id;
      while (piece.size() > prefix_size && !(id = vocabulary_.find_plain(piece))) piece.pop_back();
      if (!id) return false;
      ids.push_back(*id);
      word.remove_prefix(piece.size() - prefix_size);
      piece = prefix_;
    }
    return true;
  }

  const Vocabulary& vocabulary_;
  Fallback fallback_;
  std::string prefix_;
  int64_t max_characters_;
};

// Takes the tokens whose scores have the highest sum.
class Unigram {
 public:
  Unigram(const Json& config, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary), fallback_(config, vocabulary) {
    constexpr double kUnknownPenalty = 10;
    for (const Json& token : list_at(config, "vocab")) scores_.push_back(token.at(1).get<double>());
    unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
  }

  void operator()(std::string_view word, th::Tokens& ids) const {
    thread_local std::vector<Path> paths;
    find_best(word, paths);
    // The best path is read from its end, so its ids come out backwards.
    const auto first = std::ssize(ids);
    for (size_t end = word.size(); end > 0;) {
      size_t start = paths[end].start;
      if (paths[end].id != kUnknown) {
        ids.push_back(paths[end].id);
      } else {
        while (start > 0 && paths[start].id == kUnknown) start = paths[start].start;
        const auto before = std::ssize(ids);
        if (!fallback_.append_bytes(word.substr(start, end - start), ids)) {
          fallback_.append_unknown(ids);
        }
        std::reverse(ids.begin() + before, ids.end());
      }
      end = start;
    }
    std::reverse(ids.begin() + first, ids.end());
  }

 private:
  static constexpr int32_t kUnknown = -1;
  static constexpr size_t kNowhere = SIZE_MAX;

  // The best way to an offset, by its last token.
  struct Path {
    double score = 0;
    size_t start = kNowhere;
    int32_t id = kUnknown;
  };

  void find_best(std::string_view word, std::vector<Path>& paths) const {
    paths.assign(word.size() + 1, {});
    for (size_t start = 0; start < word.size(); start += first_size(word.substr(start))) {
      const auto offer = [&](size_t size, int32_t id, double score) {
        Path& path = paths[start + size];
        score += paths[start].score;
        if (path.start == kNowhere || score > path.score) path = {score, start, id};
      };
      const std::string_view rest = word.substr(start);
      const size_t shortest = first_size(rest);
      if (!vocabulary_.find_plain(rest.substr(0, shortest))) {
        offer(shortest, kUnknown, unknown_score_);
      }
      for (size_t size = shortest; size <= std::min(rest.size(), vocabulary_.longest()); ++size) {
        if (size < rest.size() && unicode::Utf8::is_trail(rest[size])) continue;
        const std::optional<int32_t> id = vocabulary_.find_plain(rest.substr(0, size));
        if (id) offer(size, *id, scores_[*id]);
      }
    }
  }

  const Vocabulary& vocabulary_;
  Fallback fallback_;
  std::vector<double> scores_;
  double unknown_score_;
};

}  // namespace

std::string model_type(const Json& config) {
  // Old files have no "type", so it is inferred from their other keys.
  std::string type = config.contains("max_input_chars_per_word") ? "WordPiece" : "WordLevel";
  if (config.contains("merges")) type = "BPE";
  if (member(config, "vocab").is_array()) type = "Unigram";
  type = setting(config, "type", type);
  if (type != "BPE" && type != "WordPiece" && type != "Unigram") unimplemented("model", type);
  return type;
}

Model make_model(const Json& config, const Vocabulary& vocabulary) {
  const std::string type = model_type(config);
  if (type == "BPE") return Bpe(config, vocabulary);
  if (type == "WordPiece") return WordPiece(config, vocabulary);
  return Unigram(config, vocabulary);
}

std::optional<int32_t> unknown_token(const Json& config, const Vocabulary& vocabulary) {
  if (const Json& id = member(config, "unk_id"); !id.is_null()) {
    if (const std::optional<int32_t> token = vocabulary.checked(id)) return token;
    throw th::InputError("the unk_id is not in the vocab");
  }
  const Json& spelling = member(config, "unk_token");
  return spelling.is_null() ? std::nullopt : vocabulary.find(spelling.get<std::string_view>());
}

}  // namespace huggingface
