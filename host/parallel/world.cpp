#include "host/parallel/world.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "host/parallel/network.hpp"
#include "host/support/current_call.hpp"
#include "host/support/messages.hpp"
#include "host/support/signals.hpp"

namespace trainhost {

int World::run(const std::function<int(World&)>& body) {
  World world;
  world.launch_ = LaunchInfo::from_environment();
  // torchrun dies of the signals that it does not forward, such as Slurm's SIGUSR1.
  if (std::getenv("TORCHELASTIC_RUN_ID") != nullptr) prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (world.launch_.size == 1) return body(world);
  int code = 0;
  try {
    th::check(th::guard([&] {
      world.join();
      code = body(world);
      world.leave();
    }));
  } catch (const th::Error& error) {
    if (!world.heartbeat_) throw;
    world.heartbeat_->fail({error.code() == TH_ERROR_INPUT ? 2 : 1,
                            fmt::format("rank {}: {}", world.launch_.rank, error.what())});
  }
  return code;
}

void World::join() {
  const auto& [rank, size, local_rank, local_size, host, port, launcher_serves, attempt,
               supervisor] = launch_;
  if (supervisor && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != *supervisor)) {
    fail("the launcher of rank {} is gone", rank);
  }
  set_message_rank(rank);
  name_crashes(fmt::format("rank {}: ", rank));
  th::detail::tensor_table = &tensor_table();

  own_address_ = address_towards(host);
  const bool serves = rank == 0 && !launcher_serves;
  explain_if_slow(fmt::format("the other ranks to open {}:{}", host, port), [&] {
    store_ = store_of_attempt(serves ? serve_store(host, port).store : Store::connect(host, port),
                              attempt);
  });
  heartbeat_.emplace(store_of_attempt(Store::connect(host, port), attempt), launch_);
  note_signals();
  std::vector<int> ranks(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  all_ = group(ranks, Place::kCpu);
}

// No rank may close a connection, or the store, while another still relies on it.
void World::leave() {
  all_.barrier();
  heartbeat_.reset();
  th_error_release(th::guard([&] {
    constexpr std::chrono::milliseconds kPause{5};
    store_->add("left", 1);
    for (int pauses = 0; pauses < 2000 && store_->add("left", 0) < launch_.size; ++pauses) {
      std::this_thread::sleep_for(kPause);
    }
  }));
}

Group World::group(const std::vector<int>& ranks, Place place, const std::string& purpose) {
  const auto size = static_cast<int>(ranks.size());
  const auto rank = static_cast<int>(std::ranges::find(ranks, launch_.rank) - ranks.begin());
  if (size == 1 || !store_) return {rank, size, nullptr};
  const std::string name = fmt::format("{}/{}/{}", place == Place::kCpu ? "cpu" : "device", purpose,
                                       fmt::join(ranks, ","));
  const auto made =
      channels_.try_emplace(name, store_->under(name), rank, size, place, own_address_);
  return {rank, size, &made.first->second};
}

int64_t World::memory_per_rank() const {
  const int64_t own = total_device_memory() / (is_on_gpu() ? 1 : launch_.local_size);
  if (!store_) return own;
  return -static_cast<int64_t>(
      all_.all_reduce_values({-static_cast<double>(own)}, Reduction::kMax)[0]);
}

void World::on_failure(std::function<void(const Failure&)> handler) {
  if (heartbeat_) heartbeat_->on_failure(handler);
  failure_handler_ = std::move(handler);
}

void World::give_up(const std::string& reason) {
  if (heartbeat_) heartbeat_->fail({1, fmt::format("rank {}: {}", launch_.rank, reason)});
  print_error(reason);
  if (failure_handler_) th_error_release(th::guard([&] { failure_handler_({1, reason}); }));
  _exit(1);
}

}  // namespace trainhost
