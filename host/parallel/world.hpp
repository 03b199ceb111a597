#pragma once

#include <map>

#include "host/parallel/group.hpp"
#include "host/parallel/heartbeat.hpp"

namespace trainhost {

// All the ranks of a run, and the connections among them.
class World {
 public:
  // One rank of `size`, with no connections: for a process alone, or to check a mesh.
  explicit World(int size = 1) : launch_{.size = size} {}
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  // Runs `body` as one of the ranks that the environment describes, and returns its exit code. If
  // it throws on one rank, or a rank dies, all end with that cause.
  static int run(const std::function<int(World&)>& body);

  const LaunchInfo& launch() const { return launch_; }
  // All ranks, communicating on the CPU.
  const Group& all() const { return all_; }
  // The first rank alone writes the log and the run folder.
  bool is_leader() const { return launch_.rank == 0; }

  // `ranks` are ascending, and include this one. All of them must ask for the group at the same
  // point. Groups with different purposes work independently.
  Group group(const std::vector<int>& ranks, Place place, const std::string& purpose = "");

  // The bytes of its device's memory for the rank that has the least. All ranks call it.
  int64_t memory_per_rank() const;

  // `handler` gets the cause if the process has to end without unwinding.
  void on_failure(std::function<void(const Failure&)> handler);
  // Ends all ranks without unwinding. Any thread may call it.
  [[noreturn]] void give_up(const std::string& reason);

 private:
  void join();
  void leave();

  LaunchInfo launch_;
  std::string own_address_;
  std::optional<Store> store_;
  std::map<std::string, Channel> channels_;
  Group all_;
  std::optional<Heartbeat> heartbeat_;
  std::function<void(const Failure&)> failure_handler_;
};

}  // namespace trainhost
