#include "host/model/export.hpp"

#include "host/support/error.hpp"

namespace trainhost {
namespace {

template <class Table>
Table table_of(const Instance& plugin, const char* id) {
  const std::optional<Table> table = plugin.extension<Table>(id);
  if (!table) refuse("the {} cannot be written for Hugging Face", plugin.title());
  return *table;
}

// Returns its config.
Json write_model(const Instance& model, const fs::path& folder) {
  NamedShapes shapes;
  std::vector<th::Tensor> weights;
  auto keep = [&](const char* name, th_tensor* weight) {
    shapes.emplace_back(name, weights.emplace_back(th::Tensor::share(weight)).shape());
  };
  const th_weight_sink sink{&keep, th::callback_of(keep)};
  const auto config = th::collect<std::string>([&](const th_sink* text) {
    model.call("write", table_of<th_huggingface_model>(model, TH_HUGGINGFACE_MODEL).write, text,
               &sink);
  });
  const File file = start_safetensors(folder / HuggingFaceFolder::kWeights, shapes);
  for (const th::Tensor& weight : weights) {
    const th::Tensor dense = weight.call("contiguous");
    file.write(dense.elements<float>().data(), dense.elements<float>().size_bytes());
  }
  return Json::parse(config);
}

void write_tokenizer(const Vocabulary& vocabulary, const std::string& model_type,
                     std::optional<int32_t> padding, const fs::path& folder) {
  std::vector<const char*> added(vocabulary.added().size());
  std::ranges::transform(vocabulary.added(), added.begin(), &std::string::c_str);
  if (padding && *padding >= vocabulary.tokenizer_size())
    added[*padding - vocabulary.tokenizer_size()] = "<pad>";
  auto write = [&](const char* name, th_string content) {
    File::create(folder / fs::path(name).filename()).write(th::view(content));
  };
  const th_tokenizer_folder files{
      sizeof(th_tokenizer_folder), &write, model_type.c_str(), added.data(), added.size(),
      th::callback_of(write)};
  const Instance& tokenizer = vocabulary.plugin();
  tokenizer.call("write",
                 table_of<th_huggingface_tokenizer>(tokenizer, TH_HUGGINGFACE_TOKENIZER).write,
                 &files);
}

}  // namespace

void write_for_huggingface(const Predictor& predictor, std::optional<int32_t> decoder_start,
                           const fs::path& destination) {
  const Vocabulary& vocabulary = predictor.vocabulary;
  const int32_t begin = vocabulary.find(TH_TOKEN_BEGIN);
  Json tokens{{"bos_token_id", begin < 0 ? vocabulary.end_token() : begin},
              {"eos_token_id", vocabulary.end_token()}};
  // There, a decoder starts from the padding token.
  if (decoder_start)
    tokens.update({{"decoder_start_token_id", *decoder_start},
                   {"pad_token_id", *decoder_start},
                   {"forced_eos_token_id", nullptr}});

  const NoGradients no_gradients;
  write_folder_atomically(destination, [&](const fs::path& folder) {
    Json config = write_model(predictor.model.plugin(), folder);
    if (!decoder_start && (predictor.model.info().abilities & TH_MODEL_ENCODER_DECODER) != 0) {
      refuse("no task of this run translates, so there is no token for the decoder to start from");
    }
    config.update(tokens);
    config["dtype"] = "float32";
    File::create(folder / HuggingFaceFolder::kConfig).write(json_text(config, 2) + "\n");
    write_tokenizer(vocabulary, config.at("model_type"), decoder_start, folder);
  });
}

}  // namespace trainhost
