// Each collective on the run's device. Started alone it makes a group of one, which the host never
// does, so that one GPU is enough to reach NCCL. tools/gpu-check also starts it as two ranks.
#include "host/tensor/collectives.hpp"

#include <catch2/catch_test_macros.hpp>

#include "host/parallel/launch_info.hpp"
#include "host/parallel/network.hpp"

namespace trainhost {
namespace {

using Floats = std::vector<float>;

// Small whole numbers, which bf16 holds and adds exactly.
Floats values_of(int rank, size_t count) {
  Floats values(count);
  std::iota(values.begin(), values.end(), static_cast<float>(10 * rank));
  return values;
}

Floats sum_over(int ranks, size_t count) {
  Floats sum(count);
  for (int rank = 0; rank < ranks; ++rank) {
    std::ranges::transform(sum, values_of(rank, count), sum.begin(), std::plus{});
  }
  return sum;
}

void check_collectives(const Channel& channel, int rank, int size, th_dtype dtype) {
  constexpr size_t kPart = 3;
  const auto own = [&](size_t count) {
    return th::Tensor::of(values_of(rank, count)).call("to.dtype", th::Dtype{dtype});
  };

  th::Tensor tensor = own(kPart);
  channel.all_reduce(tensor, Reduction::kSum).wait();
  CHECK(tensor.to_vector<float>() == sum_over(size, kPart));

  tensor = own(kPart);
  channel.all_reduce(tensor, Reduction::kMax).wait();
  CHECK(tensor.to_vector<float>() == values_of(size - 1, kPart));

  tensor = own(kPart);
  channel.broadcast(tensor, size - 1).wait();
  CHECK(tensor.to_vector<float>() == values_of(size - 1, kPart));

  const th::Tensor part = th::Tensor::zeros({kPart}, dtype);
  const th::Tensor whole = own(kPart * size);
  channel.reduce_scatter(part, whole).wait();
  const Floats sum = sum_over(size, kPart * size);
  CHECK(part.to_vector<float>() == Floats(&sum[kPart * rank], &sum[kPart * rank] + kPart));

  whole.call("zero_");
  channel.all_gather(whole, part).wait();
  CHECK(whole.to_vector<float>() == sum);

  if (size == 1) return;
  const int previous = (rank + size - 1) % size;
  tensor = own(kPart);
  channel.send_and_receive(tensor, (rank + 1) % size, part, previous).wait();
  CHECK(part.to_vector<float>() == values_of(previous, kPart));
}

TEST_CASE("Each collective gives its result on the device") {
  const LaunchInfo launch = LaunchInfo::from_environment();
  const char* wanted = std::getenv("TRAINHOST_TEST_DEVICE");
  start_tensor_runtime(1, false);
  choose_device(wanted == nullptr || wanted == std::string("simulated") ? "auto" : wanted,
                launch.local_rank, launch.local_size, false);
  INFO("on " << device_name());

  const std::string host = "127.0.0.1";
  const Store store =
      launch.rank == 0 ? serve_store(host, launch.port).store : Store::connect(host, launch.port);
  const Channel channel(store, launch.rank, launch.size, Place::kDevice, host);
  for (const th_dtype dtype : {TH_F32, TH_BF16}) {
    check_collectives(channel, launch.rank, launch.size, dtype);
  }
}

}  // namespace
}  // namespace trainhost
