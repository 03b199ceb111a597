// Files of token ids, as nanoGPT, llm.c, lit-gpt, Megatron, datatrove and NumPy write them.
#include <trainhost/task.h>

#include <trainhost/dataset.hpp>

#include "token_formats.hpp"

namespace {

constexpr uint64_t kChunkTokens = 1 << 16;
constexpr size_t kMaxDocumentTokens = 1 << 26;

class TokenFile {
 public:
  TokenFile(const char* path, std::string_view format, std::optional<IdType> type, bool reads_mask)
      : file_(path), layout_(layout_of(file_, format, type)) {
    if (!reads_mask || !layout_.mask) return;
    mask_.emplace(*layout_.mask);
    if (mask_->size() != size()) {
      mask_->refuse(fmt::format("it has {} bytes for the {} tokens of {}; one is cut short",
                                mask_->size(), size(), path));
    }
  }

  const std::string& path() const { return file_.path(); }
  const TokenLayout& layout() const { return layout_; }
  uint64_t size() const { return layout_.count; }
  std::string mask_path() const { return mask_ ? mask_->path() : ""; }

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
      uint64_t id = 0;
      memcpy(&id, &bytes[i * width], width);
      ids[i] = static_cast<int32_t>(id);
      if (id > INT32_MAX) {
        refuse(fmt::format("token {} is not an id from 0 to 2^31 - 1; check `dtype`", begin + i));
      }
    }
    return ids;
  }

  // Without a mask, every token counts.
  std::string read_mask(uint64_t begin, uint64_t end) {
    return mask_ ? mask_->bytes(begin, end - begin) : std::string(end - begin, '\1');
  }

  [[noreturn]] void refuse(std::string_view cause) const { file_.refuse(cause); }

 private:
  BinaryFile file_;
  TokenLayout layout_;
  std::optional<BinaryFile> mask_;
};

class Tokens {
 public:
  static constexpr const char* kEndings = ".bin .ds .npy";

  explicit Tokens(const th::Host& host)
      : host_(host),
        format_(host.get<std::string>("format")),
        vocab_size_(host.find<int32_t>("vocab_size")),
        end_(host.find<int32_t>("eos_id")),
        padding_(host.find<int32_t>("pad_id")),
        reads_masks_(host.get<bool>("loss_masks")) {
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
      TokenFile tokens = open(file.path);
      const TokenLayout& layout = tokens.layout();
      runs.push_back({file.path, layout.byte_offset, unpadded_size(tokens), layout.type.code});
    }
    return runs;
  }

  std::string locate_mask(const char* path) const { return open(path).mask_path(); }

  void read(th::Files files, const th::RecordSink& sink) const {
    const bool has_masks = std::ranges::any_of(
        files, [&](const th_file& file) { return !locate_mask(file.path).empty(); });
    for (const th_file& file : files) {
      TokenFile tokens = open(file.path);
      const auto add = [&](uint64_t begin, uint64_t end) {
        th::Tokens document = tokens.read(begin, end);
        // Tasks add the end token themselves.
        if (!document.empty() && document.back() == end_) document.pop_back();
        if (!has_masks) {
          sink.add({th::column("text", document)});
          return;
        }
        std::string mask = tokens.read_mask(begin, end);
        mask.resize(document.size() + 1, '\1');
        sink.add({th::column("text", document), th::column(TH_COLUMN_LOSS_MASK, mask)});
      };
      if (tokens.layout().visit_document_ends) {
        split_by_index(tokens, add);
      } else {
        split_at_end_tokens(tokens, add);
      }
    }
  }

 private:
  // Takes the index of a document's first token, and the index after its last.
  using AddDocument = std::function<void(uint64_t, uint64_t)>;

  TokenFile open(const char* path) const { return {path, format_, type_, reads_masks_}; }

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

  static void split_by_index(const TokenFile& tokens, const AddDocument& add) {
    uint64_t begin = 0;
    tokens.layout().visit_document_ends([&](uint64_t end) {
      if (end < begin || end > tokens.size()) {
        tokens.refuse(
            fmt::format("its index is damaged: a document runs from token {} to {}", begin, end));
      }
      limit_document(tokens, end - begin, "read the file as windows");
      add(begin, end);
      begin = end;
    });
    if (begin != tokens.size()) {
      tokens.refuse(fmt::format("its index is damaged: no document holds token {}", begin));
    }
  }

  void split_at_end_tokens(TokenFile& tokens, const AddDocument& add) const {
    if (!end_) {
      throw th::OptionError("eos_id",
                            "must be set, to cut the token files into documents; only windows "
                            "over a stream can do without it");
    }
    const uint64_t size = unpadded_size(tokens);
    uint64_t begin = 0;
    for (uint64_t end = 0; end < size;) {
      for (const int32_t id : tokens.read(end, std::min(size, end + kChunkTokens))) {
        ++end;
        if (id == end_) add(std::exchange(begin, end), end);
      }
      limit_document(tokens, end - begin, "check `eos_id`");
    }
    if (begin < size) add(begin, size);
  }

  th::Host host_;
  std::string format_;
  std::optional<IdType> type_;
  std::optional<int32_t> vocab_size_;
  std::optional<int32_t> end_;
  std::optional<int32_t> padding_;
  bool reads_masks_;
};

}  // namespace

TH_EXPORT(th::dataset<Tokens>({
    .name = "tokens",
    .summary = "Files of token ids, read in place",
    .options =
        {
            th::option("format", TH_OPTION_STRING, "'auto'",
                       "Whose layout the files have; auto tells by the header, or the index beside",
                       "auto|nanogpt|llmc|litgpt|megatron|datatrove|npy"),
            th::option("dtype", TH_OPTION_STRING, nullptr,
                       "The type of each id, in files that do not state it; by default uint16",
                       "uint16|uint32|int32"),
            th::option("vocab_size", TH_OPTION_INT, nullptr,
                       "One more than the highest id; needed if there is no [tokenizer]",
                       "[1, 2e7]"),
            th::option("eos_id", TH_OPTION_INT, nullptr, "The id that ends a document", "[0, 2e7]"),
            th::option("pad_id", TH_OPTION_INT, nullptr,
                       "An id that fills up the end of a file, and is left out there", "[0, 2e7]"),
            th::option("loss_masks", TH_OPTION_BOOL, "true",
                       "Leave out of the loss the tokens that datatrove's .ds.loss files mask",
                       nullptr, TH_OPTION_MUTABLE),
        },
}))
