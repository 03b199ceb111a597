// Files of token ids, as nanoGPT, llm.c, lit-gpt, Megatron and datatrove write them.
#include <trainhost/dataset.hpp>

#include "token_formats.hpp"

namespace {

constexpr uint64_t kChunkTokens = 1 << 16;
constexpr size_t kMaxDocumentTokens = 1 << 26;

class TokenFile {
 public:
  TokenFile(const char* path, std::string_view format, std::optional<IdType> type)
      : file_(path), layout_(layout_of(file_, format, type)) {}

  const std::string& path() const { return file_.path(); }
  const TokenLayout& layout() const { return layout_; }
  uint64_t size() const { return layout_.count; }

  // The number of tokens before the padding at the end, if there is any.
  uint64_t size_without(std::optional<int32_t> padding) {
    uint64_t size = layout_.count;
    while (padding && size > 0) {
      th::Tokens ids = read(size - std::min(size, kChunkTokens), size);
      for (; !ids.empty(); ids.pop_back(), --size) {
        if (ids.back() != padding) return size;
      }
    }
    return size;
  }

  th::Tokens read(uint64_t begin, uint64_t end) {
    const size_t width = layout_.type.bytes;
    const std::string bytes =
        file_.bytes(layout_.byte_offset + begin * width, (end - begin) * width);
    th::Tokens ids(end - begin);
    for (size_t i = 0; i < ids.size(); ++i) {
      memcpy(&ids[i], &bytes[i * width], width);
      if (ids[i] < 0) {
        refuse(fmt::format("token {} is not an id from 0 to 2^31 - 1; check `dtype`", begin + i));
      }
    }
    return ids;
  }

  [[noreturn]] void refuse(std::string_view cause) const { file_.refuse(cause); }

 private:
  BinaryFile file_;
  TokenLayout layout_;
};

class Tokens {
 public:
  explicit Tokens(const th::Host& host)
      : host_(host),
        format_(host.get<std::string>("format")),
        vocab_size_(host.find<int32_t>("vocab_size")),
        end_(host.find<int32_t>("eos_id")),
        padding_(host.find<int32_t>("pad_id")) {
    if (const auto name = host.find<std::string>("dtype")) type_ = id_type_named(*name);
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
      TokenFile tokens = open(file);
      const TokenLayout& layout = tokens.layout();
      runs.push_back({file.path, layout.byte_offset, unpadded_size(tokens), layout.type.code});
    }
    return runs;
  }

  void read(th::Files files, const th::RecordSink& sink) const {
    for (const th_file& file : files) {
      TokenFile tokens = open(file);
      if (tokens.layout().visit_document_ends) {
        cut_by_index(tokens, sink);
      } else {
        cut_at_end_tokens(tokens, sink);
      }
    }
  }

 private:
  TokenFile open(const th_file& file) const {
    TokenFile tokens(file.path, format_, type_);
    if (const auto& mask = tokens.layout().mask) {
      host_.warn(fmt::format("{} is not read: every token counts in the loss", *mask));
    }
    return tokens;
  }

  uint64_t unpadded_size(TokenFile& tokens) const {
    uint64_t size = tokens.size_without(padding_);
    // Where the end token also pads, the first of them ends the last document.
    if (padding_ == end_ && size > 0 && size < tokens.size()) ++size;
    if (size < tokens.size()) {
      host_.note(
          fmt::format("{}: left out {} tokens of padding", tokens.path(), tokens.size() - size));
    }
    return size;
  }

  static void limit_document(const TokenFile& tokens, uint64_t size, std::string_view advice) {
    if (size <= kMaxDocumentTokens) return;
    tokens.refuse(fmt::format("a document is longer than the limit of {} tokens; {}",
                              kMaxDocumentTokens, advice));
  }

  void cut_by_index(TokenFile& tokens, const th::RecordSink& sink) const {
    uint64_t begin = 0;
    tokens.layout().visit_document_ends([&](uint64_t end) {
      if (end < begin || end > tokens.size()) {
        tokens.refuse(
            fmt::format("its index is damaged: a document runs from token {} to {}", begin, end));
      }
      limit_document(tokens, end - begin, "read the file as windows");
      th::Tokens document = tokens.read(begin, end);
      // Tasks add the end token themselves.
      if (!document.empty() && document.back() == end_) document.pop_back();
      sink.add({th::column("text", document)});
      begin = end;
    });
    if (begin != tokens.size()) {
      tokens.refuse(fmt::format("its index is damaged: no document holds token {}", begin));
    }
  }

  void cut_at_end_tokens(TokenFile& tokens, const th::RecordSink& sink) const {
    if (!end_) {
      throw th::OptionError("eos_id",
                            "must be set, to cut the token files into documents; only windows "
                            "over a stream can do without it");
    }
    const uint64_t size = unpadded_size(tokens);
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
      limit_document(tokens, document.size(), "check `eos_id`");
    }
    if (!document.empty()) sink.add({th::column("text", document)});
  }

  th::Host host_;
  std::string format_;
  std::optional<IdType> type_;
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
            th::option("format", TH_OPTION_STRING, "'auto'",
                       "Whose layout the files have; auto tells by the header, or the index beside",
                       "auto|nanogpt|llmc|litgpt|megatron|datatrove"),
            th::option("dtype", TH_OPTION_STRING, nullptr,
                       "The type of each id, in files that do not state it; by default uint16",
                       "uint16|uint32|int32"),
            th::option("vocab_size", TH_OPTION_INT, nullptr,
                       "One more than the highest id; needed if there is no [tokenizer]",
                       "[1, inf)"),
            th::option("eos_id", TH_OPTION_INT, nullptr, "The id that ends a document", "[0, inf)"),
            th::option("pad_id", TH_OPTION_INT, nullptr,
                       "An id that fills up the end of a file, and is left out there", "[0, inf)"),
        },
}))
