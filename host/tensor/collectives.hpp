// LibTorch's c10d, without its headers: Gloo for tensors on the CPU, and NCCL for those on a GPU.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "host/tensor/runtime.hpp"

namespace trainhost {

// A connection to the key-value server where ranks meet.
class Store {
 public:
  // Starts the server too. If `listener` is a bound socket, it takes connections only there.
  static Store serve(const std::string& host, int port, std::optional<int> listener);
  static Store connect(const std::string& host, int port);

  // The same connection, with `prefix` before every key.
  Store under(const std::string& prefix) const;

  std::optional<std::string> find(const std::string& key) const;
  // Sets the key unless it is set, and returns its value.
  std::string set_once(const std::string& key, const std::string& value) const;
  int64_t add(const std::string& key, int64_t amount) const;

 private:
  friend class Channel;
  struct Connection;

  explicit Store(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

  std::shared_ptr<Connection> connection_;
};

// Communication under way. Its tensors must be left alone until `wait` has returned.
class Work {
 public:
  Work() = default;
  explicit Work(std::function<void()> wait) : waits_{std::move(wait)} {}

  Work& operator+=(const Work& other) {
    waits_.insert(waits_.end(), other.waits_.begin(), other.waits_.end());
    return *this;
  }
  // On a GPU only the stream waits. A second call does nothing.
  void wait() {
    for (const auto& each : std::exchange(waits_, {})) each();
  }

 private:
  std::vector<std::function<void()>> waits_;
};

enum class Reduction { kSum, kMax };

// Connected ranks. All tensors are contiguous, and parts are of equal size.
class Channel {
 public:
  // All `size` ranks must make it at the same point. Gloo listens on `own_address`, unless
  // GLOO_SOCKET_IFNAME names an interface.
  Channel(const Store& store, int rank, int size, Place place, const std::string& own_address);
  ~Channel();

  Work all_reduce(const th::Tensor& tensor, Reduction reduction) const;
  Work reduce_scatter(const th::Tensor& part, const th::Tensor& whole) const;
  Work all_gather(const th::Tensor& whole, const th::Tensor& part) const;
  Work broadcast(const th::Tensor& tensor, int root) const;
  Work send(const th::Tensor& tensor, int to) const;
  Work receive(const th::Tensor& tensor, int from) const;
  // Both at once, so that a ring of them cannot deadlock.
  Work send_and_receive(const th::Tensor& sent, int to, const th::Tensor& received, int from) const;

 private:
  struct Backend;

  std::unique_ptr<Backend> backend_;
};

// Whether any communication has failed. The cause then lies with another rank.
bool has_lost_contact();
// The number of waits for other ranks that have ended, if one is under way. Any thread.
std::optional<int64_t> current_wait();

}  // namespace trainhost
