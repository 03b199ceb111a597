#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "host/parallel/failure.hpp"
#include "host/parallel/launch_info.hpp"

namespace trainhost {

// A thread on each rank that ends the process when any rank has failed or died, whatever the main
// thread is blocked in. Each rank shows a heartbeat in the store and listens to the next rank's.
// It also spreads a request to stop.
class Heartbeat {
 public:
  // No other thread may use the connection of `store`.
  Heartbeat(Store store, LaunchInfo launch);
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;
  // Destroy it only once all ranks have finished.
  ~Heartbeat();

  // `handler` gets the cause before the process ends.
  void on_failure(std::function<void(const Failure&)> handler);
  // Ends all ranks. If this one only lost contact, it waits to learn why.
  [[noreturn]] void fail(const Failure& own);

 private:
  void monitor();
  // Waits for a tick, and returns whether the heartbeat is to stop.
  bool wait_for_tick();
  std::optional<Failure> check_in_time();
  std::optional<Failure> check_without_store(Failure no_store);
  std::optional<Failure> check();
  void report_long_wait();
  std::optional<Failure> own_failure();
  std::optional<Failure> find_failure();
  std::optional<Failure> check_next_rank(bool is_alarmed);
  [[noreturn]] void end(const Failure& failure);

  Store store_;
  LaunchInfo launch_;
  int64_t last_beat_ = 0;
  int silent_ticks_ = 0;
  int unexplained_ticks_ = 0;
  int storeless_ticks_ = 0;
  std::optional<int64_t> last_wait_;
  int waiting_ticks_ = 0;
  int mentioned_ticks_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_over_ = false;
  // Set once the main thread has unwound.
  std::optional<Failure> own_failure_;
  std::function<void(const Failure&)> failure_handler_;
  std::thread thread_;
};

}  // namespace trainhost
