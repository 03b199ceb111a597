#include <ATen/record_function.h>

#include "host/support/trace.hpp"
#include "host/tensor/tracing.hpp"

namespace trainhost {
namespace {

struct Begun : at::ObserverContext {
  trace::Clock::time_point time = trace::Clock::now();
};

}  // namespace

Tracing::Tracing()
    : callback_(at::addThreadLocalCallback(at::RecordFunctionCallback(
          [](const at::RecordFunction& /*call*/) -> std::unique_ptr<at::ObserverContext> {
            return std::make_unique<Begun>();
          },
          [](const at::RecordFunction& call, at::ObserverContext* begun) {
            trace::add(call.name(), "operator", static_cast<Begun*>(begun)->time);
          }))) {
  trace::is_on = true;
}

Tracing::~Tracing() {
  trace::is_on = false;
  at::removeCallback(callback_);
}

}  // namespace trainhost
