#pragma once

#include <map>

#include "host/parallel/group.hpp"
#include "host/parallel/watch.hpp"

namespace trainhost {

// All the ranks of a run, and the connections among them.
class World {
 public:
  // One rank of `size`, with no connections: for a process alone, or to check a mesh.
  explicit World(int size = 1) : placement_{.size = size} {}
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  // Runs `body` as one of the ranks that the environment describes, and returns its exit code. If
  // it throws on one rank, or a rank dies, all end with that cause.
  static int run(const std::function<int(World&)>& body);

  const Placement& placement() const { return placement_; }
  // On the CPU.
  const Group& all() const { return all_; }
  // The first rank alone writes the log and the run folder.
  bool is_leader() const { return placement_.rank == 0; }

  // `ranks` rise, and include this one. All of them must ask for it at the same point. Groups with
  // different purposes work independently.
  Group group(const std::vector<int>& ranks, Place place, const std::string& purpose = "");

  // `last_words` gets the cause if the process has to end without unwinding.
  void on_failure(std::function<void(const Failure&)> last_words);
  // Ends all ranks in that way. Any thread.
  [[noreturn]] void give_up(const std::string& reason);

 private:
  void join();
  void leave();

  Placement placement_;
  std::string own_address_;
  std::optional<Store> store_;
  std::map<std::string, Channel> channels_;
  Group all_;
  std::optional<Watch> watch_;
  std::function<void(const Failure&)> last_words_;
};

}  // namespace trainhost
