// Sequence classification: gives one text or a pair a label, several labels, or a number.
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "common/unicode.hpp"
#include "tasks/classification/head.hpp"
#include "tasks/classification/inputs.hpp"
#include "tasks/classification/survey.hpp"
#include "tasks/library/sequence.hpp"

namespace tasks::classification {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kLabelColumn = "label";
constexpr int kSum = 2;  // at::Reduction::Sum

// `prepare` gives `loss` the targets that are no single label in columns of a sequence: a number in
// the first, or each label's row plus one in a column of its own.
std::string target_column(size_t index) { return th::numbered("target", index); }

// For each sequence of the output pack, its value in a column.
template <class Element>
std::vector<Element> by_sequence(const th_pack& pack, const th_packed_column& column) {
  std::vector<Element> values;
  for (const int32_t start : std::span(pack.offsets, pack.sequence_count)) {
    values.push_back(static_cast<const Element*>(column.data)[start]);
  }
  return values;
}

std::vector<float> multi_hot_targets(const th_pack& pack, size_t label_count) {
  std::vector<float> flags(pack.sequence_count * label_count);
  for (size_t index = 0;; ++index) {
    const th_packed_column* column = th_packed_column_named(&pack, target_column(index).c_str());
    if (column == nullptr) return flags;
    const std::vector<int32_t> rows = by_sequence<int32_t>(pack, *column);
    for (size_t sequence = 0; sequence < rows.size(); ++sequence) {
      if (rows[sequence] > 0) flags[sequence * label_count + rows[sequence] - 1] = 1;
    }
  }
}

std::string dump(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

class Classification {
 public:
  static constexpr const char* kKind = TH_SEQUENCE_CLASSIFIER;
  static constexpr const char* kDataDefaults = "labelled = true\nstratify = 'label'";

  explicit Classification(const th::Host& host)
      : host_(host),
        survey_(host),
        missing_(host.get<Names>("missing")),
        threshold_(host.get<double>("threshold")) {}

  void inherit_labels(HeadLabels labels) { inherited_ = std::move(labels); }

  void declare(const th::TaskSetup& setup, th_task_info& info) {
    predictor_ = setup.predictor();
    if (labels_.names().empty()) learn_labels(setup.training_data());
    inputs_ = Inputs(setup, sequence_length(host_.find<int32_t>("length"), setup, false));
    head_ = Head(setup, std::ssize(labels_.names()), host_.find<double>("dropout"));
    if (labels_.problem() == Problem::kSingleLabel) setup.add_measure("acc", true);
    info.flags = TH_TASK_PURE;
    info.needs = inputs_.ability();
    info.default_metrics =
        labels_.problem() == Problem::kRegression ? "regression" : "classification";
  }

  void bind(const std::vector<th::Tensor>& parameters) { head_.bind(parameters); }

  void prepare(const th::Request& request, const th::TaskOutput& output) const {
    for (size_t i = 0; i < request.size(); ++i) {
      const std::optional<Target> target = target_of(request[i]);
      if (!target) {
        output.tally(i, "dropped: no label");
        continue;
      }
      if (!target->unknown.empty()) {
        output.tally(i, "left out of the loss: a label that the training data lacks");
        if (labels_.problem() == Problem::kSingleLabel) continue;
      }
      output.example(i, example_with(*target, request, output, i));
    }
  }

  th::Tensor loss(const th::Forward& forward) const {
    const th::Tensor logits = head_.logits(forward);
    const th_pack& pack = *th_output_pack(&forward.batch());
    const size_t count = labels_.names().size();
    if (labels_.problem() == Problem::kRegression) {
      const auto targets =
          by_sequence<float>(pack, *th_packed_column_named(&pack, target_column(0).c_str()));
      return logits.call("flatten.using_ints").call("mse_loss", th::Tensor::of(targets), kSum);
    }
    if (labels_.problem() == Problem::kMultiLabel) {
      return logits.call("flatten.using_ints")
          .call("binary_cross_entropy_with_logits", th::Tensor::of(multi_hot_targets(pack, count)),
                th::keyword("reduction", kSum))
          .call("div.Scalar", count);
    }
    // In evaluation the metric gives the accuracy, which also counts the labels that have no row.
    if (forward.batch().training != 0) {
      const th::Tensor is_right = logits.call("argmax", 1).call("eq.Tensor", forward.labels());
      forward.measure("acc", is_right.call("sum"), static_cast<double>(pack.sequence_count));
    }
    return logits.call("cross_entropy_loss", forward.labels(), th::keyword("reduction", kSum));
  }

  void evaluate(const th::Request& request, const th::TaskOutput& output) const {
    const std::vector<float> all = scores_of(request, output);
    const size_t count = labels_.names().size();
    for (size_t i = 0; i < request.size(); ++i) {
      const std::span<const float> scores = std::span(all).subspan(i * count, count);
      if (request[i].has(kLabelColumn)) {
        give_for_metrics(scores, target_of(request[i]), output, i);
      } else {
        give_prediction(scores, output, i);
      }
    }
  }

  HeadLabels labels() const {
    return {labels_.names(), kProblemTypes.at(static_cast<size_t>(labels_.problem())),
            inputs_.length()};
  }

  std::string save() const {
    const auto& [separator, has_indices, is_multi_hot] = labels_.spelling();
    return dump({{"problem", labels_.problem()},
                 {"labels", labels_.names()},
                 {"separator", separator},
                 {"has_indices", has_indices},
                 {"is_multi_hot", is_multi_hot},
                 {"texts", text_count_}});
  }

  void load(std::string_view state) {
    const Json stored = Json::parse(state);
    labels_ = Labels(stored.at("problem"), stored.at("labels"),
                     {stored.at("separator"), stored.at("has_indices"), stored.at("is_multi_hot")});
    text_count_ = stored.at("texts");
  }

 private:
  // Nothing if the option `missing` lists it.
  std::optional<std::string_view> label_cell(th::Record record) const {
    const auto is_label = [](const th_column& column) {
      return column.dtype == TH_U8 && std::string_view(column.name) == kLabelColumn;
    };
    if (std::ranges::none_of(record.columns(), is_label)) {
      throw th::InputError(
          "its data has no labels. Give it rows with a text and a label, as CSV, TSV, JSON or "
          "Parquet, for the dataset plugin `jsonl`.");
    }
    const std::string_view cell = unicode::trimmed(record.text(kLabelColumn));
    return std::ranges::count(missing_, cell) > 0 ? std::nullopt : std::optional(cell);
  }

  std::optional<Target> target_of(th::Record record) const {
    const std::optional<std::string_view> cell = label_cell(record);
    return cell ? labels_.read(*cell) : std::nullopt;
  }

  void learn_labels(const th::RecordSource& data) {
    Survey survey = survey_;
    data.for_each([&](th::Record record) {
      survey.add(label_cell(record).value_or(""));
      const size_t texts = std::ranges::count(record.columns(), TH_TEXT, &th_column::dtype);
      if (texts != 1 && texts != 2) {
        throw th::InputError(fmt::format(
            "its data has {} columns of text, and it reads one or two. Join some with `template`.",
            texts));
      }
      text_count_ = text_count_ == 0 || text_count_ == texts ? texts : kEitherCount;
    });
    labels_ = survey.conclude(inherited_);
    host_.note("it predicts " + labels_.describe());
  }

  // A line that `trainhost predict` reads has a tab between the texts of a pair.
  std::vector<th::Tokens> texts_in_line(std::string_view line) const {
    const size_t tab = text_count_ == 1 ? std::string_view::npos : line.find('\t');
    if (tab != std::string_view::npos) {
      return {predictor_.encode(line.substr(0, tab)), predictor_.encode(line.substr(tab + 1))};
    }
    if (text_count_ == 2 && !unicode::trimmed(line).empty()) {
      throw th::InputError(fmt::format(
          "it reads two texts with a tab between them, but '{}' has none", unicode::excerpt(line)));
    }
    return {predictor_.encode(line)};
  }

  th::Example example_of(const th::Request& request, const th::TaskOutput& output, size_t index,
                         int32_t label) const {
    const th::Record record = request[index];
    std::vector<th::Tokens> encoded;
    std::vector<th::TokenSpan> texts;
    if (record.has(kLabelColumn)) {
      for (const th_column& column : record.columns()) {
        if (column.dtype == TH_I32) texts.push_back(record.integers(column.name));
      }
    } else {
      encoded = texts_in_line(record.text("text.raw"));
      texts.assign(encoded.begin(), encoded.end());
    }
    if (inputs_.truncate(texts)) output.tally(index, "cut: longer than `length`");
    return inputs_.example(request.from(), texts, label);
  }

  th::Example example_with(const Target& target, const th::Request& request,
                           const th::TaskOutput& output, size_t index) const {
    if (labels_.problem() == Problem::kSingleLabel) {
      return example_of(request, output, index, target.rows.at(0));
    }
    th::Example example = example_of(request, output, index, 0);
    th::Sequence& last = example.sequences.back();
    const size_t length = last.tokens.size();
    if (labels_.problem() == Problem::kRegression) {
      last.more_floats = {
          {target_column(0), std::vector(length, static_cast<float>(target.number))}};
    }
    for (size_t i = 0; i < target.rows.size(); ++i) {
      last.more_integers.emplace_back(target_column(i), th::Tokens(length, target.rows[i] + 1));
    }
    return example;
  }

  // For each record, each label's probability, or the one number of a regression.
  std::vector<float> scores_of(const th::Request& request, const th::TaskOutput& output) const {
    std::vector<th::Example> examples;
    for (size_t i = 0; i < request.size(); ++i)
      examples.push_back(example_of(request, output, i, 0));
    std::vector<float> scores;
    predictor_.infer(examples, [&](const th::Forward& forward) {
      th::Tensor values = head_.logits(forward);
      if (labels_.problem() == Problem::kSingleLabel) values = values.call("softmax.int", 1);
      if (labels_.problem() == Problem::kMultiLabel) values = values.call("sigmoid");
      scores = values.to_vector<float>();
    });
    return scores;
  }

  // The rows of the predicted labels, the likeliest first.
  std::vector<int32_t> choose(std::span<const float> scores) const {
    std::vector<int32_t> rows;
    if (labels_.problem() == Problem::kSingleLabel) {
      return {static_cast<int32_t>(std::ranges::max_element(scores) - scores.begin())};
    }
    for (int32_t row = 0; row < std::ssize(scores); ++row) {
      if (scores[row] > threshold_) rows.push_back(row);
    }
    std::ranges::stable_sort(rows, std::greater{}, [&](int32_t row) { return scores[row]; });
    return rows;
  }

  // As the metrics read it: a number, or labels with tabs between them.
  std::string spell(const Target& target) const {
    if (labels_.problem() == Problem::kRegression) return fmt::to_string(target.number);
    Names names = target.unknown;
    for (const int32_t row : target.rows) names.push_back(labels_.names()[row]);
    return fmt::to_string(fmt::join(names, "\t"));
  }

  void give_for_metrics(std::span<const float> scores, const std::optional<Target>& target,
                        const th::TaskOutput& output, size_t record) const {
    const std::string hypothesis = spell({.rows = choose(scores), .number = scores[0]});
    const std::string reference = target ? spell(*target) : "";
    std::vector columns{th::column("hypothesis", hypothesis)};
    if (target) columns.push_back(th::column("reference", reference));
    output.result(record, columns);
  }

  void give_prediction(std::span<const float> scores, const th::TaskOutput& output,
                       size_t record) const {
    if (labels_.problem() == Problem::kRegression) {
      output.result(record, {th::column("score.json", dump(scores[0]))});
      return;
    }
    Json names = Json::array();
    Json chosen = Json::array();
    for (const int32_t row : choose(scores)) {
      names.push_back(labels_.names()[row]);
      chosen.push_back(scores[row]);
    }
    if (labels_.problem() == Problem::kSingleLabel) {
      output.result(record, {th::column("label.json", dump(names[0])),
                             th::column("score.json", dump(chosen[0]))});
    } else {
      output.result(record, {th::column("labels.json", dump(names)),
                             th::column("scores.json", dump(chosen))});
    }
  }

  static constexpr size_t kEitherCount = 3;

  th::Host host_;
  th::Predictor predictor_;
  Survey survey_;
  Names missing_;
  double threshold_;
  std::optional<HeadLabels> inherited_;
  Labels labels_;
  // The texts in each training record. It is 0 without any, and kEitherCount if datasets differ.
  size_t text_count_ = 0;
  Inputs inputs_;
  Head head_;
};

}  // namespace
}  // namespace tasks::classification

