#include "runners/runner.hpp"

#include <atomic>
#include <future>
#include <thread>

#include "common/sandbox/hash.hpp"
#include "common/serialize.hpp"

namespace runners {
namespace {

constexpr size_t kMaxCachedVerdicts = 200'000;
constexpr std::chrono::milliseconds kPollInterval(100);

// Does numbered pieces of work in order on a few threads. Destroying it stops them.
class WorkerPool {
 public:
  using Work = std::function<th::Ruling(size_t index, const std::stop_token& stop)>;

  WorkerPool(Work run, size_t count, size_t jobs) : run_(std::move(run)), promises_(count) {
    for (std::promise<th::Ruling>& promise : promises_) results_.emplace_back(promise.get_future());
    while (threads_.size() < std::min(jobs, count)) threads_.emplace_back([this] { work(); });
  }
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool() { stop_.request_stop(); }

  const std::shared_future<th::Ruling>& result(size_t index) const { return results_[index]; }

 private:
  void work() {
    for (size_t i = next_++; i < promises_.size() && !stop_.stop_requested(); i = next_++) {
      try {
        promises_[i].set_value(run_(i, stop_.get_token()));
      } catch (...) {
        promises_[i].set_exception(std::current_exception());
      }
    }
  }

  Work run_;
  std::vector<std::promise<th::Ruling>> promises_;
  std::vector<std::shared_future<th::Ruling>> results_;
  std::atomic<size_t> next_ = 0;
  std::stop_source stop_;
  std::vector<std::jthread> threads_;
};

// The index of a program to run, or the result if it is known without running anything.
using Lookup = std::variant<size_t, th::Ruling>;

}  // namespace

SelfTest make_self_test(std::string_view harness, std::string_view good, std::string_view bad) {
  const Problem problem = source_code::problem_from_harness(harness).value_or(Problem());
  const auto with = [&](std::string_view function) {
    return Program{problem.head, std::string(function), problem.tests, problem.entry};
  };
  return {with(good), with(bad)};
}

void Runner::start(const th_runner_setup& setup) {
  jobs_ = setup.jobs;
  code_form_ = setup.code_form;
  language_ = make_language_(toolchain_.emplace(host_));
  const SelfTest self_test = language_->self_test();
  const th::Ruling good = language_->run(self_test.good, {});
  if (!good.passed()) {
    throw th::InputError(fmt::format("its control, a correct program, gets the verdict {}: {}",
                                     th_verdict_name(good.verdict), good.detail));
  }
  const th::Ruling bad = language_->run(self_test.bad, {});
  if (bad.verdict != TH_VERDICT_FAILED && bad.verdict != TH_VERDICT_RUNTIME_ERROR) {
    throw th::InputError(
        fmt::format("its control, a program that fails its test, gets the verdict {}{}{}",
                    th_verdict_name(bad.verdict), bad.detail.empty() ? "" : ": ", bad.detail));
  }
}

void Runner::judge(std::span<const th::Trial> trials, const th::RulingSink& sink) {
  std::vector<Program> programs;
  std::vector<std::string_view> problems;
  std::vector<std::string> keys;
  std::unordered_map<std::string, size_t> index_of;
  const auto look_up = [&](const th::Trial& trial) -> Lookup {
    const std::optional<Problem> problem = common::deserialize<Problem>(trial.problem);
    if (!problem) throw th::InputError("a problem is empty, or not from the dataset 'code'");
    auto assembled = assemble(*problem, trial.candidate, language_->syntax(), code_form_);
    if (const auto* result = std::get_if<th::Ruling>(&assembled)) return *result;
    const std::string key = hash_hex(common::serialize(std::get<Program>(assembled)));
    if (const auto cached = cache_.find(key); cached != cache_.end()) return cached->second;
    const auto [found, is_new] = index_of.try_emplace(key, programs.size());
    if (is_new) {
      programs.push_back(std::get<Program>(std::move(assembled)));
      problems.push_back(trial.problem);
      keys.push_back(key);
    }
    return found->second;
  };
  std::vector<Lookup> lookups;
  for (const th::Trial& trial : trials) {
    sink.proceed();
    lookups.push_back(look_up(trial));
  }

  const auto run = [&](size_t i, const std::stop_token& stop) {
    return checks_.review(language_->run(programs[i], stop), problems[i], programs[i], *language_,
                          stop);
  };
  const WorkerPool pool(run, programs.size(), jobs_);
  for (const Lookup& each : lookups) {
    const size_t* index = std::get_if<size_t>(&each);
    if (index == nullptr) {
      sink.ruling(std::get<th::Ruling>(each));
      continue;
    }
    const std::shared_future<th::Ruling>& result = pool.result(*index);
    do {
      sink.proceed();
    } while (result.wait_for(kPollInterval) != std::future_status::ready);
    add_to_cache(keys[*index], result.get());
    sink.ruling(result.get());
  }
}

void Runner::add_to_cache(const std::string& key, const th::Ruling& result) {
  if (cache_.size() >= kMaxCachedVerdicts) cache_.clear();
  if (result.verdict != TH_VERDICT_TIMEOUT) cache_.emplace(key, result);
}

}  // namespace runners
