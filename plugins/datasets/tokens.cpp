// Files of token ids, as nanoGPT's prepare.py writes them: little-endian, with no header.
#include <fmt/format.h>

#include <bit>
#include <filesystem>
#include <fstream>
#include <trainhost/dataset.hpp>

namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kChunkTokens = 1 << 16;
constexpr size_t kMaxDocumentTokens = 1 << 26;

struct Dtype {
  std::string name;
  th_dtype code;
  size_t bytes;
};

Dtype dtype_named(const std::string& name) {
  if (name == "uint16") return {name, TH_U16, 2};
  return {name, name == "uint32" ? TH_U32 : TH_I32, 4};
}

class TokenFile {
 public:
  TokenFile(const char* path, const Dtype& dtype)
      : path_(path), width_(dtype.bytes), stream_(path, std::ios::binary) {
    std::error_code error;
    const uint64_t bytes = std::filesystem::file_size(path, error);
    if (error || !stream_) throw th::InputError(fmt::format("{}: cannot read the file", path));
    if (bytes % width_ != 0) {
      throw th::InputError(
          fmt::format("{}: {} bytes are not a whole number of {} tokens; the file is cut short, "
                      "or `dtype` is wrong",
                      path, bytes, dtype.name));
    }
    size_ = bytes / width_;
  }

  // The number of tokens before the padding at the end, if there is any.
  uint64_t size_without(std::optional<int32_t> padding) {
    uint64_t size = size_;
    while (padding && size > 0) {
      th::Tokens ids = read(size - std::min(size, kChunkTokens), size);
      for (; !ids.empty(); ids.pop_back(), --size) {
        if (ids.back() != padding) return size;
      }
    }
    return size;
  }

  uint64_t size() const { return size_; }

  th::Tokens read(uint64_t begin, uint64_t end) {
    std::string bytes((end - begin) * width_, '\0');
    stream_.seekg(static_cast<std::streamoff>(begin * width_));
    if (!stream_.read(bytes.data(), std::ssize(bytes))) {
      throw th::InputError(fmt::format("{}: cannot read from token {} on", path_, begin));
    }
    th::Tokens ids(end - begin);
    for (size_t i = 0; i < ids.size(); ++i) {
      memcpy(&ids[i], &bytes[i * width_], width_);
      if (ids[i] < 0) {
        throw th::InputError(fmt::format(
            "{}: token {} is not an id from 0 to 2^31 - 1; check `dtype`", path_, begin + i));
      }
    }
    return ids;
  }

 private:
  const char* path_;
  size_t width_;
  std::ifstream stream_;
  uint64_t size_ = 0;
};

class Tokens {
 public:
  explicit Tokens(const th::Host& host)
      : host_(host),
        dtype_(dtype_named(host.get<std::string>("dtype"))),
        vocab_size_(host.find<int32_t>("vocab_size")),
        end_(host.find<int32_t>("eos_id")),
        padding_(host.find<int32_t>("pad_id")) {
    if (vocab_size_ && end_ >= vocab_size_) {
      throw th::OptionError("eos_id", fmt::format("must be below vocab_size, {}", *vocab_size_));
    }
  }

  void describe(th_dataset_info& info) const {
    info.flags = TH_DATASET_TOKENIZED;
    info.vocab_size = vocab_size_.value_or(0);
    info.end_token = end_.value_or(-1);
  }

  std::vector<th_token_run> locate(th::Files files) const {
    std::vector<th_token_run> runs;
    for (const th_file& file : files) {
      TokenFile tokens(file.path, dtype_);
      runs.push_back({file.path, 0, unpadded_size(tokens, file.path), dtype_.code});
    }
    return runs;
  }

  void read(th::Files files, const th::RecordSink& sink) const {
    if (!end_) {
      throw th::OptionError("eos_id",
                            "must be set, to cut the token files into documents; only windows "
                            "over a stream can do without it");
    }
    for (const th_file& file : files) read_documents(file.path, sink);
  }

 private:
  uint64_t unpadded_size(TokenFile& tokens, const char* path) const {
    uint64_t size = tokens.size_without(padding_);
    // Where the end token also pads, the first of them ends the last document.
    if (padding_ == end_ && size > 0 && size < tokens.size()) ++size;
    if (size < tokens.size()) {
      host_.note(fmt::format("{}: left out {} tokens of padding", path, tokens.size() - size));
    }
    return size;
  }

  void read_documents(const char* path, const th::RecordSink& sink) const {
    TokenFile tokens(path, dtype_);
    const uint64_t size = unpadded_size(tokens, path);
    th::Tokens document;
    for (uint64_t begin = 0; begin < size; begin += kChunkTokens) {
      for (const int32_t id : tokens.read(begin, std::min(size, begin + kChunkTokens))) {
        if (id == end_) {
          sink.add({th::column("text", document)});
          document.clear();
        } else {
          document.push_back(id);
        }
      }
      if (document.size() > kMaxDocumentTokens) {
        throw th::InputError(
            fmt::format("{}: a document is longer than the limit of {} tokens; check `eos_id`",
                        path, kMaxDocumentTokens));
      }
    }
    if (!document.empty()) sink.add({th::column("text", document)});
  }

  th::Host host_;
  Dtype dtype_;
  std::optional<int32_t> vocab_size_;
  std::optional<int32_t> end_;
  std::optional<int32_t> padding_;
};

}  // namespace

TH_EXPORT(th::dataset<Tokens>({
    .name = "tokens",
    .summary = "Files of token ids, read in place",
    .options =
        {
            th::option("format", TH_OPTION_STRING, "'nanogpt'",
                       "The files' layout; nanogpt is little-endian ids with no header", "nanogpt"),
            th::option("dtype", TH_OPTION_STRING, "'uint16'", "The type of each id",
                       "uint16|uint32|int32"),
            th::option("vocab_size", TH_OPTION_INT, nullptr,
                       "One more than the highest id; needed if there is no [tokenizer]",
                       "[1, inf)"),
            th::option("eos_id", TH_OPTION_INT, nullptr, "The id that ends a document", "[0, inf)"),
            th::option("pad_id", TH_OPTION_INT, nullptr,
                       "An id that fills up the end of a file, and is left out there", "[0, inf)"),
        },
}))