TH_EXPORT(tasks::classifier_task<tasks::classification::Classification>({
    .name = "classification",
    .summary = "Gives one text or a pair of texts a label, several labels, or a number",
    .options =
        {
            th::option("problem", TH_OPTION_STRING, nullptr,
                       "By default, lists of labels are multi_label, and floats are regression",
                       "single_label|multi_label|regression"),
            th::option("labels", TH_OPTION_STRING, nullptr,
                       "All labels in order; in the data, an integer from 0 may stand for one",
                       nullptr, TH_OPTION_LIST),
            th::option("separator", TH_OPTION_STRING, nullptr,
                       "Between the labels of one record; by default found among | ; and ,"),
            th::option("missing", TH_OPTION_STRING, "[]",
                       "Values that stand for no label, such as '-1'", nullptr, TH_OPTION_LIST),
            th::option("length", TH_OPTION_INT, nullptr,
                       "Longer inputs are cut to this many tokens; by default the model's context",
                       "[1, 16777216]"),
            th::option("dropout", TH_OPTION_FLOAT, nullptr,
                       "In the classifier; by default as in the model's family", "[0, 1)"),
            th::option("threshold", TH_OPTION_FLOAT, "0.5",
                       "For multi_label: a label is given if its probability is higher", "[0, 1]",
                       TH_OPTION_MUTABLE),
        },
}))
