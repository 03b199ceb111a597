#include "host/parallel/group.hpp"

#include "host/support/signals.hpp"

namespace trainhost {

Work Group::all_reduce(const th::Tensor& tensor, Reduction reduction) const {
  return size_ == 1 || tensor.size() == 0 ? Work() : channel_->all_reduce(tensor, reduction);
}

std::vector<double> Group::all_reduce_values(std::vector<double> values,
                                             Reduction reduction) const {
  if (size_ == 1) return values;
  const th::Tensor tensor = uninitialized({std::ssize(values)}, TH_F64, Place::kCpu);
  std::ranges::copy(values, tensor.elements<double>().begin());
  all_reduce(tensor, reduction).wait();
  std::ranges::copy(tensor.elements<double>(), values.begin());
  return values;
}

std::vector<Json> Group::all_gather(Json own) const {
  std::vector<Json> all;
  if (size_ == 1) {
    all.push_back(std::move(own));
    return all;
  }
  // CBOR keeps NaN, and text that is not UTF-8. It also says where it ends, so it can be padded.
  std::vector<uint8_t> bytes = Json::to_cbor(own);
  const auto longest = static_cast<int64_t>(
      all_reduce_values({static_cast<double>(bytes.size())}, Reduction::kMax)[0]);
  bytes.resize(longest);
  const th::Tensor part = uninitialized({longest}, TH_U8, Place::kCpu);
  const th::Tensor whole = uninitialized({size_ * longest}, TH_U8, Place::kCpu);
  std::ranges::copy(bytes, part.elements<uint8_t>().begin());
  channel_->all_gather(whole, part).wait();
  for (int rank = 0; rank < size_; ++rank) {
    all.push_back(
        Json::from_cbor(whole.elements<uint8_t>().subspan(rank * longest, longest), false));
  }
  return all;
}

std::vector<Json> Group::all_gather_result(const std::function<Json()>& make) const {
  Json own = Json::array();
  try {
    own.push_back(make());
  } catch (const th::Error& error) {
    if (error.code() != TH_ERROR_INTERRUPTED) throw;
  }
  std::vector<Json> all = all_gather(std::move(own));
  for (Json& each : all) {
    if (each.empty()) interrupt();
    each = Json(std::move(each[0]));
  }
  return all;
}

Json Group::broadcast_result(const std::function<Json()>& make) const {
  return std::move(all_gather_result([&] { return is_first() ? make() : Json(); })[0]);
}

}  // namespace trainhost
