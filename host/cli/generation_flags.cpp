#include "host/cli/generation_flags.hpp"

#include <trainhost/random.hpp>

#include "host/support/messages.hpp"

namespace trainhost {
namespace {

th_decoding decoding_from(const Arguments& arguments, const GenerationConfig& defaults) {
  auto decoding = th::sized<th_decoding>();
  decoding.length_penalty =
      arguments.number("length-penalty", -10, 10).value_or(defaults.length_penalty);
  decoding.top_k = static_cast<int32_t>(arguments.integer("top-k", 0).value_or(0));
  decoding.top_p = arguments.number("top-p", 1e-9, 1).value_or(1);
  const bool narrows_samples = arguments.has("top-k") || arguments.has("top-p");
  decoding.temperature = arguments.number("temperature", 0, 1000).value_or(narrows_samples ? 1 : 0);
  decoding.beam =
      static_cast<int32_t>(arguments.integer("beam", 1, 1024)
                               .value_or(decoding.temperature > 0 ? 1 : defaults.num_beams));
  decoding.hypotheses = static_cast<int32_t>(arguments.integer("n-best", 1, 1024).value_or(1));
  if (decoding.beam > 1 && decoding.temperature > 0) {
    refuse("--beam does not go with --temperature, --top-k or --top-p");
  }
  if (decoding.temperature == 0 && decoding.hypotheses > decoding.beam) {
    refuse("--n-best needs a --beam at least as wide, or a --temperature");
  }
  return decoding;
}

GenerationConfig config_from(const Arguments& arguments, GenerationConfig config) {
  GenerateConfig given;
  given.repetition_penalty = arguments.number(kRepetitionPenaltyFlag.name, 1e-9, 100);
  given.no_repeat_ngram_size = arguments.integer(kNoRepeatFlag.name, 0, 1024);
  if (arguments.has("early-stopping")) given.early_stopping = true;
  config.override_with(given);
  return config;
}

void mention_own_sampling(const th_decoding& own) {
  note("note: decoding without sampling. The model's publisher samples with --temperature {:g}{}{}",
       own.temperature, own.top_k > 0 ? fmt::format(" --top-k {}", own.top_k) : "",
       own.top_p < 1 ? fmt::format(" --top-p {:g}", own.top_p) : "");
}

}  // namespace

TextGenerator::Settings generation_settings(const Arguments& arguments,
                                            const GenerationConfig& defaults, int64_t run_seed) {
  TextGenerator::Settings settings{
      .config = config_from(arguments, defaults),
      .decoding = decoding_from(arguments, defaults),
      .max_tokens = static_cast<int32_t>(arguments.integer("max-tokens", 1).value_or(0)),
      .key = th::subkey(arguments.integer("seed", 0, INT64_MAX).value_or(run_seed), "generate"),
      .stops = {arguments.all("stop")}};
  if (std::ranges::count(settings.stops.texts, "") > 0)
    refuse("--stop takes a text that is not empty");
  if (defaults.sampling && settings.decoding.temperature == 0 && !arguments.has("temperature")) {
    mention_own_sampling(*defaults.sampling);
  }
  return settings;
}

void report_on_input(const Arguments& arguments, std::string_view place, std::string_view what) {
  constexpr std::string_view kCut = "cut: ";
  if (what.starts_with(kCut) && !arguments.has(kTruncateFlag.name)) {
    refuse("{}: {}. Shorten it, or add --truncate to have only a part of it read.", place,
           what.substr(kCut.size()));
  }
  warn("{}: {}", place, what);
}

void quantize_as_asked(const Arguments& arguments, const Model& model) {
  const std::optional<std::string> asked = arguments.text(kQuantizeFlag.name);
  if (!asked) return;
  if (*asked != "int8") refuse("--quantize takes int8, not '{}'", *asked);
  model.quantize(TH_QUANTIZE_INT8);
}

}  // namespace trainhost
