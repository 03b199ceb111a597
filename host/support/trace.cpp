#include "host/support/trace.hpp"

#include <unistd.h>

#include <mutex>

#include "host/support/json.hpp"

namespace trainhost::trace {
namespace {

std::mutex mutex;
Json events;

double microseconds(Clock::duration time) {
  return std::chrono::duration<double, std::micro>(time).count();
}

}  // namespace

void add(std::string name, const char* category, Clock::time_point begun) {
  const Clock::duration taken = Clock::now() - begun;
  const std::scoped_lock lock(mutex);
  events.push_back({{"name", std::move(name)},
                    {"cat", category},
                    {"ph", "X"},
                    {"ts", microseconds(begun.time_since_epoch())},
                    {"dur", microseconds(taken)},
                    {"tid", gettid()}});
}

std::string take(int process) {
  const std::scoped_lock lock(mutex);
  for (Json& event : events) event["pid"] = process;
  return json_text({{"traceEvents", std::exchange(events, Json::array())}});
}

}  // namespace trainhost::trace
