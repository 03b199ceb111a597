#pragma once

#include <optional>
#include <string>

namespace trainhost {

// A process's place among a run's ranks, as its launcher tells it through the environment.
struct LaunchInfo {
  // Our own launcher sets torchrun's variables, and this one to its process id.
  static constexpr const char* kSupervisor = "TRAINHOST_SUPERVISOR";

  int rank = 0;
  int size = 1;
  // Among the ranks of this machine.
  int local_rank = 0;
  int local_size = 1;

  // Of the store where the ranks meet. Rank 0 serves it, unless the launcher does.
  std::string host{};
  int port = 0;
  bool launcher_serves = false;
  // Tells this start from earlier ones that used the same store.
  std::string attempt{};
  std::optional<int> supervisor{};

  // From the variables of torchrun, srun or mpirun. With none of them, the process is alone.
  static LaunchInfo from_environment();
};

// "node07" for "node[07-09,12],other".
std::string first_slurm_host(const std::string& list);

}  // namespace trainhost
