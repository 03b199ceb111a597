#include "host/parallel/heartbeat.hpp"

#include <unistd.h>

#include <future>

#include "host/support/messages.hpp"
#include "host/support/signals.hpp"

namespace trainhost {
namespace {

// Time is counted in ticks, so that a job which was suspended as a whole finds nobody late.
constexpr std::chrono::milliseconds kTick{200};
// A rank is dead after this long without a heartbeat; sooner, once a connection has broken.
constexpr int kSilenceTicks = 90;
constexpr int kSilenceTicksAfterAlarm = 20;
// Before its first heartbeat it may still be starting.
constexpr int kTicksToStart = 3000;
// A wait for other ranks is mentioned after this long.
constexpr int kTicksToMention = 50;
// For the step in hand and a checkpoint, once the launcher is gone.
constexpr int kTicksToSave = 3000;
// For the main thread to unwind and close the loggers, and for the other ranks to read the cause.
constexpr int kGraceTicks = 10;

std::string beat_of(int rank) { return fmt::format("beat/{}", rank); }

}  // namespace

Heartbeat::Heartbeat(Store store, LaunchInfo launch)
    : store_(std::move(store)), launch_(std::move(launch)), thread_([this] { monitor(); }) {}

Heartbeat::~Heartbeat() {
  {
    const std::scoped_lock lock(mutex_);
    is_over_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void Heartbeat::on_failure(std::function<void(const Failure&)> handler) {
  const std::scoped_lock lock(mutex_);
  failure_handler_ = std::move(handler);
}

void Heartbeat::fail(const Failure& own) {
  {
    const std::scoped_lock lock(mutex_);
    own_failure_ = own;
  }
  changed_.notify_all();
  for (;;) pause();
}

bool Heartbeat::wait_for_tick() {
  std::unique_lock lock(mutex_);
  if (!is_over_) changed_.wait_for(lock, kTick);
  return is_over_;
}

void Heartbeat::monitor() {
  do {
    if (const std::optional<Failure> failure = check_in_time()) end(*failure);
    report_long_wait();
  } while (!wait_for_tick());
}

// A call to the store never returns if its machine has vanished.
std::optional<Failure> Heartbeat::check_in_time() {
  Failure no_store{1, launch_.launcher_serves
                          ? "the launcher, where the ranks meet, has died or is cut off"
                          : "rank 0 has died or is cut off"};
  auto checking = std::async(std::launch::async, &Heartbeat::check, this);
  for (int tick = 0; checking.wait_for(kTick) == std::future_status::timeout; ++tick) {
    if (tick == kSilenceTicks) end(no_store);
  }
  try {
    return checking.get();
  } catch (const std::exception&) {
    return check_without_store(std::move(no_store));
  }
}

// Ranks that outlive their launcher still reach each other, so they save before they end.
std::optional<Failure> Heartbeat::check_without_store(Failure no_store) {
  if (!launch_.launcher_serves) return no_store;
  if (!are_signals_deferred()) return stop_requested() ? Failure{kExitStopped} : no_store;
  if (storeless_ticks_++ == 0) note("stopping, since {}", no_store.message);
  request_stop();
  if (std::optional<Failure> own = own_failure()) return own;
  return storeless_ticks_ > kTicksToSave ? std::optional(no_store) : std::nullopt;
}

// Each mention takes a wait twice as long as the last, so that a slow pipeline fills no log.
void Heartbeat::report_long_wait() {
  const std::optional<int64_t> wait = current_wait();
  waiting_ticks_ = std::exchange(last_wait_, wait) == wait && wait ? waiting_ticks_ + 1 : 0;
  if (waiting_ticks_ < std::max(kTicksToMention, 2 * mentioned_ticks_)) return;
  mentioned_ticks_ = waiting_ticks_;
  note_on_any_rank(fmt::format("waiting for the other ranks, for {} s so far",
                               waiting_ticks_ * kTick / std::chrono::seconds(1)));
}

std::optional<Failure> Heartbeat::own_failure() {
  const std::scoped_lock lock(mutex_);
  return own_failure_;
}

std::optional<Failure> Heartbeat::check_next_rank(bool is_alarmed) {
  const int next = (launch_.rank + 1) % launch_.size;
  const int64_t beat = store_.add(beat_of(next), 0);
  silent_ticks_ = std::exchange(last_beat_, beat) == beat ? silent_ticks_ + 1 : 0;
  if (beat == 0) {
    if (silent_ticks_ == kTicksToMention) {
      note_on_any_rank(fmt::format(
          "waiting for rank {} to start, since the launcher's variables say that there are {} "
          "ranks. To run alone, set RANK=0 WORLD_SIZE=1.",
          next, launch_.size));
    }
    if (silent_ticks_ < kTicksToStart) return std::nullopt;
    return Failure{1, fmt::format("rank {} never started", next)};
  }
  if (silent_ticks_ <= (is_alarmed ? kSilenceTicksAfterAlarm : kSilenceTicks)) return std::nullopt;
  return Failure{1, fmt::format("rank {} has died or is cut off", next)};
}

std::optional<Failure> Heartbeat::find_failure() {
  if (std::optional<Failure> declared = Failure::find(store_)) return declared;
  std::optional<Failure> own = own_failure();
  // Lost contact only raises the alarm. It is taken for the cause if no death comes to explain it.
  if (own && (!has_lost_contact() || ++unexplained_ticks_ > kSilenceTicks)) return own;
  if (stop_requested() && !are_signals_deferred()) return Failure{kExitStopped};
  return check_next_rank(store_.add("alarms", own ? 1 : 0) > 0);
}

std::optional<Failure> Heartbeat::check() {
  store_.add(beat_of(launch_.rank), 1);
  if (store_.add("stops", stop_requested() ? 1 : 0) > 0) request_stop();
  std::optional<Failure> found = find_failure();
  if (!found) return std::nullopt;
  found = found->declare(store_);
  const bool serves = launch_.rank == 0 && !launch_.launcher_serves;
  store_.add("informed", 1);
  for (int tick = 0; serves && tick < kGraceTicks; ++tick) {
    if (store_.add("informed", 0) < launch_.size) std::this_thread::sleep_for(kTick);
  }
  return found;
}

void Heartbeat::end(const Failure& failure) {
  std::unique_lock lock(mutex_);
  if (are_signals_deferred()) {
    changed_.wait_for(lock, kGraceTicks * kTick, [&] { return own_failure_.has_value(); });
  }
  if (!failure.message.empty()) {
    // Our own launcher says it once for all.
    if (!launch_.supervisor) print_error(failure.message);
    if (failure_handler_) th_error_release(th::guard([&] { failure_handler_(failure); }));
  }
  _exit(failure.exit_code);
}

}  // namespace trainhost
