#include "tokenizers/huggingface/files.hpp"

#include <fmt/format.h>

#include "tokenizers/option_file.hpp"
#include "tokenizers/unicode.hpp"

namespace huggingface {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStateMark = "trainhost huggingface tokenizer 1\n";
constexpr uintmax_t kMaxMebibytes = 256;

std::string read(const fs::path& path) {
  if (fs::is_regular_file(path) && fs::file_size(path) > kMaxMebibytes << 20) {
    throw th::InputError(fmt::format("{} is larger than the limit of {} MiB",
                                     path.filename().string(), kMaxMebibytes));
  }
  return tokenizers::read_option_file("file", path);
}

void add_settings(const fs::path& folder, Files& files) {
  for (const char* name : {kSettingsFile, kSpecialsFile, kGenerationFile, "chat_template.jinja"}) {
    if (fs::exists(folder / name)) files[name] = read(folder / name);
  }
  if (!fs::exists(folder / kModelFile)) return;
  // Python writes NaN and Infinity, which are no JSON. Such a config is not ours to refuse.
  const Json model = Json::parse(read(folder / kModelFile), nullptr, false);
  Json kept = Json::object();
  for (const char* key : {"model_type", "eos_token_id", "decoder_start_token_id"}) {
    if (member(model, key).is_primitive()) kept[key] = member(model, key);
  }
  files[kModelFile] = kept.dump();
}

}  // namespace

Files read_files(const fs::path& path) {
  Files files;
  if (!fs::is_directory(path)) {
    files[kTokenizerFile] = read(path);
    if (path.filename() == kTokenizerFile) add_settings(path.parent_path(), files);
    return files;
  }
  if (fs::exists(path / kSourceFile)) {
    for (const char* name : {kSourceFile, kTargetFile, kVocabularyFile}) {
      files[name] = read(path / name);
    }
  } else if (fs::exists(path / kTokenizerFile)) {
    files[kTokenizerFile] = read(path / kTokenizerFile);
  } else {
    throw th::InputError(fmt::format(
        "it has neither tokenizer.json nor Marian's source.spm. To make the former from older "
        "files, run: python -c \"from transformers import AutoTokenizer as A; "
        "A.from_pretrained('{0}').save_pretrained('{0}')\"",
        path.string()));
  }
  add_settings(path, files);
  return files;
}

Json object_in(const Files& files, const char* name) {
  const auto found = files.find(name);
  return found == files.end() ? Json::object() : parse_object(name, found->second);
}

std::string pack(const Files& files) {
  std::string state(kStateMark);
  for (const auto& [name, content] : files) {
    state += fmt::format("{} {}\n", name, content.size());
    state += content;
  }
  return state;
}

Files unpack(std::string_view state) {
  if (!state.starts_with(kStateMark)) throw th::InputError("it is not this plugin's");
  state.remove_prefix(kStateMark.size());
  Files files;
  while (!state.empty()) {
    const std::string_view line = state.substr(0, state.find('\n'));
    state.remove_prefix(std::min(line.size() + 1, state.size()));
    const std::vector<std::string_view> fields = unicode::words(line);
    const auto size = fields.size() == 2 ? unicode::integer<size_t>(fields[1]) : std::nullopt;
    // The names become those of exported files.
    if (!size || *size > state.size() || fields[0].find('/') != std::string_view::npos) {
      throw th::InputError("it is damaged");
    }
    files[std::string(fields[0])] = state.substr(0, *size);
    state.remove_prefix(*size);
  }
  return files;
}

}  // namespace huggingface
