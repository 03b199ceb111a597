#include "token_formats.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <trainhost/limits.hpp>

namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;
using RequestedType = std::optional<IdType>;

constexpr IdType kUint8{"uint8", TH_U8, 1};
constexpr IdType kUint16{"uint16", TH_U16, 2};
constexpr IdType kInt16{"int16", TH_U16, 2};  // No id is negative.
constexpr IdType kUint32{"uint32", TH_U32, 4};
constexpr IdType kInt32{"int32", TH_I32, 4};
constexpr IdType kInt64{"int64", TH_I64, 8};

constexpr std::string_view kLitGptMagic = "LITPKDS";
constexpr std::string_view kMegatronMagic = "MMIDIDX\0\0"sv;
constexpr std::string_view kNumpyMagic = "\x93NUMPY";
constexpr int32_t kLlmcGpt2Magic = 20240520;
constexpr int32_t kLlmcLlamaMagic = 20240801;

// lit-gpt and Megatron number their integer types alike.
IdType type_numbered(uint8_t code, const BinaryFile& file) {
  switch (code) {
    case 1:
      return kUint8;
    case 3:
      return kInt16;
    case 4:
      return kInt32;
    case 8:
      return kUint16;
    default:
      file.refuse(fmt::format(
          "its ids have the type code {}, and only uint8, int16, uint16 and int32 are read", code));
  }
}

void expect_version(const BinaryFile& file, uint64_t found, uint64_t known) {
  if (found != known) {
    file.refuse(fmt::format("its format has version {}, and only {} is read", found, known));
  }
}

// The layout of a file whose ids run from `offset` to its end.
TokenLayout ids_from(const BinaryFile& file, uint64_t offset, IdType type) {
  if (file.size() < offset) file.refuse("the file is cut short within its header");
  const uint64_t bytes = file.size() - offset;
  if (bytes % type.bytes != 0) {
    file.refuse(fmt::format(
        "{} bytes are not a whole number of {} tokens; the file is cut short, or `dtype` is wrong",
        bytes, type.name));
  }
  return {type, offset, bytes / type.bytes};
}

TokenLayout expect_count(TokenLayout layout, const BinaryFile& file, uint64_t stated,
                         std::string_view source) {
  if (stated != layout.count) {
    file.refuse(
        fmt::format("it holds {} tokens, but {} says {}; one of them is cut short or damaged",
                    layout.count, source, stated));
  }
  return layout;
}

TokenLayout nanogpt(BinaryFile& file, RequestedType requested) {
  return ids_from(file, 0, requested.value_or(kUint16));
}

bool is_lit_gpt(BinaryFile& file) { return file.starts_with(kLitGptMagic); }

TokenLayout lit_gpt(BinaryFile& file, RequestedType /*requested*/) {
  if (!is_lit_gpt(file)) file.refuse("it does not start with LITPKDS, as lit-gpt's files do");
  expect_version(file, file.number<uint64_t>(7), 1);
  const IdType type = type_numbered(file.number<uint8_t>(15), file);
  return expect_count(ids_from(file, 24, type), file, file.number<uint64_t>(16), "its header");
}

bool is_llmc(BinaryFile& file) {
  const int32_t magic = file.size() < sizeof(int32_t) ? 0 : file.number<int32_t>(0);
  return magic == kLlmcGpt2Magic || magic == kLlmcLlamaMagic;
}

TokenLayout llmc(BinaryFile& file, RequestedType /*requested*/) {
  if (!is_llmc(file)) file.refuse("it does not start with a magic number of llm.c's files");
  const bool is_wide = file.number<int32_t>(0) == kLlmcLlamaMagic;
  expect_version(file, file.number<uint32_t>(4), is_wide ? 7 : 1);
  return expect_count(ids_from(file, 1024, is_wide ? kUint32 : kUint16), file,
                      file.number<uint32_t>(8), "its header");
}

std::string megatron_index(const BinaryFile& file) {
  return fs::path(file.path()).replace_extension(".idx");
}

bool is_megatron(BinaryFile& file) { return fs::exists(megatron_index(file)); }

