#include "tools/verify/model_checks.hpp"

#include <trainhost/random.hpp>

#include "host/support/error.hpp"

namespace trainhost::verify {
namespace {

// Far above the rounding of fp32, and far below what a changed token does to noisy weights.
constexpr float kTolerance = 1e-4F;
// Of uneven lengths, and one that spans several of a kernel's tiles.
constexpr std::array kSequenceLengths{5, 70, 3, 12, 7, 9};
// Where edits start: at both parities, and within and across tiles.
constexpr std::array<size_t, 10> kEditPlaces{1, 2, 3, 5, 8, 13, 21, 32, 55, 69};

using Values = std::vector<float>;
using Examples = std::vector<Example>;

// NaN agrees with nothing.
bool agree(std::span<const float> one, std::span<const float> other) {
  float largest = 0;
  for (const float value : one) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return std::ranges::equal(one, other, [&](float first, float second) {
    return first == second || std::abs(first - second) <= kTolerance * largest;
  });
}

// The stages of a pass are the model's blocks, and then its head.
Activations run_stage(const Model& model, const Batch& batch, int32_t stage,
                      const Activations& inputs) {
  const NoGradients no_gradients;
  if (stage < model.info().block_count) return model.forward(stage, batch, inputs);
  return {model.logits(batch, model.hidden_in(inputs, batch.output_tokens()))};
}

// The logits of each token, by example and sequence. A source has none.
class Logits {
 public:
  Logits(const Model& model, const Examples& examples, bool training) {
    const Batch batch(examples, training ? std::optional(Batch::Training{1, {}}) : std::nullopt);
    Activations current;
    for (int32_t stage = 0; stage <= model.info().block_count; ++stage) {
      current = run_stage(model, batch, stage, current);
    }
    const Values all = current[0].to_vector<float>();
    auto next = all.begin();
    for (const Example& example : examples) {
      auto& sequences = rows_.emplace_back();
      for (const th::Sequence& sequence : example.sequences) {
        auto& rows = sequences.emplace_back();
        if (sequence.attention != TH_CAUSAL && batch.abi().causal != nullptr) continue;
        for (; rows.size() < sequence.tokens.size(); next += model.vocab_size()) {
          rows.emplace_back(next, next + model.vocab_size());
        }
      }
    }
  }

  const std::vector<Values>& of(size_t example, size_t sequence) const {
    return rows_[example][sequence];
  }

