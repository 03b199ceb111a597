#include "tokenizers/sentencepiece_export.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

namespace tokenizers {
namespace {

using huggingface::Json;
using huggingface::Specials;
using Model = sentencepiece::SentencePieceProcessor;

constexpr const char* kSpaceSymbol = "\u2581";

// A minimal protobuf reader. SentencePiece has no getters for its settings, and ships no header for
// their messages.
class ProtoMessage {
 public:
  // SentencePiece has already validated the bytes.
  explicit ProtoMessage(std::string_view bytes) {
    const auto varint = [&] {
      uint64_t value = 0;
      for (int shift = 0; !bytes.empty() && shift < 64; shift += 7) {
        const auto byte = static_cast<unsigned char>(bytes.front());
        bytes.remove_prefix(1);
        value |= uint64_t{byte & 0x7FU} << shift;
        if (byte < 0x80) break;
      }
      return value;
    };
    enum : uint64_t { kNumber = 0, kEightBytes = 1, kSized = 2 };
    while (!bytes.empty()) {
      const uint64_t tag = varint();
      const uint64_t type = tag & 7;
      if (type == kNumber) {
        numbers_[tag >> 3] = varint();
        continue;
      }
      const size_t fixed_size = type == kEightBytes ? 8 : 4;
      const size_t size = type == kSized ? varint() : fixed_size;
      bytes.remove_prefix(parts_[tag >> 3].emplace_back(bytes.substr(0, size)).size());
    }
  }

  uint64_t number(uint64_t field, uint64_t fallback) const {
    return numbers_.contains(field) ? numbers_.at(field) : fallback;
  }
  std::span<const std::string_view> all(uint64_t field) const {
    return parts_.contains(field) ? parts_.at(field) : std::span<const std::string_view>();
  }
  std::string_view last(uint64_t field) const {
    return all(field).empty() ? "" : all(field).back();
  }

