// What a language needs to build and run programs: tools, limits, the sandbox and a cache.
#pragma once

#include <trainhost/plugin.hpp>

#include "runners/sandbox/sandbox.hpp"

namespace runners {

class Workshop {
 public:
  // The options that every runner has, after a runner's own.
  static std::vector<th_option> options(std::vector<th_option> own);

  explicit Workshop(const th::Host& host);

  // Finds the program that an option names, and puts it in sight of every job.
  fs::path tool(const char* option, const std::string& name);
  const Sandbox& sandbox() const { return sandbox_; }

  const Limits& test_limits() const { return test_limits_; }
  Step test_step(Words command, std::string token) const;
  Step compile_step(Words command) const;
  // PATH, with the tools' folders.
  std::string search_path() const;

  // Gives the job that fills a folder.
  using Recipe = std::function<Job(const fs::path& folder)>;
  // The cache's folder for a recipe and these tools. If there is none yet, the job is run; if that
  // fails, this throws. Other threads and processes wait meanwhile, and never see half of it.
  fs::path build(const Recipe& recipe, const std::stop_token& stop) const;
  // The same if it is there already.
  std::optional<fs::path> find_built(const Recipe& recipe) const;

 private:
  fs::path folder_for(const Recipe& recipe) const;

  Limits test_limits_;
  Limits compile_limits_;
  Sandbox sandbox_;
  std::vector<fs::path> tools_;
};

}  // namespace runners