 private:
  std::vector<std::vector<std::vector<Values>>> rows_;
};

// The first of the first `count` tokens whose logits differ.
std::optional<size_t> first_change(const std::vector<Values>& before,
                                   const std::vector<Values>& after, size_t count = SIZE_MAX) {
  for (size_t token = 0; token < std::min(count, before.size()); ++token) {
    if (!agree(before[token], after[token])) return token;
  }
  return std::nullopt;
}

void for_each_sequence(const Examples& examples, const std::function<void(size_t, size_t)>& visit) {
  for (size_t example = 0; example < examples.size(); ++example) {
    for (size_t i = 0; i < examples[example].sequences.size(); ++i) visit(example, i);
  }
}

// Changes a sequence's tokens from `place` on, and the labels that stand for them.
Examples edited(Examples examples, size_t example, size_t index, size_t place, int32_t vocab_size) {
  th::Sequence& sequence = examples[example].sequences[index];
  for (size_t i = 0; i < sequence.tokens.size(); ++i) {
    if (i >= place) sequence.tokens[i] = (sequence.tokens[i] + 1) % vocab_size;
    if (i + 1 >= place && sequence.labels[i] != TH_NO_LABEL) {
      sequence.labels[i] = (sequence.labels[i] + 1) % vocab_size;
    }
  }
  return examples;
}

const char* mode_name(bool training) { return training ? "in training" : "in evaluation"; }

std::vector<Values> values_of(const Activations& activations) {
  std::vector<Values> values;
  for (const th::Tensor& each : activations) {
    values.push_back(each ? each.to_vector<float>() : Values());
  }
  return values;
}

// Whether `run` gives `expected` while the parameters hold NaN, as if they had no memory.
bool is_independent_of(std::span<const Parameter* const> parameters,
                       const std::vector<Values>& expected,
                       const std::function<Activations()>& run) {
  const NoGradients no_gradients;
  std::vector<th::Tensor> saved;
  for (const Parameter* each : parameters) {
    saved.push_back(each->value.call("clone"));
    each->value.call("fill_.Scalar", std::numeric_limits<double>::quiet_NaN());
  }
  const std::vector<Values> found = values_of(run());
  for (size_t i = 0; i < saved.size(); ++i) parameters[i]->value.call("copy_", saved[i]);
  return std::ranges::equal(expected, found, agree);
}

}  // namespace

ModelChecks::ModelChecks(Predictor& predictor) : predictor_(predictor) {
  const Shards shards = predictor.parameters().shards();
  for (size_t i = 0; i < shards.size(); ++i) {
    const th::Parameter& declared = predictor.parameters().all()[i].declared;
    if (declared.role == TH_ROLE_BUFFER) continue;
    const double scale = 2 / std::sqrt(declared.shape.empty() ? 1 : declared.shape.back());
    const uint64_t key = th::subkey(0, declared.name);
    shards[i].edit([&](int64_t start, std::span<float> run) {
      for (float& value : run) {
        value += static_cast<float>(scale * (th_random_unit(key, start++) - 0.5));
      }
    });
  }
  predictor.bind();
}

std::vector<Examples> ModelChecks::batches() const {
  using Layout = std::vector<std::vector<th_attention>>;
  constexpr th_attention kSource = TH_BIDIRECTIONAL;
  const std::map<uint32_t, Layout> layouts{
      {TH_MODEL_CAUSAL, {{TH_CAUSAL}, {TH_CAUSAL, TH_CAUSAL}, {TH_CAUSAL}}},
      {TH_MODEL_BIDIRECTIONAL, {{kSource}, {kSource, kSource}, {kSource}}},
      {TH_MODEL_ENCODER_DECODER, Layout(3, {kSource, TH_CAUSAL})}};
  const ExampleRules rules = predictor_.example_rules();
  th::Random random(0);
  std::vector<Examples> made;
  for (const auto& [ability, layout] : layouts) {
    if ((rules.model.abilities & ability) == 0) continue;
    Examples& examples = made.emplace_back();
    size_t count = 0;
    for (const std::vector<th_attention>& attentions : layout) {
      th::Example example;
      for (const th_attention attention : attentions) {
        th::Tokens tokens(std::min(kSequenceLengths.at(count++), rules.model.context) + 1);
        for (int32_t& token : tokens) token = static_cast<int32_t>(random.below(rules.vocab_size));
        th::Sequence& sequence = example.sequences.emplace_back(th::next_token_sequence(tokens));
        sequence.attention = attention;
        if (attention != attentions.back()) sequence.labels.clear();
      }
      examples.push_back(checked_example(*th::ExampleViews({&example, 1}).data(), rules));
      examples.back().key = count;
    }
  }
  return made;
}

void ModelChecks::plain_batches() const {
  for (const Examples& examples : batches()) {
    const Logits logits(predictor_.model(), examples, false);
    for_each_sequence(examples, [&](size_t example, size_t sequence) {
      const std::vector<Values>& rows = logits.of(example, sequence);
      if (first_change(rows, rows)) fail("its logits for random tokens have NaN");
    });
  }
}

void ModelChecks::causality() const {
  const Model& model = predictor_.model();
  for (const Examples& examples : batches()) {
    // The batch's second sequence is its longest.
    const size_t example = examples[0].sequences.size() > 1 ? 0 : 1;
    const size_t index = 1 - example;
    const th::Sequence& sequence = examples[example].sequences[index];
    if (sequence.attention != TH_CAUSAL) continue;
    for (const bool training : {false, true}) {
      const Logits before(model, examples, training);
      for (const size_t place : kEditPlaces) {
        if (place >= sequence.tokens.size()) break;
        const Logits after(model, edited(examples, example, index, place, model.vocab_size()),
                           training);
        const auto token = first_change(before.of(example, index), after.of(example, index), place);
        if (!token) continue;
        fail(
            "it sees the future {}: the logits at position {} change with the tokens from position "
            "{} on, or with their labels",
            mode_name(training), *token, place);
      }
    }
  }
}

void ModelChecks::isolation() const {
  const Model& model = predictor_.model();
  for (const Examples& examples : batches()) {
    for (const bool training : {false, true}) {
      const Logits before(model, examples, training);
      for_each_sequence(examples, [&](size_t example, size_t index) {
        const Logits after(model, edited(examples, example, index, 0, model.vocab_size()),
                           training);
        const bool is_source = before.of(example, index).empty();
        for_each_sequence(examples, [&](size_t other, size_t its_index) {
          if (other == example && (its_index == index || is_source)) return;
          const auto token = first_change(before.of(other, its_index), after.of(other, its_index));
          if (!token) return;
          fail(
              "it leaks across sequences {}: the logits at position {} of one change with the "
              "tokens of another. Keep each within its pack's offsets.",
              mode_name(training), *token);
        });
      });
    }
    const Logits together(model, examples, false);
    const Logits alone(model, {examples.back()}, false);
    const size_t last = examples.back().sequences.size() - 1;
    if (first_change(together.of(examples.size() - 1, last), alone.of(0, last))) {
      fail(
          "a sequence's logits depend on where it lies in the batch. Use the column of positions.");
    }
  }
}

void ModelChecks::blocks() const {
  const Model& model = predictor_.model();
  const int32_t count = model.info().block_count;
  for (const Examples& examples : batches()) {
    const Batch batch(examples, Batch::Training{1, {}});
    Activations inputs;
    for (int32_t stage = 0; stage <= count; ++stage) {
      const auto run = [&] {
        Activations copies;  // A block may change its inputs in place.
        for (const th::Tensor& each : inputs) copies.push_back(each ? each.call("clone") : each);
        return run_stage(model, batch, stage, copies);
      };
      const Activations outputs = run();
      const std::vector<Values> expected = values_of(outputs);
      const int32_t block = std::min(stage, count - 1);
      std::vector<const Parameter*> foreign;
      for (const Parameter& each : predictor_.parameters().all()) {
        if (!each.blocks.contains(block)) foreign.push_back(&each);
      }
      if (is_independent_of(foreign, expected, run)) {
        inputs = outputs;
        continue;
      }
      const std::string reader =
          fmt::format("{}block {}", stage == count ? "the head, which is in " : "", block);
      for (const Parameter* each : foreign) {
        if (is_independent_of({&each, 1}, expected, run)) continue;
        fail(
            "'{}' is declared for block {}, but is read by {}. Declare it for each block that uses "
            "it.",
            each->declared.name, fmt::join(each->blocks, " and "), reader);
      }
      fail("the outputs of {} are not a function of its own parameters and inputs", reader);
    }
  }
}

}  // namespace trainhost::verify
