#include "host/train/trainer.hpp"

#include "host/support/messages.hpp"
#include "host/support/phase.hpp"
#include "host/support/signals.hpp"
#include "host/support/text.hpp"
#include "host/tensor/tracing.hpp"

namespace trainhost {
namespace {

using Seconds = std::chrono::duration<double>;
using Minutes = std::chrono::duration<double, std::ratio<60>>;

constexpr const char* kAdviceOnDivergence =
    "Try a lower optimizer.lr, if need be from an earlier checkpoint, with --resume-from STEP.";

bool is_a_broken_loss(const Numbers::value_type& number) {
  return number.first.starts_with("valid/") && number.first.ends_with("/loss") &&
         !std::isfinite(number.second);
}

bool falls_on(int64_t step, int64_t every) { return every > 0 && step > 0 && step % every == 0; }

// Whether the config `now` would prune checkpoints that `before` kept, as when a --set is left out.
bool keeps_less(const Json& now, const Json& before) {
  const Json& old_policy = before.at("checkpoint");
  const Json& new_policy = now.at("checkpoint");
  const Json& bests = now.at("eval").at("best");
  const auto is_dropped = [&](const Json& name) { return std::ranges::count(bests, name) == 0; };
  return new_policy.at("keep") < old_policy.at("keep") ||
         (old_policy.at("keep_every") != 0 &&
          new_policy.at("keep_every") != old_policy.at("keep_every")) ||
         std::ranges::any_of(before.at("eval").at("best"), is_dropped);
}

}  // namespace

Trainer::Trainer(Training& training, const RunFolder& folder, Json owner)
    : training_(training),
      folder_(folder),
      owner_(std::move(owner)),
      experiment_(training.assembly.experiment),
      progress_(training.progress),
      ranks_(training.assembly.mesh.all),
      outputs_(folder.path() / "outputs", progress_.output_lengths),
      speed_(experiment_, ranks_.size()),
      seconds_before_(progress_.seconds),
      // A step whose evaluation was cut short is reported again.
      is_reported_(!is_evaluation_due()),
      is_saved_(training.resumed != nullptr && folder.owns(*training.resumed)) {
  if (training.resumed != nullptr && !is_saved_) {
    // A branch has none of the other run's checkpoints, so it keeps the one that it starts from.
    training.bests.forget_all_but(progress_.step);
    is_save_owed_ = true;
    progress_.prunable_from = 0;
  } else if (training.resumed != nullptr &&
             keeps_less(experiment_.to_json(), (*training.resumed)["config"])) {
    progress_.prunable_from = progress_.step + 1;
  }
}

Trainer::Ending Trainer::loop(std::optional<int64_t> stop_after) {
  for (;; train_step()) {
    const auto [is_stopping, is_killed] = vote();
    const bool is_asked_to_stop = is_killed || (stop_after && progress_.step >= *stop_after);
    if (ranks_.size() > 1 && !is_saved_ && progress_.step >= training_.planner.last_step()) {
      save();  // Should the last evaluation fail, it is too late for ranks to save together.
    }
    if (!is_reported_) report_step(is_asked_to_stop || is_stopping);
    if (is_done()) return Ending::kDone;
    if (is_stopping || is_evaluation_due()) return Ending::kInterrupted;
    if (is_asked_to_stop) return Ending::kStoppedAsAsked;
    if (is_save_due()) save();
  }
}

void Trainer::train_step() {
  const auto seconds_in_steps = [] { return Phase::seconds_by_cause()[Phase::kStep.cause]; };
  const Clock::time_point begun = Clock::now();
  const auto [tokens, examples, seconds] =
      std::tuple(progress_.tokens, progress_.examples, seconds_in_steps());
  const StepResult result =
      traced([&] { return training_.step(ranks_.is_first() ? &outputs_ : nullptr); });
  training_.writer.check();

  progress_.seconds = seconds_before_ + Seconds(Clock::now() - started_).count();
  progress_.step_seconds += seconds_in_steps() - seconds;
  speed_.add_step(progress_.tokens - tokens, progress_.examples - examples, result.flops,
                  Seconds(Clock::now() - begun).count());
  if (accounts_) accounts_->refresh(progress_.step);
  is_reported_ = is_saved_ = false;
  training_.loggers.progress({sizeof(th_progress), progress_.step, progress_.seconds,
                              result.loss.value_or(NAN), progress_.tokens});
  if (progress_.bad_steps_in_a_row > experiment_["health"]["max_bad_steps"]) {
    fail("{} steps in a row were not finite, the last in the task {}. {}",
         progress_.bad_steps_in_a_row, fmt::join(result.not_finite, ", "), kAdviceOnDivergence);
  }
}

StepResult Trainer::traced(const std::function<StepResult()>& step) const {
  const Json& chosen = experiment_["health"]["profile_steps"];
  if (std::ranges::count(chosen, Json(progress_.step + 1)) == 0) return step();
  const Tracing tracing;
  StepResult result = step();
  const fs::path path = own_file(fmt::format("traces/step-{:08}", progress_.step), "json");
  fs::create_directories(path.parent_path());
  write_atomically(path, trace::take(ranks_.rank()));
  return result;
}

void Trainer::report_step(bool is_last) {
  is_reported_ = true;
  const int64_t step = progress_.step;
  const int64_t log_every = experiment_["train"]["log_every"];
  const bool is_logged = falls_on(step, log_every) || is_in_doubt();
  if (!is_logged && !is_last && !is_evaluation_due()) return;
  const Phase phase(Phase::kLogging);
  std::ranges::move(speed_.take(), std::back_inserter(progress_.numbers));
  Evaluator::Report report = is_evaluation_due() ? evaluate() : Evaluator::Report{};
  report.numbers.insert(report.numbers.begin(), progress_.numbers.begin(), progress_.numbers.end());
  std::ranges::move(training_.monitors.latest(), std::back_inserter(report.numbers));
  training_.loggers.report(step, progress_.seconds, report.numbers);
  training_.loggers.texts(step, progress_.samples);
  training_.loggers.texts(step, report.samples);
  if (is_in_doubt() && std::ranges::any_of(report.numbers, is_a_broken_loss)) {
    fail("the weights have diverged: neither this step nor its evaluation is finite. {}",
         kAdviceOnDivergence);
  }
}

// If a signal or a failure cuts it short, it gives nothing and stays due.
Evaluator::Report Trainer::evaluate() {
  const int64_t step = progress_.step;
  const Clock::time_point begun = Clock::now();
  try {
    Evaluator::Report report =
        training_.evaluate(folder_.path() / fmt::format("hypotheses/step-{:08}", step));
    add_event("evaluation", begun);
    progress_.evaluated = step;
    // The score of model.init is there to compare with. It is no result of this run's.
    const bool is_baseline = step == 0 && training_.planner.last_step() > 0;
    if (!is_baseline) is_save_owed_ |= training_.bests.record(step, report.numbers);
    is_saved_ = false;
    return report;
  } catch (const th::Error& error) {
    if (error.code() == TH_ERROR_INTERRUPTED) return {};
    if (!is_saved_ && ranks_.size() == 1) save();  // The training itself is sound.
    throw;
  }
}

void Trainer::save() {
  const Phase phase(Phase::kCheckpoint);
  const Clock::time_point begun = Clock::now();
  outputs_.sync();
  const int64_t step = progress_.step;
  training_.writer.wait();
  if (ranks_.is_first()) folder_.make_room_for(step);
  training_.save(folder_.checkpoint_path(step),
                 [this, step, bests = training_.bests.steps(), is_sound = !is_in_doubt()] {
                   accounts_->write_status("running", step);
                   if (is_sound) prune(bests);
                 });
  add_event("checkpoint", begun);
  last_save_ = Clock::now();
  is_saved_ = true;
  is_save_owed_ = false;
}

void Trainer::prune(const std::set<int64_t>& bests) const {
  const Section& policy = experiment_["checkpoint"];
  if (!ranks_.is_first()) return;
  folder_.prune({policy["keep"], policy["keep_every"], bests, progress_.prunable_from});
}

void Trainer::write_status(std::string_view status, std::string_view reason) const {
  if (accounts_) accounts_->write_status(status, progress_.step, reason);
}

void Trainer::add_event(std::string_view name, Clock::time_point begun) const {
  if (accounts_) accounts_->add_event(name, progress_.step, Seconds(Clock::now() - begun).count());
}

fs::path Trainer::own_file(const std::string& stem, const char* extension) const {
  const std::string rank = ranks_.size() == 1 ? "" : fmt::format("-rank-{}", ranks_.rank());
  return folder_.path() / fmt::format("{}{}.{}", stem, rank, extension);
}

bool Trainer::is_done() const {
  return !is_evaluation_due() &&
         (progress_.step >= training_.planner.last_step() || training_.bests.is_out_of_patience());
}

bool Trainer::is_evaluation_due() const {
  const int64_t step = progress_.step;
  return progress_.evaluated != step &&
         (step >= training_.planner.last_step() || falls_on(step, experiment_["eval"]["every"]) ||
          is_at_warm_start());
}

bool Trainer::is_at_warm_start() const {
  return progress_.step == 0 && experiment_["model"].has("init") && training_.evaluator.has_data();
}

bool Trainer::is_save_due() const {
  const Section& policy = experiment_["checkpoint"];
  return !is_saved_ && !is_in_doubt() &&
         (is_save_owed_ || falls_on(progress_.step, policy["every"]) ||
          falls_on(progress_.step, policy["keep_every"]));
}

Trainer::Votes Trainer::vote() {
  const auto has_passed = [](double minutes, Clock::time_point since) {
    return minutes > 0 && Minutes(Clock::now() - since).count() >= minutes;
  };
  const double max_minutes = experiment_["train"].find<double>("max_minutes").value_or(0);
  const bool stops = stop_requested() || has_passed(max_minutes, started_);
  const bool saves = has_passed(experiment_["checkpoint"]["every_minutes"], last_save_);
  const bool is_killed = has_kill_file(experiment_);
  const std::vector<double> votes = ranks_.reduced(
      {stops ? 1.0 : 0.0, saves ? 1.0 : 0.0, is_killed ? 1.0 : 0.0}, Reduction::kMax);
  is_save_owed_ |= votes[1] > 0;
  return {.is_interrupted = votes[0] > 0, .is_killed = votes[2] > 0};
}

bool has_kill_file(const Experiment& experiment) {
  const std::optional<std::string> path = experiment["health"].find<std::string>("kill_file");
  std::error_code unknown;
  if (!path || !fs::exists(*path, unknown)) return false;
  note("stopping, since the kill file {} exists", *path);
  return true;
}

Watchdog Trainer::start_watchdog() {
  return {
      experiment_["health"],
      own_file("stacks", "txt"),
      {.is_idle = [this] { return training_.monitors.is_idle(); },
       .give_up =
           [this](const std::string& reason) { training_.assembly.mesh.world().give_up(reason); }}};
}

Trainer::Ending Trainer::run(std::optional<int64_t> stop_after) {
  defer_signals();
  const int64_t first_step = progress_.step;
  const auto is_finished = [&] {
    return is_done() && is_saved_ && folder_.steps().back() == first_step;
  };
  if (ranks_.from_first(is_finished) == true) {
    check_has_learnt();
    // A kill may have come between the last checkpoint and the last status.
    if (ranks_.is_first() && member(folder_.status(), "status") != "done") open_books();
    write_status("done");
    note("this run finished at step {}, so nothing was trained. --fresh starts over.", first_step);
    return Ending::kDone;
  }
  try {
    if (ranks_.is_first()) start();
    start_reporting();
    const Watchdog watchdog = start_watchdog();
    const Ending ending = loop(stop_after);
    finish(ending);
    return ending;
  } catch (const std::exception& error) {
    training_.loggers.finish(TH_FAILED);
    // On a full disk these fail too, and must not hide the first cause.
    th_error_release(th::guard([&] { training_.writer.wait(); }));
    th_error_release(th::guard([&] {
      write_status("failed", error.what());
      add_event("failed");
    }));
    if (progress_.step == first_step) throw;
    fail("after step {}: {}", progress_.step, error.what());
  }
}

void Trainer::open_books() {
  accounts_ = std::make_shared<Accounts>(RunFolder(folder_.path()), progress_.step_seconds);
}

void Trainer::start() {
  open_books();
  write_status("running");
  accounts_->add_event("start", progress_.step, Phase::seconds_by_cause()[Phase::kStarting.cause]);
  training_.assembly.mesh.world().on_failure(
      [accounts = accounts_, path = folder_.path(), step = progress_.step](const Failure& failure) {
        const std::vector<int64_t> saved = RunFolder(path).steps();
        accounts->write_status("failed", saved.empty() ? step : saved.back(), failure.message);
      });
  folder_.write_owner(owner_);
  folder_.write_config(experiment_.to_toml(folder_.path()));
  folder_.rewind_to(training_.resumed == nullptr ? -1 : progress_.step);
  outputs_.rewind();
}

void Trainer::start_reporting() {
  training_.monitors.start();
  const std::string config = experiment_.to_toml(folder_.path());
  const auto name = experiment_["run"].get<std::string>("name");
  const int64_t first_step =
      training_.resumed == nullptr || !is_reported_ ? progress_.step : progress_.step + 1;
  training_.loggers.start({.struct_size = sizeof(th_run),
                           .name = name.c_str(),
                           .folder = folder_.path().c_str(),
                           .config = th::borrow(config),
                           .first_step = first_step,
                           .last_step = training_.planner.last_step()},
                          training_.facts());
}

void Trainer::finish(Ending ending) {
  const Phase phase(Phase::kCheckpoint);
  if (!is_saved_) save();
  training_.writer.wait();
  if (!is_in_doubt()) prune(training_.bests.steps());
  const bool is_done = ending == Ending::kDone;
  if (is_done) check_has_learnt();
  training_.loggers.finish(is_done ? TH_DONE : TH_STOPPED);
  write_status(is_done ? "done" : "stopped");
  add_event(is_done ? "done" : "stopped");
  if (accounts_) note("{}", accounts_->summary());
  for (const auto& [what, count] : progress_.tally) note("{} x {}", count, what);
  if (is_done && progress_.step < training_.planner.last_step()) {
    note("ending early: {} has not improved within eval.patience", training_.bests.stop_on());
  }
  if (is_done) {
    note("finished at step {}, saved in {}", progress_.step,
         folder_.checkpoint_path(progress_.step));
  }
}

void Trainer::check_has_learnt() const {
  const Json counts = training_.optimizer.update_counts();
  if (progress_.step == 0 || std::ranges::any_of(counts, [](const Json& n) { return n > 0; }))
    return;
  fail("none of the {} steps updated the weights, so the run has learnt nothing{}", progress_.step,
       progress_.tally.empty() ? "" : ": " + describe(progress_.tally));
}

}  // namespace trainhost
