#include "host/parallel/launch_info.hpp"

#include <charconv>

#include "host/support/error.hpp"

namespace trainhost {
namespace {

struct Launcher {
  const char* rank;
  const char* size;
  const char* local_rank;
  const char* local_size;
};

// Inner launchers first: torchrun and mpirun are often started by srun. Slurm's SLURM_NTASKS is
// also set in a batch script, whose commands are no ranks; the step's count is set only by srun.
constexpr std::array kLaunchers{
    Launcher{"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"},
    Launcher{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
             "OMPI_COMM_WORLD_LOCAL_SIZE"},
    Launcher{"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    Launcher{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", ""},
};

std::optional<std::string> text(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr || *value == '\0' ? std::nullopt : std::optional<std::string>(value);
}

std::optional<int> number(const char* variable, int lowest, int highest = INT32_MAX) {
  const std::optional<std::string> written = text(variable);
  if (!written) return std::nullopt;
  int value = 0;
  const char* end = written->data() + written->size();
  if (std::from_chars(written->data(), end, value) != std::from_chars_result{end, {}} ||
      value < lowest || value > highest) {
    refuse("the variable {} must be a number from {} to {}, not '{}'", variable, lowest, highest,
           *written);
  }
  return value;
}

void find_store(LaunchInfo& launch) {
  const std::optional<std::string> nodes = text("SLURM_STEP_NODELIST");
  if (const std::optional<std::string> host = text("MASTER_ADDR")) {
    launch.host = *host;
  } else if (launch.local_size == launch.size) {
    launch.host = "127.0.0.1";
  } else if (nodes) {
    launch.host = first_slurm_host(*nodes);
  } else {
    refuse("this is rank {} of {}, but MASTER_ADDR does not name the machine of rank 0",
           launch.rank, launch.size);
  }
  // Jobs that share a machine get different ports.
  const std::optional<int> job = number("SLURM_JOB_ID", 0);
  launch.port = number("MASTER_PORT", 1, 65535).value_or(job ? 20000 + *job % 10000 : 29500);
  launch.supervisor = number(LaunchInfo::kSupervisor, 1);
  launch.launcher_serves = launch.supervisor || text("TORCHELASTIC_USE_AGENT_STORE") == "True";
  launch.attempt = text("TORCHELASTIC_RESTART_COUNT").value_or("0");
}

}  // namespace

LaunchInfo LaunchInfo::from_environment() {
  LaunchInfo launch;
  for (const Launcher& launcher : kLaunchers) {
    if (!text(launcher.size) || !text(launcher.rank)) continue;
    launch.size = number(launcher.size, 1).value_or(1);
    launch.rank = number(launcher.rank, 0, launch.size - 1).value_or(0);
    // srun may set the PMI variables too, but not the local ones.
    launch.local_rank =
        number(launcher.local_rank, 0).value_or(number("SLURM_LOCALID", 0).value_or(0));
    const int machines = number("SLURM_STEP_NUM_NODES", 1).value_or(launch.size);
    launch.local_size =
        number(launcher.local_size, 1).value_or(std::max(launch.size / machines, 1));
    if (launch.size > 1) find_store(launch);
    break;
  }
  return launch;
}

std::string first_slurm_host(const std::string& list) {
  std::string host;
  for (size_t at = 0; at < list.size() && list[at] != ','; ++at) {
    if (list[at] != '[') {
      host += list[at];
      continue;
    }
    host += list.substr(at + 1, list.find_first_of("-,]", at) - at - 1);
    at = std::min(list.find(']', at), list.size());
  }
  return host;
}

}  // namespace trainhost
