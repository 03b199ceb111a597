#include "host/task/runners.hpp"

#include "host/generate/rollout_stats.hpp"
#include "host/support/error.hpp"
#include "host/support/phase.hpp"
#include "host/support/signals.hpp"

namespace trainhost {
namespace {

std::string language_of(const Section& runner) {
  return runner.as<RunnerConfig>().lang.value_or(runner.name());
}

// fastBPE decodes to words with single spaces, so its models can write code in no other form.
th_code_form code_form_of(const Section* tokenizer) {
  const bool is_fastbpe = tokenizer != nullptr && tokenizer->plugin() == "fastbpe";
  return is_fastbpe ? TH_CODE_TOKENIZED : TH_CODE_UNSTATED;
}

void record(const th_trial& trial, const th_ruling& ruling) {
  RolloutStats* stats = RolloutRecorder::stats();
  if (stats == nullptr) return;
  // A count of zero is logged too, or a chart would bridge it.
  for (th_verdict each = TH_VERDICT_PASSED; each <= TH_VERDICT_UNJUDGEABLE; ++each) {
    stats->counts[fmt::format("verdicts/{}", th_verdict_name(each))] +=
        each == ruling.verdict ? 1 : 0;
  }
  if (ruling.verdict == TH_VERDICT_PASSED || stats->rejected.size() == RolloutStats::kMaxRejected) {
    return;
  }
  stats->rejected.push_back(fmt::format("{}\n{}: {}", th::view(trial.candidate),
                                        th_verdict_name(ruling.verdict), th::view(ruling.detail)));
}

}  // namespace

Runner::Runner(const Section& section, th_code_form default_form)
    : plugin_(section),
      code_form_(default_form),
      abi_{sizeof(th_judge), this, th::callback<&Runner::judge>} {
  if (const std::optional<bool> tokenized = section.as<RunnerConfig>().tokenized) {
    code_form_ = *tokenized ? TH_CODE_TOKENIZED : TH_CODE_PLAIN;
  }
  plugin_.require(
      {{"start", plugin_.table().start != nullptr}, {"judge", plugin_.table().judge != nullptr}});
}

void Runner::start() {
  if (is_started_) return;
  const std::string language = language_of(plugin_.section());
  const int32_t jobs = plugin_.section().as<RunnerConfig>().jobs;
  const th_runner_setup setup{sizeof(th_runner_setup), language.c_str(),
                              jobs > 0 ? jobs : thread_count(), code_form_};
  plugin_.call("start", plugin_.table().start, &setup);
  is_started_ = true;
}

void Runner::judge(const th_trial* trials, size_t count,
                   th_error* (*visit)(void*, const th_ruling*), void* visitor) {
  start();
  const std::vector<th_trial> asked = th::current_array(trials, count);
  size_t ruled = 0;
  auto pass_on = [&](const th_ruling* given) {
    if (++ruled > count) fail("it gave more rulings than there were trials");
    report_progress();
    const th_ruling ruling = th::current(*given);
    record(asked[ruled - 1], ruling);
    th::check(visit(visitor, &ruling));
  };
  const th_ruling_sink sink{sizeof(th_ruling_sink), &pass_on, th::callback_of(pass_on),
                            [](void* /*context*/) { return th::guard(check_interrupt); }};
  plugin_.call("judge", plugin_.table().judge, asked.data(), count, &sink);
  if (ruled != count) plugin_.blame("judge", "it must give one ruling for each trial");
}

const th_judge* Runners::find(const std::string& language) {
  if (language.empty()) refuse("unit tests need a language: set to, or langs");
  const Section* chosen = nullptr;
  for (const Section* section : experiment_.all("runner")) {
    if (language_of(*section) != language) continue;
    if (chosen != nullptr) {
      section->refuse("", fmt::format("is for '{}', and so is [{}]", language, chosen->key()));
    }
    chosen = section;
  }
  if (chosen == nullptr) chosen = &experiment_.implied("runner", language);
  if (language_of(*chosen) != language) refuse("no [runner] table has lang = '{}'", language);
  const th_code_form form = code_form_of(experiment_.find("tokenizer"));
  return by_language_.try_emplace(language, *chosen, form).first->second.as_abi();
}

void Runners::start() {
  if (!by_language_.empty()) experiment_.require_trust_in_tests();
  for (auto& [language, runner] : by_language_) runner.start();
}

}  // namespace trainhost
