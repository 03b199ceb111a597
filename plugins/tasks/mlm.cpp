// Masked language modelling: predict hidden tokens from both sides. On pairs, this is XLM's TLM.
#include <cmath>
#include <iterator>
#include <sstream>

#include "tasks/library/mask_options.hpp"
#include "tasks/library/sequence.hpp"
#include "tasks/library/words.hpp"

namespace {

// Whether tokens carry the space before them, as in sentencepiece, unlike bytes and characters.
bool spaces_join_words(const th::Predictor& predictor) {
  for (int32_t token = 0; token < predictor.tokenizer_size(); ++token) {
    const std::string text = predictor.decode({&token, 1}, TH_TEXT_CONTINUES);
    if (text.starts_with(' ') && !text.ends_with(' ')) return true;
  }
  return false;
}

class Mlm {
 public:
  explicit Mlm(const th::Host& host)
      : host_(host),
        rate_(host.get<double>("rate")),
        span_length_(host.get<double>("span_length")),
        frequency_power_(host.get<double>("frequency_power")) {}

  void declare(const th::TaskSetup& setup, th_task_info& info) {
    predictor_ = setup.predictor();
    masker_ = tasks::declare_masker(host_, setup);
    if (frequency_power_ > 0 && counts_.empty()) count_tokens(setup.training_data());
    const bool pairs = tasks::has_pairs(setup);
    length_ = tasks::sequence_length(host_.find<int32_t>("length"), setup, !pairs);
    windows_ = !pairs && host_.get<std::string>("packing") == "windows";
    info.flags = TH_TASK_PURE | (pairs ? TH_TASK_PAIRS : 0);
    info.columns = TH_COLUMN_TEXT;
    info.needs = TH_MODEL_BIDIRECTIONAL;
    begin_ = predictor_.find_token(TH_TOKEN_BEGIN);
    if (begin_ && length_ < 3) throw th::OptionError("length", "leaves no room for text");
    if (windows_) info.window = static_cast<int32_t>(length_) - (begin_ ? 1 : 0);
  }

  void prepare(const th::Request& request, const th::TaskOutput& output) const {
    for (size_t i = 0; i < request.size(); ++i) {
      th::Random random = request.random(i);
      for (th::Sequence& sequence : sequences_of(request, output, i)) {
        apply_masking(sequence, request.training(), random);
        output.example(i, {{std::move(sequence)}});
      }
    }
  }

  // Fills each <mask> that the user wrote with the likeliest token.
  void evaluate(const th::Request& request, const th::TaskOutput& output) const {
    const bool joined = spaces_join_words(predictor_);
    for (size_t i = 0; i < request.size(); ++i) {
      const std::string_view line =
          request[i].text(tasks::input_column(request[i], ".raw").c_str());
      th::Tokens tokens = encode_masks(line, joined);
      const std::vector<float> probabilities = fill_masks(tokens, request.from());
      if (probabilities.empty()) output.tally(i, "unchanged: it has no " TH_TOKEN_MASK);
      const std::string filled = predictor_.decode(tokens);
      output.result(i, {th::column("source", line), th::column("hypothesis", filled),
                        th::column("probabilities", probabilities)});
    }
  }

  std::string save() const {
    std::string state;
    for (const int64_t count : counts_) tasks::append_item(state, std::to_string(count));
    return state;
  }

  void load(std::string_view state) {
    std::istringstream numbers{std::string(state)};
    counts_.assign(std::istream_iterator<int64_t>(numbers), {});
  }

 private:
  void count_tokens(const th::RecordSource& data) {
    counts_.resize(predictor_.tokenizer_size());
    data.for_each_text([&](std::string_view text) {
      for (const int32_t token : predictor_.encode(text)) ++counts_.at(token);
    });
    if (std::ranges::count(counts_, 0) == std::ssize(counts_)) {
      throw th::OptionError("frequency_power", "needs training data that is text, to count tokens");
    }
  }

  std::vector<th::Sequence> sequences_of(const th::Request& request, const th::TaskOutput& output,
                                         size_t record) const {
    if (!request.to().empty()) {
      auto pair = tasks::concatenate_pair(predictor_, request, output, record, length_, true);
      return pair ? std::vector{*std::move(pair)} : std::vector<th::Sequence>();
    }
    const th::TokenSpan text = request[record].integers(TH_COLUMN_TEXT);
    if (!windows_) return split_into_inputs(text, request.from());
    th::Sequence window =
        tasks::bidirectional_sequence(predictor_, request.from(), {text.begin(), text.end()});
    if (begin_ && text.front() != begin_) tasks::prepend(window, *begin_);
    return {window};
  }

