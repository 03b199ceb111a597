#include "host/tensor/collectives.hpp"

#include <atomic>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "host/support/error.hpp"
#include "host/tensor/cuda.hpp"
#include "host/tensor/services.hpp"

namespace trainhost {
namespace {

// For the store to come up.
constexpr std::chrono::minutes kStorePatience{10};
// A dead rank is found by its heartbeat. A live one may take very long, to tokenise for one.
constexpr std::chrono::hours kPatience{24 * 7};

std::atomic<bool> lost_contact = false;
std::atomic<int64_t> waits_begun = 0;
std::atomic<int64_t> waits_ended = 0;

template <class Call>
auto contacting(Call&& call) {
  try {
    return std::forward<Call>(call)();
  } catch (const std::exception& error) {
    lost_contact = true;
    fail("lost contact with the other ranks: {}", error.what());
  }
}

template <class Start>
Work started(Start&& start) {
  const c10::intrusive_ptr<c10d::Work> work = contacting(std::forward<Start>(start));
  return Work([work] {
    ++waits_begun;
    contacting([&] { return work && work->wait(); });
    ++waits_ended;
  });
}

c10::intrusive_ptr<c10d::Store> tcp_store(const std::string& host, int port, bool is_server,
                                          std::optional<int> listener) {
  FLAGS_caffe2_log_level = 3;  // What c10d logs, it also throws.
  c10d::TCPStoreOptions options;
  options.port = static_cast<uint16_t>(port);
  options.isServer = is_server;
  options.waitWorkers = false;
  options.timeout = kStorePatience;
  options.masterListenFd = listener;
  options.useLibUV = false;  // Not every build has it.
  return c10::make_intrusive<c10d::TCPStore>(host, options);
}

c10::intrusive_ptr<c10d::Backend> gloo_backend(const c10::intrusive_ptr<c10d::Store>& store,
                                               int rank, int size, const std::string& address) {
  using Gloo = c10d::ProcessGroupGloo;
  static const auto device = [&] {
    const char* interface = std::getenv("GLOO_SOCKET_IFNAME");
    return interface != nullptr ? Gloo::createDeviceForInterface(interface)
                                : Gloo::createDeviceForHostname(address);
  }();
  const auto options = Gloo::Options::create(kPatience);
  options->devices = {device};
  return c10::make_intrusive<Gloo>(store, rank, size, options);
}

// LibTorch renamed these two after 2.10.
template <class Backend>
auto reduce_scatter_on(Backend& backend, at::Tensor part, at::Tensor whole) {
  if constexpr (requires { backend.reduce_scatter_single(part, whole); }) {
    return backend.reduce_scatter_single(part, whole);
  } else {
    return backend._reduce_scatter_base(part, whole);
  }
}

template <class Backend>
auto all_gather_on(Backend& backend, at::Tensor whole, at::Tensor part) {
  if constexpr (requires { backend.all_gather_single(whole, part); }) {
    return backend.all_gather_single(whole, part);
  } else {
    return backend._allgather_base(whole, part);
  }
}

}  // namespace

struct Store::Connection {
  c10::intrusive_ptr<c10d::Store> store;
};

Store Store::serve(const std::string& host, int port, std::optional<int> listener) {
  return Store(std::make_shared<Connection>(tcp_store(host, port, true, listener)));
}

Store Store::connect(const std::string& host, int port) {
  return Store(std::make_shared<Connection>(tcp_store(host, port, false, std::nullopt)));
}

Store Store::under(const std::string& prefix) const {
  return Store(std::make_shared<Connection>(
      c10::make_intrusive<c10d::PrefixStore>(prefix, connection_->store)));
}

std::optional<std::string> Store::find(const std::string& key) const {
  if (!connection_->store->check({key})) return std::nullopt;
  return connection_->store->get_to_str(key);
}

std::string Store::set_once(const std::string& key, const std::string& value) const {
  return connection_->store->compareSet(key, std::string(), value);
}

int64_t Store::add(const std::string& key, int64_t amount) const {
  return connection_->store->add(key, amount);
}

struct Channel::Backend {
  c10::intrusive_ptr<c10d::Backend> c10d;
  bool is_nccl;
};

Channel::Channel(const Store& store, int rank, int size, Place place,
                 const std::string& own_address) {
  const bool is_nccl = place == Place::kDevice && run_device().is_cuda();
  const c10::intrusive_ptr<c10d::Store>& raw = store.connection_->store;
  backend_ = std::make_unique<Backend>(contacting([&] {
                                         return is_nccl
                                                    ? cuda::nccl(raw, rank, size, kPatience)
                                                    : gloo_backend(raw, rank, size, own_address);
                                       }),
                                       is_nccl);
}

Channel::~Channel() {
  if (backend_->is_nccl) backend_->c10d->shutdown();
}

Work Channel::all_reduce(const th::Tensor& tensor, Reduction reduction) const {
  std::vector tensors{th::unwrap(tensor)};
  c10d::AllreduceOptions options;
  options.reduceOp = reduction == Reduction::kSum ? c10d::ReduceOp::SUM : c10d::ReduceOp::MAX;
  return started([&] { return backend_->c10d->allreduce(tensors, options); });
}

Work Channel::reduce_scatter(const th::Tensor& part, const th::Tensor& whole) const {
  return started([&] {
    return reduce_scatter_on(*backend_->c10d, th::unwrap(part).view(-1),
                             th::unwrap(whole).view(-1));
  });
}

Work Channel::all_gather(const th::Tensor& whole, const th::Tensor& part) const {
  return started([&] {
    return all_gather_on(*backend_->c10d, th::unwrap(whole).view(-1), th::unwrap(part).view(-1));
  });
}

Work Channel::broadcast(const th::Tensor& tensor, int root) const {
  std::vector tensors{th::unwrap(tensor)};
  c10d::BroadcastOptions options;
  options.rootRank = root;
  return started([&] { return backend_->c10d->broadcast(tensors, options); });
}

Work Channel::send(const th::Tensor& tensor, int to) const {
  if (tensor.size() == 0) return {};
  std::vector tensors{th::unwrap(tensor)};
  return started([&] { return backend_->c10d->send(tensors, to, 0); });
}

Work Channel::receive(const th::Tensor& tensor, int from) const {
  if (tensor.size() == 0) return {};
  std::vector tensors{th::unwrap(tensor)};
  return started([&] { return backend_->c10d->recv(tensors, from, 0); });
}

Work Channel::send_and_receive(const th::Tensor& sent, int to, const th::Tensor& received,
                               int from) const {
  if (!backend_->is_nccl) return receive(received, from) += send(sent, to);
  // NCCL sets up a batch's connections with all ranks present, so none may sit it out.
  const auto or_token = [](const th::Tensor& tensor) {
    return tensor.size() > 0 ? tensor : th::Tensor::zeros({1});
  };
  const th::Tensor outgoing = or_token(sent);
  const th::Tensor incoming = or_token(received);
  Work work = started([&] {
    backend_->c10d->startCoalescing();
    send(outgoing, to);
    receive(incoming, from);
    return backend_->c10d->endCoalescing();
  });
  return work += Work([outgoing, incoming] {});
}

bool has_lost_contact() { return lost_contact; }

std::optional<int64_t> current_wait() {
  const int64_t ended = waits_ended;
  return waits_begun > ended ? std::optional(ended) : std::nullopt;
}

}  // namespace trainhost
