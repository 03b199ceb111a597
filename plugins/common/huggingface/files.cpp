#include "common/huggingface/files.hpp"

#include <fmt/format.h>

#include <trainhost/limits.hpp>

#include "common/huggingface/auto_tokenizer.hpp"
#include "common/huggingface/classes.hpp"
#include "common/option_file.hpp"
#include "common/text_file.hpp"
#include "common/unicode.hpp"

namespace huggingface {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStateMark = "trainhost huggingface tokenizer 2\n";
constexpr std::string_view kFormat1StateMark = "trainhost huggingface tokenizer 1\n";

std::string read(const fs::path& path) {
  if (fs::is_regular_file(path) && fs::file_size(path) > th::kMaxTextBytes) {
    throw th::InputError(fmt::format("{} {}", path.filename().string(), th::too_long()));
  }
  if (path.extension() != ".txt") return tokenizers::read_option_file("file", path);
  std::string text;
  for (textio::LineReader lines = common::open_lines(path); const auto line = lines.next();) {
    text.append(*line) += '\n';
  }
  return text;
}

Files settings_beside(const fs::path& folder) {
  Files files;
  for (const char* name :
       {kSettingsFile, kSpecialsFile, kAddedTokensFile, kGenerationFile, kChatTemplateFile}) {
    if (fs::exists(folder / name)) files[name] = read(folder / name);
  }
  if (!fs::exists(folder / kModelFile)) return files;
  // Python may write NaN and Infinity, which are not JSON. Such a config is skipped, not refused.
  const auto model = th::parse_json<Json>(read(folder / kModelFile));
  if (model.is_object()) files[kModelFile] = model.dump();
  return files;
}

Files read_pipeline(const fs::path& path) {
  Files files = path.filename() == kTokenizerFile ? settings_beside(path.parent_path()) : Files();
  files[kTokenizerFile] = read(path);
  // The user has named this very file, so it is used unchanged if its class is not implemented.
  const std::string name = named_class(files);
  if (!name.empty() && !is_plain_class(name) && find_class(name) == nullptr) {
    Json settings = object_in(files, kSettingsFile);
    settings["tokenizer_class"] = kPlainClass;
    settings.erase("auto_map");
    files[kSettingsFile] = settings.dump(2);
  }
  return files;
}

std::vector<const char*> vocabulary_files(const fs::path& folder, const Files& settings) {
  const auto has = [&](const char* name) { return fs::exists(folder / name); };
  if (has(kSourceFile) && !(has(kTokenizerFile) && is_plain_class(named_class(settings)))) {
    return {kSourceFile, kTargetFile, kVocabularyFile};
  }
  if (has(kTokenizerFile)) return {kTokenizerFile};
  if (has(kM2m100File) && has(kVocabularyFile)) return {kM2m100File, kVocabularyFile};
  if (has(kMergesFile)) return {kVocabularyFile, kMergesFile};
  if (has(kWordPiecesFile)) return {kWordPiecesFile};
  throw th::InputError(fmt::format(
      "it has no tokenizer.json, vocab.txt, merges.txt or source.spm. To make a tokenizer.json of "
      "other files, such as tokenizer.model, run: python -c \"from transformers import "
      "AutoTokenizer as A; A.from_pretrained('{0}').save_pretrained('{0}')\"",
      folder.string()));
}

}  // namespace

Files read_files(const fs::path& path) {
  if (!fs::is_directory(path)) return read_pipeline(path);
  Files files = settings_beside(path);
  for (const char* name : vocabulary_files(path, files)) files[name] = read(path / name);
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
  Files files;
  if (state.starts_with(kFormat1StateMark)) {
    files[kFormat1Mark] = "";
  } else if (!state.starts_with(kStateMark)) {
    throw th::InputError("it is not this plugin's");
  }
  state.remove_prefix(kStateMark.size());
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
