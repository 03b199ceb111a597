#include "runners/runner.hpp"

#include <atomic>
#include <future>
#include <thread>

#include "common/serialize.hpp"
#include "runners/digest.hpp"

namespace runners {
namespace {

constexpr size_t kMaxKnownVerdicts = 200'000;
constexpr std::chrono::milliseconds kPatience(100);

// Runs programs in order on a few threads. Destroying it stops them.
class Pool {
 public:
  Pool(Language& language, std::span<const Program> programs, size_t jobs)
      : language_(language), programs_(programs), promises_(programs.size()) {
    for (std::promise<th::Ruling>& promise : promises_) rulings_.emplace_back(promise.get_future());
    while (threads_.size() < std::min(jobs, programs.size()))
      threads_.emplace_back([this] { work(); });
  }
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() { stop_.request_stop(); }

  const std::shared_future<th::Ruling>& ruling(size_t index) const { return rulings_[index]; }

 private:
  void work() {
    for (size_t i = next_++; i < programs_.size() && !stop_.stop_requested(); i = next_++) {
      try {
        promises_[i].set_value(language_.run(programs_[i], stop_.get_token()));
      } catch (...) {
        promises_[i].set_exception(std::current_exception());
      }
    }
  }

  Language& language_;
  std::span<const Program> programs_;
  std::vector<std::promise<th::Ruling>> promises_;
  std::vector<std::shared_future<th::Ruling>> rulings_;
  std::atomic<size_t> next_ = 0;
  std::stop_source stop_;
  std::vector<std::jthread> threads_;
};

// A program to run, by its index, or the ruling on it.
using Case = std::variant<size_t, th::Ruling>;

}  // namespace

Controls controls_from(std::string_view harness, std::string_view good, std::string_view bad) {
  const Problem problem = source_code::problem_from_harness(harness).value_or(Problem());
  const auto with = [&](std::string_view function) {
    return Program{problem.head, std::string(function), problem.tests, problem.entry};
  };
  return {with(good), with(bad)};
}

void Runner::start(const th_runner_setup& setup) {
  jobs_ = setup.jobs;
  language_ = make_language_(workshop_.emplace(host_));
  const Controls controls = language_->controls();
  const th::Ruling good = language_->run(controls.good, {});
  if (!good.passed()) {
    throw th::InputError(fmt::format("its control, a correct program, gets the verdict {}: {}",
                                     th_verdict_name(good.verdict), good.detail));
  }
  const th::Ruling bad = language_->run(controls.bad, {});
  if (bad.verdict != TH_VERDICT_FAILED && bad.verdict != TH_VERDICT_RUNTIME_ERROR) {
    throw th::InputError(
        fmt::format("its control, a program that fails its test, gets the verdict {}{}{}",
                    th_verdict_name(bad.verdict), bad.detail.empty() ? "" : ": ", bad.detail));
  }
}

void Runner::judge(std::span<const th::Trial> trials, const th::RulingSink& sink) {
  std::vector<Program> programs;
  std::vector<std::string> keys;
  std::unordered_map<std::string, size_t> index_of;
  const auto case_of = [&](const th::Trial& trial) -> Case {
    std::optional<Problem> problem = common::deserialize<Problem>(trial.problem);
    if (!problem) throw th::InputError("a problem is empty, or not from the dataset 'code'");
    auto assembled = assemble(*std::move(problem), trial.candidate, language_->syntax());
    if (const auto* ruling = std::get_if<th::Ruling>(&assembled)) return *ruling;
    const std::string key = digest(common::serialize(std::get<Program>(assembled)));
    if (const auto known = known_.find(key); known != known_.end()) return known->second;
    const auto [found, is_new] = index_of.try_emplace(key, programs.size());
    if (is_new) {
      programs.push_back(std::get<Program>(std::move(assembled)));
      keys.push_back(key);
    }
    return found->second;
  };
  std::vector<Case> cases;
  for (const th::Trial& trial : trials) {
    sink.proceed();
    cases.push_back(case_of(trial));
  }

  const Pool pool(*language_, programs, jobs_);
  for (const Case& each : cases) {
    const size_t* index = std::get_if<size_t>(&each);
    if (index == nullptr) {
      sink.ruling(std::get<th::Ruling>(each));
      continue;
    }
    const std::shared_future<th::Ruling>& ruling = pool.ruling(*index);
    do {
      sink.proceed();
    } while (ruling.wait_for(kPatience) != std::future_status::ready);
    remember(keys[*index], ruling.get());
    sink.ruling(ruling.get());
  }
}

void Runner::remember(const std::string& key, const th::Ruling& ruling) {
  if (known_.size() >= kMaxKnownVerdicts) known_.clear();
  if (ruling.verdict != TH_VERDICT_TIMEOUT) known_.emplace(key, ruling);
}

}  // namespace runners
