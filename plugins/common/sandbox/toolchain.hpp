// What a runner needs to build and run programs: the paths of its compilers and interpreters, the
// resource limits, the sandbox, and an on-disk cache of drivers and precompiled headers.
#pragma once

#include <trainhost/plugin.hpp>

#include "common/sandbox/sandbox.hpp"

namespace runners {

class Toolchain {
 public:
  // Appends the options that all runners have to a runner's own.
  static std::vector<th_option> options(std::vector<th_option> own);

  explicit Toolchain(const th::Host& host);

  // Finds the program that an option names, and mounts its installation in the sandbox.
  fs::path tool(const char* option, const std::string& name);
  const Sandbox& sandbox() const { return sandbox_; }

  // `scale` multiplies the limits, except that of the scratch folder, whose size is fixed.
  Limits test_limits(int scale) const;
  Step test_step(Strings command, std::string token, int scale) const;
  Step compile_step(Strings command) const;
  // The environment entry "PATH=...", with the tools' folders first.
  std::string search_path() const;

  // Returns a job that writes its products into `folder`.
  using Recipe = std::function<Job(const fs::path& folder)>;
  // Returns the cache's folder for a recipe and these tools. On a miss it runs the job, and throws
  // if that fails. Other threads and processes wait meanwhile, and never see a partial entry.
  fs::path build(const Recipe& recipe, const std::stop_token& stop) const;
  // Like `build`, but returns nothing on a cache miss.
  std::optional<fs::path> find_built(const Recipe& recipe) const;

 private:
  fs::path folder_for(const Recipe& recipe) const;

  Limits test_limits_;
  Limits compile_limits_;
  Sandbox sandbox_;
  std::vector<fs::path> tools_;
};

}  // namespace runners
