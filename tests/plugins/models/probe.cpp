// A task that trains on the examples in a JSON file, whatever its data, and before each step writes
// down what the model makes of them.
#include <fstream>
#include <nlohmann/json.hpp>
#include <trainhost/task.hpp>

namespace {

using nlohmann::json;

th::Example example_of(const json& sequences) {
  th::Example example;
  for (const json& columns : sequences) {
    const auto column = [&](const char* name) { return columns.value(name, th::Tokens()); };
    th::Sequence& sequence = example.sequences.emplace_back(
        columns.value("causal", true) ? TH_CAUSAL : TH_BIDIRECTIONAL, column("tokens"),
        column("labels"), column("positions"), column("languages"));
    if (columns.contains("spans")) sequence.more_integers.emplace_back("spans", column("spans"));
  }
  return example;
}

class Probe {
 public:
  explicit Probe(const th::Host& host)
      : report_(host.get<std::string>("report")),
        first_report_(host.get<int64_t>("first_report")),
        smoothing_(host.get<double>("smoothing")),
        beam_(host.get<int32_t>("beam")),
        stop_(host.get<std::string>("stop")) {
    for (const json& sequences : json::parse(std::ifstream(host.get<std::string>("examples")))) {
      examples_.push_back(example_of(sequences));
    }
  }

  void declare(const th::TaskSetup& setup, th_task_info& info) {
    predictor_ = setup.predictor();
    info.flags = TH_TASK_SOURCES_ONLY;
    if (report_.empty()) info.flags |= TH_TASK_PURE;
    info.needs = predictor_.model().abilities;
    info.label_smoothing = smoothing_;
  }

  void prepare(const th::Request& request, const th::TaskOutput& output) const {
    if (!report_.empty() && request.step() >= first_report_) write_report();
    for (const th::Example& example : examples_) output.example(0, example);
  }

  // For `trainhost predict`.
  void evaluate(const th::Request& /*request*/, const th::TaskOutput& output) const {
    write_report();
    output.result(0, {th::column("hypothesis", report_)});
  }

 private:
  void write_report() const {
    json report;
    predictor_.infer(examples_, [&](const th::Forward& forward) {
      report["logits"] = forward.logits(forward.rows()).to_vector<float>();
      report["log_probs"] = forward.log_probs().to_vector<float>();
    });
    if (beam_ > 0) report["beams"] = beams();
    std::ofstream(report_) << report;
  }

  json beams() const {
    std::vector<th::Example> prompts = examples_;
    for (th::Example& prompt : prompts) prompt.max_tokens = 7;
    const std::vector<uint64_t> keys(prompts.size());
    const th_string stop = th::borrow(stop_);
    const th_decoding search{.struct_size = sizeof(th_decoding),
                             .beam = beam_,
                             .hypotheses = beam_,
                             .stop_strings = &stop,
                             .stop_string_count = stop_.empty() ? 0U : 1U};
    json found;
    for (const std::vector<th::Hypothesis>& hypotheses :
         predictor_.generate(prompts, keys, search)) {
      json& beam = found.emplace_back();
      for (th::Hypothesis hypothesis : hypotheses) {
        if (hypothesis.ended && !hypothesis.stopped)
          hypothesis.tokens.push_back(predictor_.end_token());
        beam.push_back({{"tokens", hypothesis.tokens},
                        {"score", hypothesis.score},
                        {"log_probs", hypothesis.log_probs},
                        {"stopped", hypothesis.stopped}});
      }
    }
    return found;
  }

  std::vector<th::Example> examples_;
  std::string report_;
  int64_t first_report_;
  double smoothing_;
  int32_t beam_;
  std::string stop_;
  th::Predictor predictor_;
};

}  // namespace

TH_EXPORT(th::task<Probe>({
    .name = "probe",
    .summary = "Feeds known examples, and reports the model's logits and beams",
    .options =
        {
            th::option("examples", TH_OPTION_STRING, "'examples.json'", "The file to read"),
            th::option("report", TH_OPTION_STRING, "'report.json'", "The file to write, if any"),
            th::option("stop", TH_OPTION_STRING, "''", "A stop string for the beams"),
            th::option("first_report", TH_OPTION_INT, "0", "The first step to write it before"),
            th::option("smoothing", TH_OPTION_FLOAT, "0.0", "Label smoothing"),
            th::option("beam", TH_OPTION_INT, "0", "Above 0: continue each example"),
        },
}))
