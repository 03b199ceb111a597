// What all bundled runners share: controls, a pool of workers and a cache of verdicts.
#pragma once

#include <memory>
#include <unordered_map>

#include "runners/program.hpp"
#include "runners/workshop.hpp"

namespace runners {

// Programs whose verdicts are known.
struct Controls {
  Program good;
  Program bad;
};

// A harness with a TOFILL line, and a right and a wrong function for it.
Controls controls_from(std::string_view harness, std::string_view good, std::string_view bad);

// How one language is built and run. It is made from (const th::Host&, Workshop&).
class Language {
 public:
  virtual ~Language() = default;

  virtual Syntax syntax() const = 0;
  virtual Controls controls() const = 0;
  // Several threads call it at once.
  virtual th::Ruling run(const Program& program, const std::stop_token& stop) = 0;
};

class Runner {
 public:
  using MakeLanguage = std::function<std::unique_ptr<Language>(Workshop&)>;

  Runner(const th::Host& host, MakeLanguage make_language)
      : host_(host), make_language_(std::move(make_language)) {}

  void start(const th_runner_setup& setup);
  void judge(std::span<const th::Trial> trials, const th::RulingSink& sink);

 private:
  void remember(const std::string& key, const th::Ruling& ruling);

  th::Host host_;
  MakeLanguage make_language_;
  std::optional<Workshop> workshop_;
  std::unique_ptr<Language> language_;
  size_t jobs_ = 1;
  // By the digest of the program.
  std::unordered_map<std::string, th::Ruling> known_;
};

// The plugin for a language.
template <class Class>
th_plugin runner(th::About about) {
  struct Bound : Runner {
    explicit Bound(const th::Host& host)
        : Runner(host,
                 [host](Workshop& workshop) { return std::make_unique<Class>(host, workshop); }) {}
  };
  about.options = Workshop::options(std::move(about.options));
  return th::runner<Bound>(std::move(about));
}

}  // namespace runners
