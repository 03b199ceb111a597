// Self-training (Rozière et al., 2022): write candidates, run their unit tests, and learn from
// those that pass.
//
// A record's examples depend on its key, the step and the caches, and never on the rest of its
// batch.
#include <fmt/format.h>

#include "tasks/self_training/candidate_generator.hpp"
#include "tasks/self_training/pair_caches.hpp"

namespace {

using tasks::Direction;
using tasks::mutable_option;
using tasks::Pair;
using tasks::RecordTexts;

// The column of the dataset `code` that a config names in place of a source language.
constexpr std::string_view kPrompt = "prompt";

tasks::Sides sides_of(const Direction& direction) { return {direction.from, direction.to}; }

Direction direction_of(const th::Request& request) {
  return {std::string(request.from()), std::string(request.to())};
}

// False if the record lacks the column, or has NaN in it.
bool is_below(th::Record record, const char* column, double least) {
  if (!record.has(column) || record.floats(column).empty()) return false;
  return record.floats(column).front() < static_cast<float>(least);
}

class SelfTraining {
 public:
  explicit SelfTraining(const th::Host& host)
      : host_(host),
        warmup_(host.get<size_t>("cache_warmup")),
        caches_(host.find<size_t>("cache_size").value_or(SIZE_MAX)) {
    if (host.find<size_t>("cache_size").value_or(SIZE_MAX) < warmup_) {
      throw th::OptionError("cache_size", "is below cache_warmup, so nothing would be read");
    }
  }

  void declare(const th::TaskSetup& setup, th_task_info& info) {
    predictor_ = setup.predictor();
    tasks::check_quantize_option(predictor_, host_.get<std::string>("quantize"));
    if (!tasks::has_pairs(setup)) {
      throw th::InputError("it needs from and to; from = \"prompt\" solves the data's prompts");
    }
    for (const auto [from, to] : setup.directions()) {
      if (std::string_view(from) == to) throw th::InputError("from and to must be unequal");
      directions_.push_back({from, to});
      runners_[to] = setup.runner(to);
    }
    choose_format(setup, info);
    for (const Direction& direction : directions_) {
      for (const Direction& each : derived_directions(direction)) caches_.open(sides_of(each));
    }
    // The flags decide what training_data() holds, so they are set first.
    info.flags = TH_TASK_SOURCES_ONLY;
    if (check_for_tests(setup.training_data())) read_initial_cache();
    info.label_smoothing = host_.get<double>("label_smoothing");
    info.default_metrics = "pass";
    for (const char* name : {"pass_rate", "first_pass_rate", "read_rate", "cached_pairs"}) {
      setup.add_measure(name, true);
    }
  }

  void prepare(const th::Request& request, const th::TaskOutput& output) const {
    if (!request.training()) {
      emit_references(request, output);
      return;
    }
    const Direction direction = direction_of(request);
    std::vector<Direction> warm = derived_directions(direction);
    std::erase_if(warm,
                  [&](const Direction& each) { return caches_.size(sides_of(each)) < warmup_; });
    const double read_ratio = warm.empty() ? 0 : scheduled("read_ratio", request);

    std::vector<bool> reads;
    std::vector<RecordTexts> records;
    for (size_t i = 0; i < request.size(); ++i) {
      reads.push_back(request.random(i).chance(read_ratio));
      output.measure("read_rate", reads[i] ? 1 : 0);
      output.measure("cached_pairs", static_cast<double>(caches_.size(sides_of(direction))));
      if (!reads[i] && has_good_tests(request, output, i, direction.to)) {
        records.push_back({i, {{direction.from, text_of(request[i])}}});
      }
    }
    generate_verified(request, output, direction, records);

    auto item = records.begin();
    for (size_t i = 0; i < request.size(); ++i) {
      if (reads[i]) emit_cached(request, output, i, warm);
      if (item != records.end() && item->record == i) {
        emit_verified(request, output, direction, *item++);
      }
    }
  }

  void commit(std::span<const std::string_view> changes) { caches_.commit(changes); }
  std::string save() const { return caches_.save(); }
  void load(std::string_view state) { caches_.load(state); }

