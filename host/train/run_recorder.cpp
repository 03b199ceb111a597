#include "host/train/run_recorder.hpp"

#include "host/support/messages.hpp"

namespace trainhost {
namespace {

double seconds_in(const Phase::Kind& phase) { return Phase::seconds_by_cause()[phase.cause]; }

}  // namespace

RunRecorder::RunRecorder(const Experiment& experiment, const Mesh& mesh, TrainState& state)
    : experiment_(experiment),
      mesh_(mesh),
      state_(state),
      folder_(experiment.config().run.dir),
      outputs_(folder_.path() / "outputs", state.output_lengths) {}

fs::path RunRecorder::file_of_rank(const std::string& stem, const char* extension) const {
  const std::string rank = mesh_.all.size() == 1 ? "" : fmt::format("-rank-{}", mesh_.all.rank());
  return folder_.path() / fmt::format("{}{}.{}", stem, rank, extension);
}

void RunRecorder::start(const Json& owner, bool is_resumed) {
  since_start_ = {};
  seconds_before_start_ = state_.seconds;
  if (!mesh_.all.is_first()) return;
  goodput_ = std::make_shared<GoodputTracker>(RunFolder(folder_.path()), state_.step_seconds);
  write_status("running", state_.step);
  add_event("start", seconds_in(Phase::kStarting));
  mesh_.world().on_failure(
      [goodput = goodput_, path = folder_.path(), step = state_.step](const Failure& failure) {
        const std::vector<int64_t> saved = RunFolder(path).steps();
        goodput->write_status("failed", saved.empty() ? step : saved.back(), failure.message);
      });
  folder_.write_owner(owner);
  folder_.write_config(experiment_.to_toml(folder_.path()));
  folder_.rewind_to(is_resumed ? state_.step : -1);
  outputs_.rewind();
}

void RunRecorder::begin_step() {
  training_seconds_before_step_ = seconds_in(Phase::kStep);
  const std::vector<int64_t>& traced = experiment_.config().health.profile_steps;
  if (std::ranges::count(traced, state_.step + 1) > 0) tracing_.emplace();
}

void RunRecorder::end_step() {
  if (tracing_) {
    tracing_.reset();
    const fs::path path = file_of_rank(fmt::format("traces/step-{:08}", state_.step), "json");
    fs::create_directories(path.parent_path());
    write_atomically(path, trace::take(mesh_.all.rank()));
  }
  state_.seconds = seconds_before_start_ + seconds_since_start();
  state_.step_seconds += seconds_in(Phase::kStep) - training_seconds_before_step_;
  if (goodput_) goodput_->refresh(state_.step);
}

void RunRecorder::append_outputs(const StepBatch& batch) {
  if (!goodput_) return;
  for (const TaskBatch& each : batch) outputs_.append(each.task->name(), each.stats.kept);
}

void RunRecorder::write_status(std::string_view status, int64_t step,
                               std::string_view reason) const {
  if (goodput_) goodput_->write_status(status, step, reason);
}

void RunRecorder::add_event(std::string_view name, double seconds) const {
  if (goodput_) goodput_->add_event(name, state_.step, seconds);
}

void RunRecorder::finish(std::string_view status) const {
  write_status(status, state_.step);
  add_event(status);
  if (goodput_) note("{}", goodput_->summary());
  for (const auto& [what, count] : state_.counters) note("{} x {}", count, what);
}

void RunRecorder::record_failure(std::string_view reason) const {
  write_status("failed", state_.step, reason);
  add_event("failed");
}

void RunRecorder::confirm_done() const {
  if (!mesh_.all.is_first() || member(folder_.status(), "status") == "done") return;
  GoodputTracker(RunFolder(folder_.path()), state_.step_seconds).write_status("done", state_.step);
}

}  // namespace trainhost
