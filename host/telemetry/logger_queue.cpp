#include "host/telemetry/logger_queue.hpp"

#include "host/checkpoint/plugin_state.hpp"

namespace trainhost {
namespace {

constexpr int64_t kDefaultCapacity = 10'000;
constexpr double kDefaultSecondsToEnd = 20;
constexpr double kSecondsToFlush = 2;
constexpr double kFirstPauseSeconds = 0.5;
constexpr double kLongestPauseSeconds = 30;

bool is_entry(const LoggerCall& call) {
  return call.kind == LoggerCall::Kind::kReport || call.kind == LoggerCall::Kind::kText;
}

}  // namespace

LoggerQueue::LoggerQueue(const Section& section, const LoggerConfig& config)
    : BackgroundWorker(section),
      capacity_(config.max_queued.value_or(kDefaultCapacity)),
      seconds_to_end_(config.wait_seconds.value_or(kDefaultSecondsToEnd)),
      has_flush_(plugin().table().flush != nullptr || plugin().has_state()) {
  if (plugin().has_state()) state_ = plugin().save();
}

void LoggerQueue::load(const Checkpoint& checkpoint) {
  load_state(plugin(), &checkpoint);
  if (plugin().has_state()) state_ = plugin().save();
}

void LoggerQueue::post(LoggerCall call) {
  const std::scoped_lock lock(mutex_);
  if (is_given_up_) return;
  // Only the newest progress matters.
  if (call.kind == Kind::kProgress) {
    const auto stale =
        std::ranges::find(calls_.rbegin(), calls_.rend(), call.kind, &LoggerCall::kind);
    if (stale != calls_.rend()) calls_.erase(std::next(stale).base());
  }
  if (is_entry(call)) {
    if (reports_ + texts_ == capacity_) drop_oldest();
    ++(call.kind == Kind::kReport ? reports_ : texts_);
  }
  calls_.push_back(std::move(call));
  changed_.notify_all();
}

void LoggerQueue::ask_to_flush() {
  {
    const std::scoped_lock lock(mutex_);
    // One that has not caught up with the last checkpoint will not with this one.
    is_flush_worth_waiting_for_ = has_flush_ && !is_given_up_ && !is_flush_owed_;
    if (!is_flush_worth_waiting_for_) return;
    is_flush_owed_ = true;
  }
  post({Kind::kFlush, [this](const auto& /*logger*/, size_t /*backlog*/) { flush(); }});
}

void LoggerQueue::save_into(const fs::path& checkpoint_folder, Clock::time_point since) {
  std::unique_lock lock(mutex_);
  const auto is_settled = [&] { return !is_flush_owed_ || is_given_up_; };
  if (is_flush_worth_waiting_for_ && !wait(lock, Seconds(kSecondsToFlush), since, is_settled) &&
      !std::exchange(has_missed_a_flush_, true)) {
    warn("the {} is behind. Checkpoints do not wait for it.", title());
  }
  if (state_) File::create(checkpoint_folder / state_file(section())).write(*state_);
}

void LoggerQueue::await_end(Clock::time_point since) {
  const bool has_ended = ends_within(Seconds(seconds_to_end_), since);
  const std::scoped_lock lock(mutex_);
  drop_all();
  if (!has_ended) {
    warn("the {} has not finished within {}.wait_seconds ({}), and is left behind", title(),
         section().key(), seconds_to_end_);
  }
  if (lost_ > 0) warn("the {} missed {} reports and texts", title(), lost_);
}

void LoggerQueue::work() {
  while (const std::optional<LoggerCall> call = next_call()) {
    const bool goes_on = deliver(*call);
    const std::scoped_lock lock(mutex_);
    if (!goes_on) drop_all();
    if (call->kind == Kind::kFlush) is_flush_owed_ = false;
    changed_.notify_all();
  }
}

std::optional<LoggerCall> LoggerQueue::next_call() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !calls_.empty() || is_closed_; });
  if (calls_.empty()) return std::nullopt;
  LoggerCall call = std::move(calls_.front());
  calls_.pop_front();
  count_out(call);
  return call;
}

bool LoggerQueue::deliver(const LoggerCall& call) {
  const bool may_retry = (plugin().table().flags & TH_LOGGER_RETRY) != 0;
  std::unique_lock lock(mutex_);
  for (double pause = kFirstPauseSeconds;; pause = std::min(2 * pause, kLongestPauseSeconds)) {
    const size_t backlog = reports_;
    const bool is_last_try = is_closed_;
    lock.unlock();
    try {
      call.make(plugin(), backlog);
      return true;
    } catch (const th::Error& error) {
      const bool may_pass = may_retry && error.code() != TH_ERROR_INPUT;
      const bool gives_up = may_pass ? is_last_try : call.kind == Kind::kStart;
      if (gives_up) {
        warn("{}. It is given up, which does not harm the run.", error.what());
      } else {
        warn_of_failure(error.what(), may_pass ? "The run goes on, and it will be tried again."
                                               : "The run goes on.");
      }
      lock.lock();
      if (gives_up || !may_pass) {
        if (is_entry(call)) ++lost_;
        return !gives_up;
      }
    }
    changed_.wait_for(lock, Seconds(pause), [&] { return is_closed_; });
  }
}

void LoggerQueue::flush() {
  plugin().call_if_present("flush", plugin().table().flush);
  if (!plugin().has_state()) return;
  std::string state = plugin().save();
  const std::scoped_lock lock(mutex_);
  state_ = std::move(state);
}

void LoggerQueue::drop_oldest() {
  const auto oldest = std::ranges::find_if(calls_, is_entry);
  count_out(*oldest);
  calls_.erase(oldest);
  ++lost_;
  if (std::exchange(has_overflowed_, true)) return;
  warn("the {} is {}.max_queued ({}) entries behind, so it loses the oldest", title(),
       section().key(), capacity_);
}

void LoggerQueue::drop_all() {
  is_given_up_ = true;
  calls_.clear();
  lost_ += std::exchange(reports_, 0) + std::exchange(texts_, 0);
}

void LoggerQueue::count_out(const LoggerCall& call) {
  if (is_entry(call)) --(call.kind == Kind::kReport ? reports_ : texts_);
}

}  // namespace trainhost
