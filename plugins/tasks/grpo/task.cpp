// Group relative policy optimisation (Shao et al., 2024): sample several completions of each
// prompt, and favour those whose reward is above their group's mean.
#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "tasks/grpo/objective.hpp"
#include "tasks/grpo/prompts.hpp"
#include "tasks/grpo/rewards.hpp"
#include "tasks/library/reference.hpp"

namespace {

using tasks::grpo::Group;

size_t label_count(const th::Sequence& sequence) {
  return sequence.labels.size() - std::ranges::count(sequence.labels, TH_NO_LABEL);
}

// Shows the loggers a group's best sample and its worst.
void show(const th::TaskOutput& output, const Group& group, std::span<const double> advantages) {
  const auto [worst, best] = std::ranges::minmax_element(advantages);
  for (const size_t i : {best - advantages.begin(), worst - advantages.begin()}) {
    output.sample(fmt::format("{} => {}\nreward {:g}{}", group.prompt_text, group.completions[i],
                              group.rewards[i], group.samples[i].ended ? "" : ", cut off"));
  }
}

void keep(const th::Request& request, const th::TaskOutput& output, const Group& group,
          std::span<const double> advantages) {
  using Json = nlohmann::ordered_json;
  for (size_t i = 0; i < group.samples.size(); ++i) {
    const th::Hypothesis& sample = group.samples[i];
    Json line{{"step", request.step()},
              {"prompt", group.prompt_text},
              {"completion", group.completions[i]},
              {"reward", group.rewards[i]},
              {"advantage", advantages[i]},
              {"cut_off", !sample.ended},
              {"tokens", sample.tokens}};
    if (sample.end_token >= 0) line["tokens"].push_back(sample.end_token);
    output.keep(group.record, line.dump(-1, ' ', false, Json::error_handler_t::replace));
  }
}

class Grpo {
 public:
  static constexpr const char* kDataDefaults = "chat = true\nkind = 'prompts'";

  explicit Grpo(const th::Host& host)
      : host_(host),
        stop_texts_(host.get<std::vector<std::string>>("stop")),
        objective_{.temperature = host.get<double>("temperature"),
                   .clip_low = host.get<double>("clip"),
                   .clip_high = host.find<double>("clip_high").value_or(host.get<double>("clip")),
                   .beta = host.get<double>("beta"),
                   .has_old_log_probs = host.get<int32_t>("updates") > 1} {
    if (std::ranges::count(stop_texts_, "") > 0) throw th::OptionError("stop", "has an empty text");
    std::ranges::transform(stop_texts_, std::back_inserter(stops_), th::borrow);
  }

  void declare(const th::TaskSetup& setup, th_task_info& info) {
    model_ = setup.predictor();
    info.flags = TH_TASK_NO_DROPOUT;
    info.updates = host_.get<int32_t>("updates");
    info.rate_factor = tasks::kPreferenceRateFactor;
    prompts_ = {setup, info, host_.get<int32_t>("max_tokens")};
    is_inference_only_ = setup.is_inference_only();
    if (is_inference_only_) return;

    tasks::check_quantize_option(model_, host_.get<std::string>("quantize"));
    rewards_ = {setup, host_.value("rewards")};
    tasks::grpo::Objective::declare_measures(setup);
    setup.add_measure("completion_tokens", false);
    setup.add_measure("tied_groups", false);
    if (objective_.has_old_log_probs) sampler_ = {setup, model_, "updates"};
    if (objective_.beta == 0) return;
    const std::string name = host_.find<std::string>("reference").value_or("");
    reference_ = {setup, setup.reference(name), "reference"};
    prompts_.limit_context(reference_.context());
  }

  // An evaluation has no loss, only the rewards of one answer to each prompt.
  void prepare(const th::Request& request, const th::TaskOutput& output) const {
    th_decoding decoding = request.training() ? sampling(request) : request.decoding();
    if (!request.training()) decoding.hypotheses = 1;
    std::vector<Group> groups = roll_out(request, output, decoding);
    rewards_.score(request, output, groups);
    for (const Group& group : groups) {
      for (const th::Hypothesis& sample : group.samples) {
        output.measure("completion_tokens", static_cast<double>(sample.tokens.size()));
      }
      if (std::ranges::all_of(group.rewards, [](double each) { return std::isnan(each); })) {
        output.tally(group.record, "dropped: no reward applies to it");
      } else if (request.training()) {
        emit_examples(request, output, group);
      }
    }
  }

  th::Tensor loss(const th::Forward& forward) const {
    for (const tasks::LabelChunk chunk : tasks::label_chunks(forward, model_)) {
      forward.add_loss(objective_.loss(forward, chunk));
    }
    return th::Tensor::zeros({});
  }

  void prompt(const th::Request& request, const th::TaskOutput& output) const {
    for (size_t i = 0; i < request.size(); ++i) {
      if (const auto made = prompts_.prompt(request, output, i)) output.example(i, *made);
    }
  }

  void evaluate(const th::Request& request, const th::TaskOutput& output) const {
    // A line of `predict` does not tell whether the model was trained on chats or on plain text.
    if (is_inference_only_ && request.to().empty()) {
      throw th::InputError("it has no fixed form of prompt. Use generate, with or without --chat.");
    }
    for (const Group& group : roll_out(request, output, request.decoding())) {
      tasks::report_result(output, group.record, group.prompt_text, group.completions,
                           group.reference.empty()
                               ? std::nullopt
                               : std::optional<std::string_view>(group.reference));
    }
  }

 private:
  th_decoding sampling(const th::Request& request) const {
    auto made = th::sized<th_decoding>();
    made.hypotheses = host_.get<int32_t>("samples");
    made.temperature = objective_.temperature;
    made.is_on_policy = 1;
    made.quantization = tasks::quantization_for(request, host_.get<std::string>("quantize"));
    return made;
  }

