#include "tools/export/huggingface_writer.hpp"

#include "host/support/messages.hpp"

namespace trainhost {
namespace {

template <class Table>
Table table_of(const Instance& plugin, const char* id) {
  const std::optional<Table> table = plugin.extension<Table>(id);
  if (!table) refuse("the {} cannot be written for Hugging Face", plugin.title());
  return *table;
}

// Returns its config.
Json convert_model(const Instance& model, NamedTensors& weights) {
  auto keep = [&](const char* name, th_tensor* weight) {
    weights.emplace_back(name, th::Tensor::share(weight));
  };
  const th_weight_sink sink{&keep, th::callback_of(keep)};
  return Json::parse(th::collect<std::string>([&](const th_sink* text) {
    model.call("write", table_of<th_huggingface_model>(model, TH_HUGGINGFACE_MODEL).write, text,
               &sink);
  }));
}

// Returns the config, and resets a `classifier` that the model's family lacks. The tasks'
// parameters that transformers has no place for get their own file.
Json write_weights(const Predictor& predictor, std::optional<ExportedClassifier>& classifier,
                   std::optional<ExportedAdapter>& adapter, th_dtype dtype,
                   const fs::path& folder) {
  NamedTensors weights;
  NamedTensors of_tasks;
  Json config = convert_model(predictor.model().plugin(), weights);
  if (adapter) weights = adapter->convert();
  if (classifier && !classifier->convert(config, weights)) classifier.reset();
  for (const Parameter& each : predictor.parameters().all()) {
    const std::string& name = each.declared.name;
    if (classifier && name.starts_with(classifier->head().parameter(""))) continue;
    if (each.belongs_to_task) of_tasks.emplace_back(name, each.value);
  }
  if (adapter) {
    adapter->write(std::move(weights), classifier, dtype, folder);
  } else {
    write_tensors(weights, dtype, folder / HuggingFaceFolder::kWeights);
  }
  if (of_tasks.empty()) return config;
  constexpr const char* kFile = "task_parameters.safetensors";
  write_tensors(of_tasks, dtype, folder / kFile);
  note("the tasks' own parameters, which transformers has no place for, are in {}", kFile);
  return config;
}

void write_tokenizer(const Vocabulary& vocabulary, const std::string& model_type,
                     const PromptLayout& layout, const fs::path& folder) {
  const std::optional<int32_t> padding = layout.decoder_start;
  std::vector<const char*> added(vocabulary.added().size());
  std::ranges::transform(vocabulary.added(), added.begin(), &std::string::c_str);
  if (padding && *padding >= vocabulary.tokenizer_size())
    added[*padding - vocabulary.tokenizer_size()] = "<pad>";
  auto write = [&](const char* name, th_string content) {
    File::create(folder / fs::path(name).filename()).write(th::view(content));
  };
  const th_tokenizer_folder files{sizeof(th_tokenizer_folder),
                                  &write,
                                  model_type.c_str(),
                                  added.data(),
                                  added.size(),
                                  th::callback_of(write),
                                  layout.prefix.data(),
                                  layout.prefix.size(),
                                  layout.suffix.data(),
                                  layout.suffix.size()};
  const Instance& tokenizer = vocabulary.plugin();
  tokenizer.call("write",
                 table_of<th_huggingface_tokenizer>(tokenizer, TH_HUGGINGFACE_TOKENIZER).write,
                 &files);
}

// A pretrained model keeps the ids that `source`, one of its files, gives. There, a decoder starts
// from the padding token.
Json token_ids(const Predictor& predictor, const PromptLayout& layout, const Json& source,
               const th::Tokens& end_tokens) {
  const int32_t end = predictor.vocabulary().end_token();
  Json ids{{"bos_token_id", layout.prefix.empty() ? end : layout.prefix[0]},
           {"eos_token_id", end_tokens.size() == 1 ? Json(end_tokens[0]) : Json(end_tokens)}};
  if (layout.decoder_start) {
    ids["pad_token_id"] = ids["decoder_start_token_id"] = *layout.decoder_start;
  }
  for (const char* key : {"bos_token_id", "pad_token_id"}) {
    const Json& id = member(source, key);
    if (id.is_number_integer() && id < predictor.vocabulary().size()) ids[key] = id;
  }
  return ids;
}

Json model_token_ids(const Predictor& predictor, const PromptLayout& layout) {
  const Json source = predictor.lineage().is_published
                          ? predictor.vocabulary().source_file(HuggingFaceFolder::kConfig)
                          : Json();
  Json ids = token_ids(predictor, layout, source, predictor.generation().end_tokens);
  const Json& ends = member(source, "eos_token_id");
  const auto is_end = [&](const Json& id) {
    return id.is_number_integer() && predictor.generation().is_end(id);
  };
  if (!ends.empty() && std::ranges::all_of(ends, is_end)) ids["eos_token_id"] = ends;
  if (layout.decoder_start) ids["forced_eos_token_id"] = nullptr;
  return ids;
}

// M2M100 counts positions from its padding token's id, and gives that token none.
void check_is_unused(const Vocabulary& vocabulary, int32_t padding) {
  for (const char* name : {"<pad>", "[PAD]", TH_TOKEN_UNKNOWN}) {
    if (vocabulary.find(name) == padding) return;
  }
  if (vocabulary.decode(th::Tokens{padding}) == std::string(1, '\0')) return;
  refuse(
      "M2M100 takes the token with the id {} for padding, since model.position_offset is {}, but "
      "this vocabulary uses that token. The tokenizers byte and sentencepiece leave the id 0 free.",
      padding, padding + 1);
}

// With it, transformers' `generate` decodes as ours does without flags.
Json generation_config(const Predictor& predictor, const PromptLayout& layout) {
  const GenerationConfig& generation = predictor.generation();
  Json config = generation.applied;
  const Json source =
      predictor.lineage().is_published ? generation_settings(predictor.vocabulary()) : Json();
  config.update(token_ids(predictor, layout, source, generation.end_tokens));
  if (layout.target_language) config["forced_bos_token_id"] = *layout.target_language;
  if (generation.limit_after(0)) return config;
  // transformers cannot go on past the context, so a count of new tokens must leave prompts room.
  const int32_t context = predictor.model().info().context;
  if (layout.max_tokens && *layout.max_tokens * 3 / 2 <= context) {
    config["max_new_tokens"] = *layout.max_tokens;
  } else {
    config["max_length"] = context;
  }
  return config;
}

void write_chat_template(const ChatTemplate& chat, const fs::path& folder) {
  // The variables that it was trained with become its defaults.
  std::string defaults;
  for (const auto& [name, value] : chat.variables.items()) {
    defaults +=
        fmt::format("{{%- set {0} = {0} if {0} is defined else {1} %}}\n", name, json_text(value));
  }
  File::create(folder / ChatTemplate::kFile).write(defaults + chat.source);
  const fs::path settings_file = folder / "tokenizer_config.json";
  Json settings =
      fs::exists(settings_file) ? Json::parse(read_file(settings_file)) : Json::object();
  settings.erase("chat_template");
  // Otherwise transformers would read the template's own markers as text.
  settings["split_special_tokens"] = false;
  write_json_file(settings_file, settings);
}

}  // namespace

void write_for_huggingface(const Predictor& predictor, const PromptLayout& layout,
                           std::optional<ExportedClassifier> classifier,
                           std::optional<ExportedAdapter> adapter, th_dtype dtype,
                           const fs::path& destination) {
  const uint32_t abilities = predictor.model().info().abilities;
  const NoGradients no_gradients;
  write_folder_atomically(destination, [&](const fs::path& folder) {
    Json config = write_weights(predictor, classifier, adapter, dtype, folder);
    if (!classifier && !layout.decoder_start && (abilities & TH_MODEL_ENCODER_DECODER) != 0) {
      refuse("no task of this run translates, so there is no token for the decoder to start from");
    }
    Json ids = model_token_ids(predictor, layout);
    if (layout.decoder_start && config.contains("pad_token_id")) {
      check_is_unused(predictor.vocabulary(), config["pad_token_id"]);
      ids.erase("pad_token_id");
    }
    config.update(ids);
    config["dtype"] =
        std::map<th_dtype, std::string>{
            {TH_F32, "float32"}, {TH_BF16, "bfloat16"}, {TH_F16, "float16"}}
            .at(dtype);
    write_tokenizer(predictor.vocabulary(), config.at("model_type"), layout, folder);
    if (const auto& chat = predictor.vocabulary().chat_template())
      write_chat_template(*chat, folder);
    if (classifier) classifier->adjust_tokenizer(folder, config);
    // Beside a config.json, transformers would look for the whole model too.
    if (!adapter) write_json_file(folder / HuggingFaceFolder::kConfig, config);
    if (classifier || abilities == TH_MODEL_BIDIRECTIONAL) return;
    write_json_file(folder / kGenerationConfigFile, generation_config(predictor, layout));
  });
}

}  // namespace trainhost
