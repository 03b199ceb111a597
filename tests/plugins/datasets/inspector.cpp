// A task that shows tests what datasets and tokenizers give, and hands metrics and loggers what
// tests choose: a pair's source is its hypothesis.
#include <fstream>
#include <nlohmann/json.hpp>
#include <trainhost/task.hpp>

namespace {

using nlohmann::json;
using Strings = std::vector<std::string>;

json columns_of(th::Record record) {
  json columns;
  for (const th_column& column : record.columns()) {
    json& value = columns[column.name] = th::text_of(column);
    if (column.dtype == TH_I32) value = record.integers(column.name);
    if (column.dtype == TH_F32) value = record.floats(column.name);
  }
  return columns;
}

class Inspector {
 public:
  explicit Inspector(const th::Host& host)
      : host_(host), measure_(host.find<std::string>("measure")) {}

  void declare(const th::TaskSetup& setup, th_task_info& info) {
    predictor_ = setup.predictor();
    info.needs = TH_MODEL_CAUSAL;
    if (*setup.directions()[0].to != '\0') info.flags = TH_TASK_PAIRS;
    if (measure_) setup.add_measure(measure_->c_str(), true);
    if (const auto path = host_.find<std::string>("report")) {
      std::ofstream(*path) << report(setup).dump(-1, ' ', false, json::error_handler_t::replace);
    }
  }

  void prepare(const th::Request& request, const th::TaskOutput& output) const {
    const th::Tokens tokens(2, predictor_.end_token());
    for (size_t i = 0; i < request.size(); ++i) {
      output.example(i, {{th::next_token_sequence(tokens)}});
    }
    if (!request.training()) return;
    if (const auto sample = host_.find<std::string>("sample")) output.sample(*sample + "\xFF");
    // Step 1 has no value, so that its name reaches the loggers late.
    if (measure_ && request.step() > 1) {
      output.measure(measure_->c_str(),
                     host_.get<std::vector<double>>("values").at(request.step() - 2));
    }
  }

  void evaluate(const th::Request& request, const th::TaskOutput& output) const {
    for (size_t i = 0; i < request.size(); ++i) {
      output.result(i, {th::column("hypothesis", request[i].text("source.raw")),
                        th::column("reference", request[i].text("target.raw"))});
    }
  }

 private:
  json report(const th::TaskSetup& setup) const {
    json found{{"size", predictor_.tokenizer_size()}, {"records", json::array()}};
    setup.training_data().for_each(
        [&](th::Record record) { found["records"].push_back(columns_of(record)); });
    for (const std::string& name : host_.get<Strings>("specials")) {
      found["specials"][name] = predictor_.find_token(name).value_or(-1);
    }
    for (const std::string& hex : host_.get<Strings>("texts_in_hex")) {
      std::string text;
      for (size_t at = 0; at < hex.size(); at += 2) {
        text += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
      }
      found["opening"].push_back(round_trip(text, 0));
      found["continuing"].push_back(round_trip(text, TH_TEXT_CONTINUES));
    }
    return found;
  }

  json round_trip(std::string_view text, uint32_t flags) const {
    const th::Tokens ids = predictor_.encode(text, flags);
    const std::string decoded = predictor_.decode(ids, flags);
    return {{"ids", ids}, {"bytes", std::vector<uint8_t>(decoded.begin(), decoded.end())}};
  }

  th::Host host_;
  std::optional<std::string> measure_;
  th::Predictor predictor_;
};

}  // namespace

TH_EXPORT(th::task<Inspector>({
    .name = "inspector",
    .summary = "Shows what the other plugins give",
    .options =
        {
            th::option("report", TH_OPTION_PATH, nullptr, "Where to write what it sees, as JSON"),
            th::option("specials", TH_OPTION_STRING, "[]", "Tokens to look up", nullptr,
                       TH_OPTION_LIST),
            th::option("texts_in_hex", TH_OPTION_STRING, "[]", "Texts to encode and decode",
                       nullptr, TH_OPTION_LIST),
            th::option("sample", TH_OPTION_STRING, nullptr, "A text to log, before a stray byte"),
            th::option("measure", TH_OPTION_STRING, nullptr, "The name of a number to log"),
            th::option("values", TH_OPTION_FLOAT, "[]", "That number, from step 2 on", nullptr,
                       TH_OPTION_LIST),
        },
}))