  void prompt(const th::Request& request, const th::TaskOutput& output) const {
    const Direction direction = direction_of(request);
    for (size_t i = 0; i < request.size(); ++i) {
      const std::string source = text_of(request[i]);
      output.example(i, format_->prompt(output, i, {direction.from, source}, direction.to));
    }
  }

  void evaluate(const th::Request& request, const th::TaskOutput& output) const {
    const Direction direction = direction_of(request);
    std::vector<RecordTexts> records;
    for (size_t i = 0; i < request.size(); ++i) {
      records.push_back({i, {{direction.from, text_of(request[i])}}});
    }
    const tasks::CandidateGenerator generator(predictor_, *format_, request, output,
                                              request.decoding());
    const auto hypothesis_texts = generator.hypothesis_texts(direction, records);
    for (size_t i = 0; i < request.size(); ++i) {
      tasks::report_result(output, i, records[i].texts.at(direction.from), hypothesis_texts[i],
                           reference(request[i], direction));
    }
  }

 private:
  void choose_format(const th::TaskSetup& setup, th_task_info& info) {
    const size_t prompted = std::ranges::count(directions_, kPrompt, &Direction::from);
    if (prompted != 0 && prompted != directions_.size()) {
      throw th::InputError("prompts and source languages each need a task table of their own");
    }
    from_prompts_ = prompted != 0;
    completes_ = from_prompts_ && host_.get<bool>("continue_prompt") &&
                 !tasks::Seq2Seq(predictor_).has_encoder();
    const auto max_ratio = host_.get<double>("max_ratio");
    if (completes_) {
      info.needs = TH_MODEL_CAUSAL;
      format_ = tasks::make_completion_format(predictor_, max_ratio);
      return;
    }
    tasks::Seq2Seq::declare(setup, info, {&th_direction::to});
    if (!from_prompts_) tasks::Seq2Seq::declare(setup, info, {&th_direction::from});
    format_ = tasks::make_translation_format(tasks::Seq2Seq(predictor_), max_ratio);
  }

  // Prefers the raw text, which a record has outside training, since decoding its tokens may be
  // lossy.
  std::string text_of(th::Record record, const std::string& column = TH_COLUMN_TEXT) const {
    const std::string raw = column + ".raw";
    if (record.has(raw.c_str())) return std::string(record.text(raw.c_str()));
    return predictor_.decode(record.integers(column.c_str()));
  }

  // The data's references are whole functions, not completions.
  std::optional<std::string> reference(th::Record record, const Direction& direction) const {
    if (completes_ || !record.has(direction.to.c_str())) return std::nullopt;
    return text_of(record, direction.to);
  }

  double scheduled(const char* option, const th::Request& request) const {
    return host_.get<th::Knots>(option).at(request.step());
  }

  // The other languages that a direction's source is translated into, for target-target pairs.
  std::vector<std::string> other_targets(const Direction& direction) const {
    std::vector<std::string> others;
    if (from_prompts_ || !host_.get<bool>("target_pairs")) return others;
    for (const Direction& each : directions_) {
      if (each.from == direction.from && each.to != direction.to) others.push_back(each.to);
    }
    return others;
  }

  // The directions of all the pairs that one record of this direction can produce.
  std::vector<Direction> derived_directions(const Direction& direction) const {
    std::vector derived{direction};
    for (const std::string& other : other_targets(direction)) {
      derived.insert(derived.end(), {{direction.from, other}, {direction.to, other}});
    }
    return derived;
  }

  // Refuses training data without tests in some language. Returns whether there is any such data.
  bool check_for_tests(const th::RecordSource& data) const {
    std::set<std::string> untested;
    for (const Direction& direction : directions_) untested.insert(direction.to);
    bool has_data = false;
    const auto completes_the_set = [&](th::Record record) {
      has_data = true;
      std::erase_if(untested, [&](const auto& to) { return !th::problem_of(record, to).empty(); });
      return untested.empty();
    };
    if (tasks::no_record_satisfies(data, completes_the_set)) {
      throw th::InputError(fmt::format(
          "its training data has no unit tests for '{}'. The dataset `code` reads them.",
          *untested.begin()));
    }
    return has_data;
  }