TokenLayout megatron(BinaryFile& file, RequestedType /*requested*/) {
  BinaryFile index(megatron_index(file));
  if (!index.starts_with(kMegatronMagic)) {
    index.refuse("it does not start with MMIDIDX, as Megatron's indexes do");
  }
  expect_version(index, index.number<uint64_t>(9), 1);
  TokenLayout layout = ids_from(file, 0, type_numbered(index.number<uint8_t>(17), index));
  const auto sequences = index.number<uint64_t>(18);
  const auto bounds = index.number<uint64_t>(26);
  if (sequences > index.size() || bounds > index.size() ||
      34 + 12 * sequences + 8 * bounds > index.size()) {
    index.refuse(fmt::format("it is too short for its {} sequences", sequences));
  }
  const uint64_t offsets_at = 34 + 4 * sequences;
  const uint64_t bounds_at = offsets_at + 8 * sequences;
  const size_t width = layout.type.bytes;
  const uint64_t total = sequences == 0 ? 0
                                        : index.number<uint64_t>(bounds_at - 8) / width +
                                              index.number<uint32_t>(offsets_at - 4);

  layout.visit_document_ends = [=, path = index.path()](const auto& visit) {
    BinaryFile documents(path);
    BinaryFile offsets(path);
    for (uint64_t i = 1; i < bounds; ++i) {
      const auto next = documents.number<uint64_t>(bounds_at + 8 * i);
      if (next > sequences) documents.refuse(fmt::format("document {} ends outside the file", i));
      visit(next == sequences ? total : offsets.number<uint64_t>(offsets_at + 8 * next) / width);
    }
  };
  return expect_count(layout, file, total, index.path());
}

bool is_datatrove(BinaryFile& file) { return file.path().ends_with(".ds"); }

// The first line of the metadata is "TOKENIZER|BYTES", or in old files the tokenizer alone.
std::optional<IdType> datatrove_type(const std::string& metadata) {
  std::string line;
  std::ifstream file(metadata);
  th::read_line(file, line);
  if (line.ends_with("|2")) return kUint16;
  if (line.ends_with("|4")) return kUint32;
  return std::nullopt;
}

TokenLayout datatrove(BinaryFile& file, RequestedType requested) {
  TokenLayout layout = ids_from(
      file, 0, datatrove_type(file.path() + ".metadata").value_or(requested.value_or(kUint16)));
  if (fs::exists(file.path() + ".loss")) layout.mask = file.path() + ".loss";
  if (!fs::exists(file.path() + ".index")) return layout;

  BinaryFile index(file.path() + ".index");
  const uint64_t size = index.size();
  if (size == 0 || size % 8 != 0) index.refuse("the file is cut short");
  layout.visit_document_ends = [size, path = index.path()](const auto& visit) {
    BinaryFile ends(path);
    for (uint64_t offset = 0; offset < size; offset += 8) visit(ends.number<uint64_t>(offset));
  };
  return expect_count(layout, file, index.number<uint64_t>(size - 8), index.path());
}

bool is_numpy(BinaryFile& file) { return file.starts_with(kNumpyMagic); }

// The header is a Python literal: {'descr': '<u2', 'fortran_order': False, 'shape': (9,), }
std::string_view numpy_entry(const BinaryFile& file, std::string_view header, std::string_view key,
                             std::string_view brackets) {
  const size_t colon = header.find(':', header.find(key));
  const size_t begin = header.find(brackets.front(), colon);
  const size_t end =
      begin == std::string_view::npos ? begin : header.find(brackets.back(), begin + 1);
  if (end == std::string_view::npos) file.refuse(fmt::format("its header has no '{}'", key));
  return header.substr(begin + 1, end - begin - 1);
}

IdType numpy_type(const BinaryFile& file, std::string_view name) {
  constexpr std::array<std::pair<std::string_view, IdType>, 7> kTypes{{{"|u1", kUint8},
                                                                       {"<u2", kUint16},
                                                                       {"<i2", kInt16},
                                                                       {"<u4", kUint32},
                                                                       {"<i4", kInt32},
                                                                       {"<u8", kInt64},
                                                                       {"<i8", kInt64}}};
  for (const auto& [known, type] : kTypes) {
    if (known == name) return type;
  }
  file.refuse(fmt::format("its array has the type {:?}, and only little-endian integers are read",
                          name.substr(0, 20)));
}

// Rows are laid end to end, so their padding would be trained on. Text seldom has one id three
// times in a row, and padding puts that at an end of most rows.
void refuse_padded_rows(BinaryFile& file, const TokenLayout& layout, uint64_t row_size) {
  constexpr uint64_t kRun = 3;
  constexpr uint64_t kRowsSampled = 1000;
  if (row_size <= kRun || row_size >= layout.count) return;
  const size_t width = layout.type.bytes;
  const auto repeats_at = [&](uint64_t token) {
    const std::string run = file.bytes(layout.byte_offset + token * width, kRun * width);
    return run.ends_with(run.substr(0, run.size() - width));
  };
  // The end of the last row is the end of the file, where `pad_id` applies.
  const uint64_t rows = std::min(layout.count / row_size - 1, kRowsSampled);
  uint64_t padded = 0;
  for (uint64_t row = 0; row < rows; ++row) {
    if (repeats_at(row * row_size) || repeats_at((row + 1) * row_size - kRun)) ++padded;
  }
  if (4 * padded > rows) {
    file.refuse("its rows look padded; save the ids without padding, as an array of one dimension");
  }
}

