#include "host/generate/search.hpp"

#include "host/generate/decode_batch.hpp"
#include "host/generate/logits_processors.hpp"
#include "host/support/error.hpp"

namespace trainhost {
namespace {

// Bounds the memory of the key/value cache and the logits.
constexpr size_t kMaxRows = 512;
constexpr size_t kLogitsWorthAThread = 16384;

struct PromptSearch {
  std::unique_ptr<Strategy> strategy;
  // Its rows in the batch, and their successors.
  size_t first_row;
  size_t row_count = 1;
  Extensions next{};
  // Its rows' tokens, which are only kept for logits processors.
  std::vector<DecodedRow> decoded{};
};

void check_prompt(const Example& prompt) {
  const auto& sequences = prompt.sequences;
  if (sequences.back().attention != TH_CAUSAL ||
      std::ranges::count(sequences, TH_CAUSAL, &th::Sequence::attention) != 1) {
    fail("a prompt must end with its one causal sequence");
  }
}

th::Tensor normalized(const th::Tensor& rows) {
  return on_cpu(rows.call("log_softmax.int", 1).call("contiguous"));
}

// As in transformers, a beam search processes log-probabilities, and the others process logits.
th::Tensor processed_log_probs(const th::Tensor& logits, const PromptSearch& each,
                               const GenerationConfig& config, const th_decoding& decoding) {
  const bool is_beam = decoding.beam > 1;
  const th::Tensor scores = is_beam ? normalized(logits) : logits.call("contiguous").call("clone");
  const size_t vocab_size = scores.shape()[1];
  for (size_t row = 0; row < each.row_count; ++row) {
    process_logits(config, each.decoded[row],
                   scores.elements<float>().subspan(row * vocab_size, vocab_size));
  }
  return is_beam && !config.renormalize_logits ? scores : normalized(scores);
}

void advance_decoded(PromptSearch& each) {
  std::vector<DecodedRow> extended;
  for (size_t row = 0; row < each.next.tokens.size(); ++row) {
    extended.emplace_back(each.decoded[each.next.parents[row]])
        .tokens.push_back(each.next.tokens[row]);
  }
  each.decoded = std::move(extended);
}

// Lets each prompt's search choose its next rows, and returns them all.
Extensions extend_all(std::vector<PromptSearch>& searches, const th::Tensor& logits,
                      const GenerationConfig& config, const th_decoding& decoding) {
  // A GPU normalises all rows at once. A CPU core normalises one prompt's rows, which then stay in
  // its cache while it chooses.
  const bool is_on_gpu = device_name() != "cpu";
  const bool is_processed = has_logits_processors(config);
  const th::Tensor scores = is_on_gpu && !is_processed ? normalized(logits) : on_cpu(logits);
  const size_t vocab_size = scores.shape()[1];
  const auto grain = static_cast<int64_t>(kLogitsWorthAThread / vocab_size + 1);
  parallel_for(std::ssize(searches), grain, [&](int64_t begin, int64_t end) {
    for (PromptSearch& each : std::span(searches).subspan(begin, end - begin)) {
      if (each.row_count == 0) continue;
      const th::Tensor own = scores.call("narrow", 0, static_cast<int64_t>(each.first_row),
                                         static_cast<int64_t>(each.row_count));
      th::Tensor log_probs = own;
      if (is_processed) {
        log_probs = processed_log_probs(own, each, config, decoding);
      } else if (!is_on_gpu) {
        log_probs = normalized(own);
      }
      std::vector<Strategy::Row> rows;
      for (size_t row = 0; row < each.row_count; ++row) {
        rows.emplace_back(&log_probs.elements<float>()[row * vocab_size], vocab_size);
        if (std::isnan(rows.back()[0])) fail("the model's logits are not finite");
      }
      each.next = each.strategy->extend(rows);
      if (is_processed) advance_decoded(each);
    }
  });
  Extensions next;
  for (PromptSearch& each : searches) {
    const size_t first_row = std::exchange(each.first_row, next.tokens.size());
    each.row_count = each.next.tokens.size();
    for (const int32_t parent : each.next.parents) {
      next.parents.push_back(static_cast<int32_t>(first_row) + parent);
    }
    next.tokens.insert(next.tokens.end(), each.next.tokens.begin(), each.next.tokens.end());
  }
  return next;
}

// transformers forces a target language's token where the prompt has it here, and so counts it in a
// beam's length.
size_t forced_tokens(const Example& prompt, const GenerationConfig& config) {
  const bool has_source = prompt.sequences.size() > 1;
  const bool follows_transformers = config.beam_stop != GenerationConfig::BeamStop::kExact;
  return has_source && follows_transformers ? prompt.sequences.back().tokens.size() - 1 : 0;
}

void search_together(const BlockRunner& block_runner, const GenerationConfig& config,
                     std::span<const Example> prompts, const th_decoding& decoding,
                     const StopCondition& stops, std::vector<Hypotheses>& results) {
  std::vector<PromptSearch> searches;
  int32_t capacity = 0;
  for (const Example& prompt : prompts) {
    check_prompt(prompt);
    const int32_t limit = std::min(prompt.max_tokens > 0 ? prompt.max_tokens : INT32_MAX,
                                   room_after(prompt, block_runner.model()));
    // The last token is chosen but never read.
    capacity =
        std::max(capacity, static_cast<int32_t>(prompt.sequences.back().tokens.size()) + limit - 1);
    searches.push_back(
        {make_strategy(decoding, config, stops, limit, prompt.key, forced_tokens(prompt, config)),
         searches.size()});
    if (has_logits_processors(config)) {
      const th::Tokens& tokens = prompt.sequences.back().tokens;
      searches.back().decoded.push_back({tokens, tokens.size(), prompt.max_tokens});
    }
  }
  DecodeBatch rows(block_runner, prompts, capacity);
  for (Extensions next;
       !(next = extend_all(searches, rows.logits(), config, decoding)).tokens.empty();) {
    rows.advance(next.parents, next.tokens);
  }
  for (const PromptSearch& each : searches) results.push_back(each.strategy->results());
}

}  // namespace

void apply_length_limit(const GenerationConfig& config, Example& prompt) {
  const std::optional<int32_t> limit = config.limit_after(prompt.sequences.back().tokens.size());
  if (limit && (prompt.max_tokens == 0 || *limit < prompt.max_tokens)) prompt.max_tokens = *limit;
}

int32_t room_after(const Example& prompt, const Model& model) {
  return model.info().context - prompt.sequences.back().positions.back();
}

std::vector<Hypotheses> search(const BlockRunner& block_runner, const GenerationConfig& config,
                               std::span<const Example> prompts, const th_decoding& decoding,
                               const StopCondition& stops) {
  if (decoding.beam > 1 && decoding.temperature > 0) {
    refuse("beam search does not sample: choose a beam or a temperature");
  }
  if (decoding.beam > 1 && decoding.hypotheses > decoding.beam) {
    refuse("a beam of {} cannot give {} hypotheses", decoding.beam, decoding.hypotheses);
  }
  const NoGradients no_gradients;
  const size_t at_once =
      std::max<size_t>(kMaxRows / std::max({decoding.beam, decoding.hypotheses, 1}), 1);
  std::vector<Hypotheses> results;
  for (size_t start = 0; start < prompts.size(); start += at_once) {
    search_together(block_runner, config,
                    prompts.subspan(start, std::min(at_once, prompts.size() - start)), decoding,
                    stops, results);
  }
  return results;
}

}  // namespace trainhost