 private:
  std::map<uint64_t, uint64_t> numbers_;
  std::map<uint64_t, std::vector<std::string_view>> parts_;
};

struct ModelSettings {
  bool is_bpe;
  bool falls_back_on_bytes;
  bool adds_space;
  bool drops_extra_spaces;
};

// Reads a model's settings, and refuses one that no tokenizer.json can reproduce.
ModelSettings read_settings(const std::string& proto) {
  enum : uint64_t { kPieces = 1, kTrainer = 2, kNormalizer = 3 };
  enum : uint64_t { kPieceType = 3, kUserDefined = 4, kUnused = 5 };
  enum : uint64_t { kAlgorithm = 3, kUnigram = 1, kBpe = 2, kSpaceAfter = 24, kByteFallback = 35 };
  enum : uint64_t { kName = 1, kCharsmap = 2, kDummyPrefix = 3, kExtraSpaces = 4, kEscapes = 5 };
  const ProtoMessage model(proto);
  const ProtoMessage trainer(model.last(kTrainer));
  const ProtoMessage normalizer(model.last(kNormalizer));
  const auto refuse_if = [](bool has, std::string_view what) {
    if (!has) return;
    throw th::InputError(
        fmt::format("no tokenizer.json gives the ids of a SentencePiece model with {}", what));
  };
  const uint64_t algorithm = trainer.number(kAlgorithm, kUnigram);
  refuse_if(algorithm != kUnigram && algorithm != kBpe, "the model_type word or char");
  refuse_if(!normalizer.last(kCharsmap).empty(),
            fmt::format("the normalization rule '{}'", normalizer.last(kName)));
  refuse_if(trainer.number(kSpaceAfter, 0) != 0, "treat_whitespace_as_suffix");
  refuse_if(normalizer.number(kEscapes, 1) == 0, "escape_whitespaces off");
  for (const std::string_view piece : model.all(kPieces)) {
    const uint64_t type = ProtoMessage(piece).number(kPieceType, 0);
    refuse_if(type == kUserDefined || type == kUnused, "user_defined_symbols or unused pieces");
  }
  return {algorithm == kBpe, trainer.number(kByteFallback, 0) != 0,
          normalizer.number(kDummyPrefix, 1) != 0, normalizer.number(kExtraSpaces, 1) != 0};
}

Json replacing(const char* pattern, const char* content) {
  return {{"type", "Replace"}, {"pattern", {{"Regex", pattern}}}, {"content", content}};
}

bool is_text(const Model& model, int id) {
  return !model.IsControl(id) && !model.IsUnknown(id) && !model.IsByte(id);
}

// SentencePiece joins any two neighbours that make a piece, the best piece first.
Json merges_of(const Model& model, const std::vector<std::string>& pieces) {
  std::map<std::string, int> texts;
  std::vector<int> order;
  for (int id = 0; id < model.GetPieceSize(); ++id) {
    if (is_text(model, id)) texts[pieces[id]] = order.emplace_back(id);
  }
  std::ranges::stable_sort(order, std::greater(), [&](int id) { return model.GetScore(id); });
  Json merges = Json::array();
  for (const int id : order) {
    for (size_t cut = pieces[id].size() - 1; cut > 0; --cut) {
      const std::string left = pieces[id].substr(0, cut);
      const std::string right = pieces[id].substr(cut);
      if (texts.contains(left) && texts.contains(right))
        merges.push_back(Json::array({left, right}));
    }
  }
  return merges;
}

Json model_of(const Model& model, const ModelSettings& settings, bool lossless) {
  std::vector<std::string> pieces;
  for (int id = 0; id < model.GetPieceSize(); ++id) {
    // With real spaces in the pieces, a U+2581 in the text goes to bytes, as it does here.
    pieces.push_back(lossless ? boost::replace_all_copy(model.IdToPiece(id), kSpaceSymbol, " ")
                              : model.IdToPiece(id));
  }
  Json made{{"type", settings.is_bpe ? "BPE" : "Unigram"},
            {"byte_fallback", settings.falls_back_on_bytes}};
  if (settings.is_bpe) {
    for (int id = 0; id < model.GetPieceSize(); ++id) made["vocab"][pieces[id]] = id;
    made["merges"] = merges_of(model, pieces);
    made["unk_token"] = pieces[model.unk_id()];
    made["fuse_unk"] = true;
    return made;
  }
  // The score of byte and control pieces. It is so low that text such as "<0x0A>" never matches
  // them.
  constexpr double kNever = -1000;
  for (int id = 0; id < model.GetPieceSize(); ++id) {
    made["vocab"].push_back(
        Json::array({pieces[id], is_text(model, id) ? model.GetScore(id) : kNever}));
  }
  made["unk_id"] = model.unk_id();
  return made;
}

Json pipeline_of(const Model& model, const ModelSettings& settings, bool lossless) {
  Json normalizers = Json::array();
  Json decoders = Json::array({{{"type", "ByteFallback"}}, {{"type", "Fuse"}}});
  if (settings.drops_extra_spaces) normalizers.push_back(replacing(R"(\A +| +\z| (?= ))", ""));
  if (settings.adds_space) normalizers.push_back({{"type", "Prepend"}, {"prepend", " "}});
  if (lossless) {
    normalizers.push_back(replacing(R"(\A (?=\n))", ""));
    normalizers.push_back(replacing(R"(\n(?=[^\n]))", "\n "));
    decoders.push_back(replacing(R"(\n )", "\n"));
  } else {
    normalizers.push_back(replacing(" ", kSpaceSymbol));
    decoders.insert(decoders.begin(), replacing(kSpaceSymbol, " "));
  }
  if (settings.adds_space) {
    decoders.push_back({{"type", "Strip"}, {"content", " "}, {"start", 1}, {"stop", 0}});
  }
  return {{"normalizer", {{"type", "Sequence"}, {"normalizers", normalizers}}},
          {"model", model_of(model, settings, lossless)},
          {"decoder", {{"type", "Sequence"}, {"decoders", decoders}}}};
}

void write_marian(const Model& model, const Specials& specials,
                  const huggingface::ExportFolder& folder) {
  for (const char* name : {huggingface::kSourceFile, huggingface::kTargetFile}) {
    folder.write(name, model.serialized_model_proto());
  }
  Json ids;
  for (int id = 0; id < model.GetPieceSize(); ++id) ids[model.IdToPiece(id)] = id;
  for (const auto& [id, token] : specials) ids[token] = id;
  folder.write_json(huggingface::kVocabularyFile, ids);
}

}  // namespace

void export_sentencepiece(const Model& model, bool lossless, const th::Host& host,
                          const huggingface::ExportFolder& folder) {
  Specials specials = folder.added_after(model.GetPieceSize());
  for (int id = 0; id < model.GetPieceSize(); ++id) {
    if (model.IsControl(id) || model.IsUnknown(id)) specials[id] = model.IdToPiece(id);
  }
  const std::string end = model.eos_id() >= 0 ? model.IdToPiece(model.eos_id()) : TH_TOKEN_END;
  if (folder.model_type() == "marian") {
    write_marian(model, specials, folder);
    // MarianTokenizer gives our ids for a single line, but text with line breaks needs a
    // tokenizer.json.
    if (!lossless || !read_settings(model.serialized_model_proto()).is_bpe) {
      if (lossless) host.note("MarianTokenizer gives the same ids for text without line breaks");
      folder.write_settings({{"tokenizer_class", "MarianTokenizer"},
                             {"unk_token", model.IdToPiece(model.unk_id())},
                             {"added_tokens_decoder", Json::object()}},
                            specials, end);
      return;
    }
  }
  const ModelSettings settings = read_settings(model.serialized_model_proto());
  if (!settings.is_bpe) {
    host.warn(
        "where two ways to cut a word have the same unigram score, transformers may take the "
        "other");
  }
  folder.write_pipeline(pipeline_of(model, settings, lossless), specials, end);
}

}  // namespace tokenizers