TokenLayout numpy(BinaryFile& file, RequestedType /*requested*/) {
  if (!is_numpy(file)) file.refuse("it does not start as the files of numpy.save do");
  const bool is_version_1 = file.number<uint8_t>(6) == 1;
  const uint64_t header_at = is_version_1 ? 10 : 12;
  const uint64_t size = is_version_1 ? file.number<uint16_t>(8) : file.number<uint32_t>(8);
  if (size > UINT16_MAX) file.refuse("its header is too long for an array of integers");
  const std::string header = file.bytes(header_at, size);
  const IdType type = numpy_type(file, numpy_entry(file, header, "descr", "''"));
  if (numpy_entry(file, header, "fortran_order", ":,").ends_with("True")) {
    file.refuse("its array is in Fortran's order; save numpy.ascontiguousarray of it");
  }
  uint64_t count = 1;
  uint64_t row_size = 0;
  for (std::string_view shape = numpy_entry(file, header, "shape", "()"); !shape.empty();) {
    uint64_t extent = 0;
    const char* end = std::from_chars(shape.begin(), shape.end(), extent).ptr;
    if (end != shape.begin()) {
      count *= extent;
      row_size = extent;
    }
    shape.remove_prefix(std::max<size_t>(end - shape.begin(), 1));
  }
  TokenLayout layout =
      expect_count(ids_from(file, header_at + size, type), file, count, "its header");
  refuse_padded_rows(file, layout, row_size);
  return layout;
}

// A chunk starts with its number of items, and then with the offsets of their starts and its end.
bool is_litdata(BinaryFile& file) {
  if (file.size() < 12) return false;
  const uint64_t items = file.number<uint32_t>(0);
  const uint64_t header_bytes = 4 * (items + 2);
  return header_bytes <= file.size() && file.number<uint32_t>(4) == header_bytes &&
         file.number<uint32_t>(header_bytes - 4) == file.size();
}

// A file of raw ids has no magic number, so known other formats must be ruled out.
void refuse_other_formats(BinaryFile& file) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kMagicNumbers{{
      {"PK\3\4", "a zip archive, as numpy.savez and torch.save write"},
      {"\x1F\x8B\x08", "a gzip archive"},
      {"\x28\xB5\x2F\xFD", "a zstd archive"},
      {"PAR1", "a Parquet file"},
      {"ARROW1", "an Arrow file"},
      {"\x89HDF", "an HDF5 file"},
  }};
  const auto refuse = [&](std::string_view what) {
    file.refuse(fmt::format("it is {}, and not bare ids; write its ids with numpy.save", what));
  };
  for (const auto& [magic, what] : kMagicNumbers) {
    if (file.starts_with(magic)) refuse(what);
  }
  if (is_litdata(file)) refuse("a litdata chunk");
  for (const char* ending :
       {".arrow", ".json", ".jsonl", ".pickle", ".pkl", ".safetensors", ".txt"}) {
    if (file.path().ends_with(ending)) refuse(fmt::format("a {} file", ending));
  }
}

struct Format {
  std::string_view name;
  bool (*matches)(BinaryFile&);
  TokenLayout (*layout)(BinaryFile&, RequestedType);
};

constexpr std::array kFormats{
    Format{"litgpt", is_lit_gpt, lit_gpt},
    Format{"llmc", is_llmc, llmc},
    Format{"npy", is_numpy, numpy},
    Format{"datatrove", is_datatrove, datatrove},
    Format{"megatron", is_megatron, megatron},
    Format{"nanogpt", [](BinaryFile& /*file*/) { return true; }, nanogpt},
};

// Refuses an index or a metadata file, which a glob such as data/* also matches.
void refuse_sidecar_file(BinaryFile& file) {
  const auto ends = [&](std::string_view ending) { return file.path().ends_with(ending); };
  if (file.starts_with(kMegatronMagic) || ends(".ds.index") || ends(".ds.metadata") ||
      ends(".ds.loss")) {
    file.refuse("it describes a token file, and is found beside it; name only *.bin or *.ds");
  }
}

}  // namespace

IdType id_type_named(std::string_view name) {
  if (name == kUint16.name) return kUint16;
  return name == kUint32.name ? kUint32 : kInt32;
}

TokenLayout layout_of(BinaryFile& file, std::string_view format, std::optional<IdType> requested) {
  refuse_sidecar_file(file);
  const Format& chosen = *std::ranges::find_if(kFormats, [&](const Format& candidate) {
    return format == "auto" ? candidate.matches(file) : candidate.name == format;
  });
  if (chosen.name == "nanogpt" && (is_lit_gpt(file) || is_llmc(file) || is_numpy(file))) {
    file.refuse("it has a header, which format = 'nanogpt' would read as ids; leave `format` out");
  }
  if (chosen.name == "nanogpt") refuse_other_formats(file);
  TokenLayout layout = chosen.layout(file, requested);
  if (requested && requested->bytes != layout.type.bytes) {
    file.refuse(fmt::format("its ids are {}, but `dtype` is {}; leave `dtype` out",
                            layout.type.name, requested->name));
  }
  return layout;
}