  // A text longer than `length` goes on in further sequences, so that none of it is lost.
  std::vector<th::Sequence> split_into_inputs(th::TokenSpan text, std::string_view language) const {
    std::vector<th::Sequence> sentences;
    while (!text.empty()) {
      const size_t size = std::min(text.size(), tasks::max_text_tokens(predictor_, length_));
      sentences.push_back(tasks::encoder_input(predictor_, language, text.first(size)));
      text = text.subspan(size);
    }
    return sentences;
  }

  // Evaluation always masks single tokens, chosen uniformly, so that runs can be compared.
  void apply_masking(th::Sequence& sequence, bool training, th::Random& random) const {
    std::vector<double> weights(sequence.tokens.size());
    std::ranges::transform(sequence.tokens, weights.begin(), [&](int32_t token) {
      if (token == predictor_.end_token() || token == begin_) return 0.0;
      if (!training || frequency_power_ == 0) return 1.0;
      return std::pow(std::max<int64_t>(counts_.at(token), 1), -frequency_power_);
    });
    const std::vector<bool> chosen =
        tasks::choose_positions(weights, rate_, training ? span_length_ : 1, random);
    sequence.labels.assign(chosen.size(), TH_NO_LABEL);
    for (size_t i = 0; i < chosen.size(); ++i) {
      if (!chosen[i]) continue;
      sequence.labels[i] = sequence.tokens[i];
      sequence.tokens[i] = training ? masker_(sequence.tokens[i], random) : masker_.mask;
    }
  }

  // Where tokens carry the space before them, a mask stands for that space too.
  th::Tokens encode_masks(std::string_view line, bool with_space) const {
    constexpr std::string_view mask = TH_TOKEN_MASK;
    th::Tokens tokens;
    for (size_t at = line.find(mask); at != std::string_view::npos; at = line.find(mask)) {
      std::string_view before = line.substr(0, at);
      if (with_space && before.ends_with(' ')) before.remove_suffix(1);
      tasks::append_text(tokens, predictor_, before);
      tokens.push_back(masker_.mask);
      line.remove_prefix(at + mask.size());
    }
    tasks::append_text(tokens, predictor_, line);
    return tokens;
  }

  // Replaces each mask with its likeliest token, and returns the probabilities of those tokens.
  std::vector<float> fill_masks(th::Tokens& tokens, std::string_view language) const {
    if (std::ranges::count(tokens, masker_.mask) == 0) return {};
    std::vector<th::Example> examples;
    for (th::Sequence& sequence : split_into_inputs(tokens, language)) {
      for (const int32_t token : sequence.tokens) {
        sequence.labels.push_back(token == masker_.mask ? token : TH_NO_LABEL);
      }
      examples.push_back({{std::move(sequence)}});
    }
    std::vector<float> probabilities;
    predictor_.infer(examples, [&](const th::Forward& forward) {
      const auto [best, ids] =
          th::call_for<2>("max.dim", forward.logits(forward.rows()).call("softmax.int", 1), 1);
      probabilities = best.to_vector<float>();
      auto place = tokens.begin();
      for (const int32_t id : ids.to_vector<int32_t>()) {
        place = std::find(place, tokens.end(), masker_.mask);
        *place++ = id;
      }
    });
    return probabilities;
  }

  th::Host host_;
  double rate_;
  double span_length_;
  double frequency_power_;
  size_t length_ = 0;
  bool windows_ = false;
  std::optional<int32_t> begin_;
  th::Predictor predictor_;
  tasks::TokenMasker masker_;
  // How often each token occurs in the training data. Empty without `frequency_power`.
  std::vector<int64_t> counts_;
};

}  // namespace

TH_EXPORT(th::task<Mlm>({
    .name = "mlm",
    .summary = "Masked language modelling: predicts hidden tokens of a text or of a pair",
    .options =
        {
            tasks::length_option,
            th::option("packing", TH_OPTION_STRING, "'windows'",
                       "Windows over the corpus as one stream, or whole documents kept apart, as "
                       "pairs are",
                       "windows|documents"),
            th::option("rate", TH_OPTION_FLOAT, "0.15",
                       "Share of a sequence's tokens that are chosen for prediction", "(0, 1]",
                       TH_OPTION_MUTABLE),
            th::option("span_length", TH_OPTION_FLOAT, "1",
                       "Mean length of the runs of tokens that are chosen together", "[1, 1000]",
                       TH_OPTION_MUTABLE),
            th::option("frequency_power", TH_OPTION_FLOAT, "0",
                       "Favours rare tokens: each weighs its count to the minus this power",
                       "[0, 10]", TH_OPTION_MUTABLE),
            tasks::keep_option("0.1"),
            tasks::replace_option("0.1"),
        },
}))
