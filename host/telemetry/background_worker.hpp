#pragma once

#include <condition_variable>
#include <thread>

#include "host/config/plugin.hpp"
#include "host/support/messages.hpp"
#include "host/support/phase.hpp"

namespace trainhost {

// A plugin that a run can do without, with a thread of its own. A call cannot be cancelled, so the
// thread shares all that it needs, and the run may end without it.
template <class Table>
class BackgroundWorker : public std::enable_shared_from_this<BackgroundWorker<Table>> {
 public:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  explicit BackgroundWorker(Section section)
      : section_(std::move(section)),
        plugin_(std::make_unique<Plugin<Table>>(section_)),
        title_(plugin_->title()) {}
  virtual ~BackgroundWorker() = default;

  // Once the thread has started, only for that thread.
  const Plugin<Table>& plugin() const { return *plugin_; }

  void start_thread() {
    has_thread_ = true;
    std::thread([this, kept = this->shared_from_this()] {
      work();
      plugin_.reset();
      const std::scoped_lock lock(mutex_);
      has_thread_ = false;
      changed_.notify_all();
    }).detach();
  }

  // Asks `work` to return.
  void close() {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    changed_.notify_all();
  }

 protected:
  // Whether the thread had ended `limit` after the moment `since`.
  bool ends_within(Seconds limit, Clock::time_point since) {
    std::unique_lock lock(mutex_);
    return wait(lock, limit, since, [&] { return !has_thread_; });
  }

  // A wait with a limit of its own is no stall, and the watchdog is told so.
  template <class Condition>
  bool wait(std::unique_lock<std::mutex>& lock, Seconds limit, Clock::time_point since,
            const Condition& is_met) {
    constexpr Seconds kProgressInterval{0.05};
    while (!is_met() && Clock::now() < since + limit) {
      report_progress();
      changed_.wait_for(lock, kProgressInterval);
    }
    return is_met();
  }

  // Warns only of the 1st, 10th, 100th failure and so on, since what fails once tends to fail
  // again.
  void warn_of_failure(std::string_view cause, std::string_view sequel) {
    if (++failures_ < next_told_) return;
    next_told_ *= 10;
    warn("{}. {}{}", cause, sequel,
         failures_ > 1 ? fmt::format(" That was its {}th failure.", failures_) : "");
  }

  const Section& section() const { return section_; }
  const std::string& title() const { return title_; }

  // They guard the members of derived classes too.
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  bool is_closed_ = false;

 private:
  virtual void work() = 0;

  Section section_;
  std::unique_ptr<Plugin<Table>> plugin_;
  std::string title_;
  bool has_thread_ = false;
  int64_t failures_ = 0;
  int64_t next_told_ = 1;
};

}  // namespace trainhost
