#include "tasks/library/seq2seq.hpp"

namespace tasks {
namespace {

constexpr double extra_new_tokens = 10;

}  // namespace

size_t max_prompt_tokens(const th::Predictor& predictor) {
  return std::max(predictor.model().context * 3 / 4, 1);
}

int32_t max_new_tokens(const th::Predictor& predictor, size_t source_size, double max_ratio) {
  const double limit = max_ratio * static_cast<double>(source_size) + extra_new_tokens;
  return static_cast<int32_t>(std::min<double>(limit, predictor.model().context));
}

Seq2Seq Seq2Seq::declare(const th::TaskSetup& setup, th_task_info& info,
                         std::initializer_list<const char* th_direction::*> output_sides) {
  const Seq2Seq made(setup.predictor());
  const bool causal = (setup.predictor().model().abilities & TH_MODEL_CAUSAL) != 0;
  info.needs = causal && !made.has_encoder() ? TH_MODEL_CAUSAL : TH_MODEL_ENCODER_DECODER;
  for (const th_direction& direction : setup.directions()) {
    for (const auto side : output_sides) {
      if (!made.can_generate(direction.*side))
        setup.add_token(language_token_name(direction.*side));
    }
  }
  return made;
}

bool Seq2Seq::has_encoder() const {
  return (predictor_.model().abilities & TH_MODEL_ENCODER_DECODER) != 0;
}

th::Tokens Seq2Seq::target_opening(std::string_view language) const {
  const std::optional<int32_t> own = find_language_token(predictor_, language);
  const std::optional<int32_t> start = predictor_.find_token(TH_TOKEN_DECODER_START);
  if (!start) {
    if (language.empty()) return {predictor_.end_token()};
    return own ? th::Tokens{*own} : th::Tokens();
  }
  if (!has_encoder() || predictor_.layout_version() == 0) return {*start};
  if (own) return {*start, *own};
  // The host adds a start token only for a model that wants each language's token after it.
  if (*start >= predictor_.tokenizer_size() && !language.empty()) return {};
  th::Tokens opening = bos_tokens(predictor_);
  opening.insert(opening.begin(), *start);
  return opening;
}

bool Seq2Seq::can_generate(std::string_view language) const {
  return !target_opening(language).empty();
}

void Seq2Seq::prepend_language_code(std::string_view language, th::Sequence& source) const {
  const std::optional<int32_t> code = predictor_.find_token(">>" + std::string(language) + "<<");
  if (!code) return;
  const std::string first = predictor_.decode(std::span(source.tokens).first(1));
  if (!first.starts_with(">>") || !first.ends_with("<<")) prepend(source, *code);
}

th::Sequence Seq2Seq::target(std::string_view language, th::TokenSpan tokens) const {
  th::Tokens all = target_opening(language);
  if (all.empty()) throw th::InputError("the model does not write '" + std::string(language) + "'");
  all.insert(all.end(), tokens.begin(), tokens.end());
  return completion_sequence(predictor_, language, std::move(all), 1);
}

th::Example Seq2Seq::make_example(th::Sequence source, th::Sequence target) const {
  source.tokens.back() = predictor_.end_token();  // It may have been cut off.
  if (has_encoder()) return {{std::move(source), std::move(target)}};
  source.attention = TH_CAUSAL;
  if (!target.labels.empty()) source.labels.assign(source.tokens.size(), TH_NO_LABEL);
  return {{concatenated(std::move(source), target)}};
}

void Seq2Seq::emit_example(const th::Request& request, const th::TaskOutput& output, size_t record,
                           th::Sequence source, std::string_view language,
                           th::Sequence target) const {
  prepend_language_code(language, source);
  const size_t source_size = source.tokens.size();
  const size_t target_size = target.tokens.size();
  if (has_encoder()) {
    truncate(source, context());
    truncate(target, context());
  } else {
    truncate_together(source, target, context());
  }
  const bool whole = source.tokens.size() == source_size && target.tokens.size() == target_size;
  if (whole || keep_overlong(request, output, record)) {
    output.example(record, make_example(std::move(source), std::move(target)));
  }
}

th::Example Seq2Seq::prompt(const th::TaskOutput& output, size_t record, th::Sequence source,
                            std::string_view language, double max_ratio) const {
  prepend_language_code(language, source);
  const size_t room = has_encoder() ? context() : max_prompt_tokens(predictor_);
  if (source.tokens.size() > room) {
    output.tally(record, cut_to_fit);
    truncate(source, room);
  }
  th::Sequence start = target(language, {});
  start.labels.clear();
  // As in transformers, the model itself writes BART's <bos>.
  if (!find_language_token(predictor_, language)) truncate(start, 1);
  const int32_t limit = max_new_tokens(predictor_, source.tokens.size(), max_ratio);
  th::Example made = make_example(std::move(source), std::move(start));
  made.max_tokens = limit;
  return made;
}

std::vector<std::vector<th::Hypothesis>> Seq2Seq::translate(const th::Request& request,
                                                            const th::TaskOutput& output,
                                                            std::vector<th::Sequence> sources,
                                                            const th_decoding& decoding,
                                                            double max_ratio) const {
  std::vector<th::Example> prompts(sources.size());
  std::vector<uint64_t> keys(sources.size());
  for (size_t i = 0; i < sources.size(); ++i) {
    prompts[i] = prompt(output, i, std::move(sources[i]), request.to(), max_ratio);
    keys[i] = th::subkey(request.key(i), "decoding");
  }
  return predictor_.generate(prompts, keys, decoding);
}

void report_result(const th::TaskOutput& output, size_t record, std::string_view source,
                   std::span<const std::string> hypotheses,
                   std::optional<std::string_view> reference) {
  std::vector<std::string> names(hypotheses.size());
  std::vector columns{th::column("source", source)};
  for (size_t i = 0; i < hypotheses.size(); ++i) {
    names[i] = th::numbered("hypothesis", i);
    columns.push_back(th::column(names[i].c_str(), hypotheses[i]));
  }
  if (reference) columns.push_back(th::column("reference", *reference));
  output.result(record, columns);
  output.sample(std::string(source).append(" => ").append(hypotheses.front()));
}

}  // namespace tasks