  std::vector<Group> roll_out(const th::Request& request, const th::TaskOutput& output,
                              th_decoding decoding) const {
    std::vector<Group> groups;
    std::vector<th::Example> prompts;
    std::vector<uint64_t> keys;
    for (size_t i = 0; i < request.size(); ++i) {
      const std::optional<th::Example> prompt = prompts_.prompt(request, output, i);
      if (!prompt) continue;
      groups.push_back({.record = i,
                        .prompt = prompts.emplace_back(*prompt),
                        .prompt_text = prompts_.prompt_text(request[i]),
                        .reference = prompts_.reference_text(request, i)});
      keys.push_back(th::subkey(request.key(i), "decoding"));
    }
    decoding.stop_strings = stops_.data();
    decoding.stop_string_count = stops_.size();
    std::vector<std::vector<th::Hypothesis>> samples = model_.generate(prompts, keys, decoding);
    for (size_t i = 0; i < groups.size(); ++i) {
      Group& group = groups[i];
      group.samples = std::move(samples[i]);
      for (const th::Hypothesis& sample : group.samples) {
        std::string text = prompts_.completion_text(request, group.record, sample);
        size_t end = text.size();
        for (const std::string& stop : stop_texts_) end = std::min(end, text.find(stop));
        text.resize(end);
        group.completions.push_back(std::move(text));
      }
    }
    return groups;
  }

  void emit_examples(const th::Request& request, const th::TaskOutput& output,
                     const Group& group) const {
    const std::vector<double> advantages =
        tasks::grpo::advantages_of(group.rewards, host_.get<bool>("scale_rewards"));
    show(output, group, advantages);
    if (host_.get<bool>("keep_samples")) keep(request, output, group, advantages);
    const bool is_tied = std::ranges::count(advantages, 0) == std::ssize(advantages);
    output.measure("tied_groups", is_tied ? 1 : 0);
    if (is_tied) {
      output.tally(group.record, "no signal: all its samples have the same reward");
      output.only_regularize(group.record);
    }

    std::vector<th::Example> examples;
    for (size_t i = 0; i < group.samples.size(); ++i) {
      th::Example example = prompts_.example(request, group.prompt, group.samples[i]);
      const size_t labels = label_count(example.sequences.back());
      // Such a sample has no gradient, but the loss is a mean over all the step's tokens.
      if (labels == 0 || (advantages[i] == 0 && objective_.beta == 0)) {
        output.add_count(group.record, static_cast<double>(labels));
        continue;
      }
      tasks::add_labelled_column(example.sequences.back(), tasks::grpo::kAdvantages,
                                 std::vector(labels, static_cast<float>(advantages[i])));
      examples.push_back(std::move(example));
    }
    if (objective_.has_old_log_probs) {
      sampler_.add_log_probs(examples, tasks::grpo::kOldLogProbs, objective_.temperature);
    }
    if (objective_.beta > 0) {
      reference_.add_log_probs(examples, tasks::grpo::kReferenceLogProbs, objective_.temperature);
    }
    for (const th::Example& example : examples) output.example(group.record, example);
  }

  th::Host host_;
  std::vector<std::string> stop_texts_;
  std::vector<th_string> stops_;
  tasks::grpo::Objective objective_;
  th::Predictor model_;
  bool is_inference_only_ = false;
  tasks::grpo::Prompts prompts_;
  tasks::grpo::Rewards rewards_;
  // The model in training, while its weights are still those that made the samples.
  tasks::Reference sampler_;
  tasks::Reference reference_;
};

}  // namespace

TH_EXPORT(th::task<Grpo>({
    .name = "grpo",
    .summary = "Group relative policy optimisation: learns from the rewards of its own samples",
    .options =
        {
            th::option("rewards", TH_OPTION_WEIGHTS, nullptr,
                       "The rewards to add up; by default those of all [reward] tables"),
            tasks::mutable_option("samples", TH_OPTION_INT, "8", "Completions of each prompt",
                                  "[2, 1024]"),
            tasks::mutable_option("temperature", TH_OPTION_FLOAT, "1",
                                  "Of the samples, and of their probabilities in the loss",
                                  "(0, 1000]"),
            tasks::mutable_option("max_tokens", TH_OPTION_INT, "256",
                                  "A completion is cut off at this length", "[1, 16777216]"),
            th::option("stop", TH_OPTION_STRING, "[]",
                       "A completion ends before any of these texts", nullptr,
                       TH_OPTION_LIST | TH_OPTION_MUTABLE),
            tasks::mutable_option(
                "scale_rewards", TH_OPTION_BOOL, "true",
                "Divides advantages by the standard deviation of their group's rewards"),
            tasks::mutable_option("beta", TH_OPTION_FLOAT, "0",
                                  "The weight of the KL divergence from the reference", "[0, inf)"),
            tasks::reference_option,
            tasks::mutable_option("updates", TH_OPTION_INT, "1",
                                  "Updates of the weights from a step's samples", "[1, 1024]"),
            tasks::mutable_option("clip", TH_OPTION_FLOAT, "0.2",
                                  "Later updates gain nothing by moving a token's probability by "
                                  "more than this share",
                                  "(0, 1]"),
            tasks::mutable_option("clip_high", TH_OPTION_FLOAT, nullptr,
                                  "The same upwards; by default clip", "(0, inf)"),
            tasks::quantize_option,
            tasks::mutable_option("keep_samples", TH_OPTION_BOOL, "false",
                                  "Writes every sample and its reward to outputs/TASK.jsonl"),
        },
}))