  void read_initial_cache() {
    const std::optional<std::string> path = host_.find<std::string>("initial_cache");
    if (!path) return;
    const size_t unused = caches_.read(*path);
    if (caches_.empty()) {
      throw th::OptionError(
          "initial_cache",
          fmt::format("has no line with both sides of a pair, such as '{}' and '{}'",
                      directions_[0].from, directions_[0].to));
    }
    if (unused > 0) host_.warn(fmt::format("{} has {} lines with no pair for it", *path, unused));
  }

  bool has_good_tests(const th::Request& request, const th::TaskOutput& output, size_t index,
                      std::string_view language) const {
    const th::Record record = request[index];
    if (th::problem_of(record, language).empty()) {
      output.tally(index, "dropped: it has no tests");
    } else if (is_below(record, "mutation_score", scheduled("min_mutation_score", request))) {
      output.tally(index, "dropped: below min_mutation_score");
    } else if (is_below(record, "asserts", scheduled("min_asserts", request))) {
      output.tally(index, "dropped: below min_asserts");
    } else {
      return true;
    }
    return false;
  }

  th_decoding decoding(const th::Request& request) const {
    auto made = th::sized<th_decoding>();
    made.hypotheses = static_cast<int32_t>(scheduled("candidates", request));
    made.temperature = scheduled("temperature", request);
    made.beam = made.temperature > 0 ? 1 : made.hypotheses;
    made.length_penalty = host_.get<double>("length_penalty");
    made.quantization = tasks::quantization_for(request, host_.get<std::string>("quantize"));
    return made;
  }

  // Each direction samples its own records, so two targets would rarely get the same source. A
  // source whose translation passes is therefore translated into the other targets at once.
  void generate_verified(const th::Request& request, const th::TaskOutput& output,
                         const Direction& direction, std::vector<RecordTexts>& records) const {
    const tasks::CandidateGenerator generator(predictor_, *format_, request, output,
                                              decoding(request));
    const std::vector<common::SearchResult> outcomes =
        generator.generate_and_test(direction, runners_.at(direction.to), records);
    for (size_t i = 0; i < records.size(); ++i) {
      if (outcomes[i].is_unjudgeable()) {
        output.tally(records[i].record, "dropped: it is unjudgeable");
        continue;
      }
      output.measure("pass_rate", outcomes[i].passed_rank ? 1 : 0);
      output.measure("first_pass_rate", outcomes[i].passed_rank == 0 ? 1 : 0);
    }
    std::erase_if(records,
                  [&](const RecordTexts& each) { return !each.texts.contains(direction.to); });
    for (const std::string& other : other_targets(direction)) {
      const auto untested = std::ranges::stable_partition(records, [&](const RecordTexts& each) {
        return !th::problem_of(request[each.record], other).empty();
      });
      generator.generate_and_test({direction.from, other}, runners_.at(other),
                                  {records.begin(), untested.begin()});
    }
    std::ranges::sort(records, {}, &RecordTexts::record);
  }

  void emit_example(const th::Request& request, const th::TaskOutput& output, size_t record,
                    const Direction& direction, const Pair& pair) const {
    const tasks::SideText first{direction.from, pair.at(direction.from)};
    const tasks::SideText second{direction.to, pair.at(direction.to)};
    format_->emit_example(request, output, record, first, second);
    if (!from_prompts_ && host_.get<bool>("reverse")) {
      format_->emit_example(request, output, record, second, first);
    }
  }

  void emit_verified(const th::Request& request, const th::TaskOutput& output,
                     const Direction& direction, const RecordTexts& item) const {
    const auto& [record, texts] = item;
    const std::string_view id = request[record].has("id") ? request[record].text("id") : "";
    output.sample(texts.at(direction.from) + " => " + texts.at(direction.to));
    for (const Direction& each : derived_directions(direction)) {
      if (!texts.contains(each.to)) continue;
      const Pair pair{*texts.find(each.from), *texts.find(each.to)};
      emit_example(request, output, record, each, pair);
      if (caches_.contains(pair)) continue;
      const std::string line = tasks::PairCaches::line(pair, id, request.step());
      output.change(record, line);
      output.keep(record, line);
    }
  }

