#include "tools/verify/handles.hpp"

#include <algorithm>
#include <mutex>
#include <span>
#include <vector>

#include "host/support/current_call.hpp"
#include "host/tensor/table.hpp"

namespace trainhost::verify {
namespace {

struct Ledger {
  th_tensors real{};
  std::mutex mutex;
  // A tensor's handles are all the same pointer, so each has an entry here.
  std::map<th_tensor*, std::vector<std::string>> makers;
};

// Leaked, since a plugin's statics may release tensors as the process ends.
Ledger& ledger = *new Ledger;

std::string caller() {
  std::string name = std::string("the ") + CurrentCall::plugin();
  if (CurrentCall::function() != nullptr) name.append(" in ").append(CurrentCall::function());
  return name;
}

// Passes on the outcome of the call that set `handles`.
th_error* enter(th_error* error, std::span<th_tensor* const> handles) {
  if (error != nullptr) return error;
  const std::scoped_lock lock(ledger.mutex);
  for (th_tensor* handle : handles) {
    if (handle != nullptr) ledger.makers[handle].push_back(caller());
  }
  return nullptr;
}

// Native code makes handles that the ledger does not see. One that is retained has such an owner.
void enter_copy(th_tensor* handle) {
  if (handle == nullptr) return;
  const std::scoped_lock lock(ledger.mutex);
  std::vector<std::string>& makers = ledger.makers[handle];
  if (makers.empty()) makers.emplace_back("native code");
  makers.push_back(caller());
}

// The caller's own entry goes, or else the oldest, whose handle was given to it.
void strike(th_tensor* handle) {
  const std::scoped_lock lock(ledger.mutex);
  const auto found = ledger.makers.find(handle);
  if (found == ledger.makers.end()) return;
  std::vector<std::string>& makers = found->second;
  const auto own = std::ranges::find(makers, caller());
  makers.erase(own == makers.end() ? makers.begin() : own);
  if (makers.empty()) ledger.makers.erase(found);
}

}  // namespace

void start_counting_handles() {
  th_tensors& table = changeable_tensor_table();
  ledger.real = table;
  table.retain = [](th_tensor* tensor) {
    enter_copy(tensor);
    return ledger.real.retain(tensor);
  };
  table.release = [](th_tensor* tensor) {
    strike(tensor);
    ledger.real.release(tensor);
  };
  table.create = [](th_dtype dtype, const int64_t* shape, size_t rank, const void* data,
                    th_tensor** made) {
    return enter(ledger.real.create(dtype, shape, rank, data, made), {made, 1});
  };
  table.call = [](const char* name, const th_argument* arguments, size_t argument_count,
                  th_tensor** made, size_t count) {
    return enter(ledger.real.call(name, arguments, argument_count, made, count), {made, count});
  };
  table.attach_gradient = [](th_tensor* value, th_tensor* const* inputs, size_t input_count,
                             const th_gradient* gradient, th_tensor** made) {
    return enter(ledger.real.attach_gradient(value, inputs, input_count, gradient, made),
                 {made, 1});
  };
  table.from_dlpack = [](DLManagedTensorVersioned* managed, th_tensor** made) {
    return enter(ledger.real.from_dlpack(managed, made), {made, 1});
  };
}

std::map<std::string, int64_t> handles_held() {
  const std::scoped_lock lock(ledger.mutex);
  std::map<std::string, int64_t> counts;
  for (const auto& [handle, makers] : ledger.makers) {
    for (const std::string& maker : makers) ++counts[maker];
  }
  return counts;
}

}  // namespace trainhost::verify
