// What all bundled runners share: the self-test at start-up, a thread pool and a cache of verdicts.
#pragma once

#include <memory>
#include <unordered_map>

#include "common/sandbox/toolchain.hpp"
#include "runners/problem_checks.hpp"

namespace runners {

// Makes a self-test from a harness with a TOFILL line, and a right and a wrong function for it.
SelfTest make_self_test(std::string_view harness, std::string_view good, std::string_view bad);

class Runner {
 public:
  using MakeLanguage = std::function<std::unique_ptr<Language>(Toolchain&)>;

  Runner(const th::Host& host, MakeLanguage make_language)
      : host_(host), make_language_(std::move(make_language)) {}

  void start(const th_runner_setup& setup);
  void judge(std::span<const th::Trial> trials, const th::RulingSink& sink);

 private:
  void add_to_cache(const std::string& key, const th::Ruling& result);

  th::Host host_;
  MakeLanguage make_language_;
  std::optional<Toolchain> toolchain_;
  std::unique_ptr<Language> language_;
  ProblemChecks checks_;
  size_t jobs_ = 1;
  th_code_form code_form_ = TH_CODE_UNSTATED;
  // Cached results, by the hash of the program.
  std::unordered_map<std::string, th::Ruling> cache_;
};

// Makes the runner plugin for a subclass of Language.
template <class Class>
th_plugin runner(th::About about) {
  struct LanguageRunner : Runner {
    explicit LanguageRunner(const th::Host& host)
        : Runner(host, [host](Toolchain& toolchain) {
            return std::make_unique<Class>(host, toolchain);
          }) {}
  };
  about.options = Toolchain::options(std::move(about.options));
  return th::runner<LanguageRunner>(std::move(about));
}

}  // namespace runners