  void emit_cached(const th::Request& request, const th::TaskOutput& output, size_t record,
                   std::span<const Direction> warm) const {
    th::Random random(th::subkey(request.key(record), "cache"));
    for (auto left = host_.get<size_t>("read_size"); left > 0; --left) {
      const Direction& direction = warm[random.below(warm.size())];
      const auto [pair, removal] = caches_.sample(sides_of(direction), random);
      emit_example(request, output, record, direction, pair);
      if (random.chance(host_.get<double>("removal"))) output.change(record, removal);
    }
  }

  // An evaluation's loss is that of the references, where the data has any.
  void emit_references(const th::Request& request, const th::TaskOutput& output) const {
    const Direction direction = direction_of(request);
    for (size_t i = 0; i < request.size(); ++i) {
      const std::string target = reference(request[i], direction).value_or("");
      if (target.empty()) continue;
      const std::string source = text_of(request[i]);
      format_->emit_example(request, output, i, {direction.from, source}, {direction.to, target});
    }
  }

  th::Host host_;
  size_t warmup_;
  tasks::PairCaches caches_;
  th::Predictor predictor_;
  std::unique_ptr<const tasks::PromptFormat> format_;
  bool from_prompts_ = false;
  bool completes_ = false;
  std::vector<Direction> directions_;
  std::map<std::string, th::Judge> runners_;
};

}  // namespace

TH_EXPORT(th::task<SelfTraining>({
    .name = "self_training",
    .summary = "Self-training: translates or completes code, and learns from what passes its tests",
    .options =
        {
            mutable_option("candidates", TH_OPTION_KNOTS, "4",
                           "The beam's width, or the samples for each source", "[1, 1024]"),
            mutable_option("temperature", TH_OPTION_KNOTS, "0",
                           "Candidates are sampled at this temperature; 0 is a beam search",
                           "[0, inf)"),
            mutable_option(
                "length_penalty", TH_OPTION_FLOAT, "0.5",
                "A candidate's rank goes by its log-probability over its length to this power"),
            tasks::quantize_option,
            mutable_option("min_mutation_score", TH_OPTION_KNOTS, "0.9",
                           "Leaves out sources whose tests kill a smaller share of mutants",
                           "[0, 1]"),
            mutable_option("min_asserts", TH_OPTION_KNOTS, "2",
                           "Leaves out sources whose tests have fewer assertions", "[0, 1e6]"),
            mutable_option("reverse", TH_OPTION_BOOL, "true",
                           "Also learns each pair from its target to its source"),
            th::option("target_pairs", TH_OPTION_BOOL, "true",
                       "Also pairs a source's passing translations with each other"),
            th::option("continue_prompt", TH_OPTION_BOOL, "true",
                       "A decoder-only model goes on from a prompt as in `clm`, and does not "
                       "translate it"),
            mutable_option(
                "read_ratio", TH_OPTION_KNOTS, "0.5",
                "Share of the records that give way to cached pairs, once a cache is warm",
                "[0, 1]"),
            mutable_option("read_size", TH_OPTION_INT, "1",
                           "Cached pairs that each such record gives way to", "[1, 1024]"),
            mutable_option("cache_warmup", TH_OPTION_INT, "500",
                           "A cache is read only while it has this many pairs", "[1, 1e9]"),
            mutable_option(
                "cache_size", TH_OPTION_INT, nullptr,
                "Beyond this many pairs a cache loses its oldest; by default it has no limit",
                "[1, 1e9]"),
            mutable_option("removal", TH_OPTION_FLOAT, "0",
                           "The chance that a pair leaves its cache when it is read", "[0, 1]"),
            th::option("initial_cache", TH_OPTION_PATH, nullptr,
                       "JSON lines of pairs to start from, such as another run's outputs; not "
                       "tested again"),
            tasks::label_smoothing_option,
            tasks::max_ratio_option("3"),
        },
}))
