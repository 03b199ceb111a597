#include "host/support/trace.hpp"

#include <unistd.h>

#include <mutex>
#include <utility>
#include <vector>

#include "host/support/json.hpp"

namespace trainhost::trace {
namespace {

struct Event {
  std::string name;
  const char* category;
  Clock::time_point begun;
  Clock::duration taken;
  pid_t thread;
};

std::mutex mutex;
std::vector<Event> events;

double microseconds(Clock::duration time) {
  return std::chrono::duration<double, std::micro>(time).count();
}

}  // namespace

void add(std::string name, const char* category, Clock::time_point begun) {
  const Clock::duration taken = Clock::now() - begun;
  const std::scoped_lock lock(mutex);
  events.push_back({std::move(name), category, begun, taken, gettid()});
}

std::string take(int process) {
  const std::scoped_lock lock(mutex);
  Json taken = Json::array();
  for (const Event& event : std::exchange(events, {})) {
    taken.push_back({{"name", event.name},
                     {"cat", event.category},
                     {"ph", "X"},
                     {"ts", microseconds(event.begun.time_since_epoch())},
                     {"dur", microseconds(event.taken)},
                     {"tid", event.thread},
                     {"pid", process}});
  }
  return json_text({{"traceEvents", std::move(taken)}});
}

}  // namespace trainhost::trace
