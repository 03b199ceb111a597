#include "tests/simulated_gpu/attention.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/SDPBackend.h>
#include <ATen/ops/_scaled_dot_product_flash_attention_for_cpu.h>
#include <ATen/ops/_scaled_dot_product_flash_attention_for_cpu_backward.h>

#include <limits>
#include <optional>

namespace simulated_gpu {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr int64_t kMaxFlashHead = 256;
constexpr int64_t kMaxCudnnHead = 128;
// The efficient kernel pads each sequence's log-sum-exp to a multiple of this.
constexpr int64_t kLogSumAlignment = 32;

bool suits_flash(const at::Tensor& query) {
  const bool is_16_bits = query.scalar_type() == at::kHalf || query.scalar_type() == at::kBFloat16;
  return is_16_bits && query.size(-1) % 8 == 0 && query.size(-1) <= kMaxFlashHead;
}

bool suits_efficient(const at::Tensor& query) {
  return query.is_floating_point() && query.scalar_type() != at::kDouble &&
         query.size(-1) * query.element_size() % 16 == 0;
}

// Where the sequences lie in a tensor of queries or keys. It is [batch, tokens, heads, size], or
// with offsets, packed: [tokens, heads, size] for flash, and a batch of one for the other kernel.
class Sequences {
 public:
  Sequences(const at::Tensor& tensor, at::Tensor offsets) : offsets_(std::move(offsets)) {
    count_ = is_packed() ? offsets_.numel() - 1 : tensor.size(0);
    tokens_ = tensor.size(-3);
  }

  bool is_packed() const { return offsets_.defined(); }
  int64_t count() const { return count_; }
  int64_t start(int64_t i) const { return is_packed() ? offsets_.const_data_ptr<int32_t>()[i] : 0; }
  int64_t length(int64_t i) const { return is_packed() ? start(i + 1) - start(i) : tokens_; }

  // One sequence as the CPU's kernel takes it: a view of [1, heads, tokens, size].
  at::Tensor view(const at::Tensor& tensor, int64_t i) const {
    const at::Tensor rows = tensor.dim() == 3 ? tensor : tensor.select(0, is_packed() ? 0 : i);
    return rows.narrow(0, start(i), length(i)).transpose(0, 1).unsqueeze(0);
  }
  at::Tensor read(const at::Tensor& tensor, int64_t i) const {
    return view(tensor, i).to(at::kFloat).contiguous();
  }

 private:
  at::Tensor offsets_;
  int64_t count_;
  int64_t tokens_;
};

// One sequence's attention with dropout, which the CPU's kernel lacks. All tensors are
// [1, heads, tokens, size].
class DroppedAttention {
 public:
  // `added` is for the scores, and `kept` multiplies the weights.
  DroppedAttention(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v, double scale,
                   const at::Tensor& added, at::Tensor kept)
      : group_(q.size(1) / k.size(1)),
        scale_(scale),
        q_(q),
        k_(k.repeat_interleave(group_, 1)),
        v_(v.repeat_interleave(group_, 1)),
        scores_(q_.matmul(k_.mT()).mul(scale).add(added)),
        kept_(std::move(kept)) {}

  std::tuple<at::Tensor, at::Tensor> forward() const {
    return {scores_.softmax(3).mul(kept_).matmul(v_), scores_.logsumexp(3)};
  }

  std::tuple<at::Tensor, at::Tensor, at::Tensor> backward(const at::Tensor& incoming) const {
    const at::Tensor weights = scores_.softmax(3);
    const at::Tensor weighted = incoming.matmul(v_.mT()).mul(kept_).mul(weights);
    const at::Tensor of_scores = weighted.sub(weights.mul(weighted.sum(3, true))).mul(scale_);
    const auto grouped = [&](const at::Tensor& each) {
      return each.unflatten(1, {-1, group_}).sum(2);
    };
    return {of_scores.matmul(k_), grouped(of_scores.mT().matmul(q_)),
            grouped(weights.mul(kept_).mT().matmul(incoming))};
  }

 private:
  int64_t group_;
  double scale_;
  at::Tensor q_, k_, v_, scores_, kept_;
};

// A call of any kernel, forward or backward. cuDNN's is flash for a batch whose heads come first.
class AttentionCall {
 public:
  AttentionCall(const c10::OperatorHandle& op, Stack arguments)
      : op_(op),
        arguments_(std::move(arguments)),
        is_cudnn_(name_of(op).starts_with("_scaled_dot_product_cudnn")),
        is_flash_(is_cudnn_ || name_of(op).starts_with("_flash")),
        q_(by_token(tensor("query"))),
        k_(by_token(tensor("key"))),
        v_(by_token(tensor("value"))),
        queries_(q_, offsets("q")),
        keys_(k_, offsets("k")),
        is_causal_(is_flash_ ? argument("is_causal").toBool()
                             : argument("custom_mask_type").toInt() != 0),
        scale_(argument("scale").toOptional<double>()),
        dropout_(argument("dropout_p").toDouble()) {
    check_operands();
    check_sequences();
    check_simulated();
  }

  Stack forward() const {
    const at::Tensor output = q_.new_full(q_.sizes(), kNan);
    const at::Tensor log_sums = q_.new_full(log_sums_shape(), kNan, at::kFloat);
    const at::Tensor seed = q_.new_zeros({}, at::kLong);
    if (dropout_ > 0) seed.random_(INT32_MAX, at::globalContext().defaultGenerator(at::kCUDA));
    for (int64_t i = 0; i < queries_.count(); ++i) {
      if (is_empty(i)) {
        queries_.view(output, i).zero_();
        continue;
      }
      const auto [rows, sums] =
          dropout_ > 0 ? dropped(i, seed).forward()
                       : at::_scaled_dot_product_flash_attention_for_cpu(
                             queries_.read(q_, i), keys_.read(k_, i), keys_.read(v_, i),
                             /*dropout_p=*/0, is_causal_, window_mask(i), scale_);
      queries_.view(output, i).copy_(rows);
      log_sums_of(log_sums, i).copy_(sums);
    }
    const auto unused = [&] { return q_.new_zeros({}, at::kLong); };
    if (is_cudnn_) {
      return {by_token(output), log_sums, at::Tensor(), at::Tensor(), longest_queries(),
              longest_keys(),   seed,     unused(),     at::Tensor()};
    }
    if (is_flash_) return {output, log_sums, seed, unused(), q_.new_empty({0})};
    const bool keeps_log_sums = argument("compute_log_sumexp").toBool();
    return {output,
            keeps_log_sums ? log_sums : log_sums.narrow(2, 0, 0).clone(),
            seed,
            unused(),
            longest_queries(),
            longest_keys()};
  }

  Stack backward() const {
    const at::Tensor incoming = by_token(arguments_[0].toTensor());
    const at::Tensor seed = tensor(is_flash_ && !is_cudnn_ ? "rng_state" : "philox_seed");
    const at::Tensor log_sums = tensor("logsumexp");
    require(log_sums.sizes() == at::IntArrayRef(log_sums_shape()) && log_sums.is_contiguous() &&
                log_sums.scalar_type() == at::kFloat,
            "a log-sum-exp that is laid out as the forward pass gives it");
    require(incoming.dtype() == q_.dtype() && tensor("out").dtype() == q_.dtype(),
            "an output and its gradient in the dtype of the queries");
    const at::Tensor dq = q_.new_zeros(q_.sizes());
    const at::Tensor dk = k_.new_zeros(k_.sizes());
    const at::Tensor dv = v_.new_zeros(v_.sizes());
    for (int64_t i = 0; i < queries_.count(); ++i) {
      if (is_empty(i)) continue;
      const auto [of_q, of_k, of_v] =
          dropout_ > 0
              ? dropped(i, seed).backward(queries_.read(incoming, i))
              : at::_scaled_dot_product_flash_attention_for_cpu_backward(
                    queries_.read(incoming, i), queries_.read(q_, i), keys_.read(k_, i),
                    keys_.read(v_, i), queries_.read(by_token(tensor("out")), i),
                    log_sums_of(log_sums, i), /*dropout_p=*/0, is_causal_, window_mask(i), scale_);
      queries_.view(dq, i).copy_(of_q);
      keys_.view(dk, i).copy_(of_k);
      keys_.view(dv, i).copy_(of_v);
    }
    if (is_flash_) return {by_token(dq), by_token(dk), by_token(dv)};
    return {dq, dk, dv, /*the bias's gradient*/ at::Tensor()};
  }

 private:
  const c10::IValue& argument(std::string_view name) const {
    const std::optional<int> index = op_.schema().argumentIndexWithName(name);
    if (!index) throw std::logic_error(c10::str(name_of(op_), " has no argument ", name));
    return arguments_[*index];
  }
  at::Tensor tensor(std::string_view name) const {
    return argument(name).isNone() ? at::Tensor() : argument(name).toTensor();
  }

  // It is its own inverse.
  at::Tensor by_token(const at::Tensor& operand) const {
    return is_cudnn_ ? operand.transpose(1, 2) : operand;
  }
  at::Tensor offsets(const std::string& side) const {
    return is_cudnn_ ? at::Tensor() : tensor((is_flash_ ? "cum_seq_" : "cu_seqlens_") + side);
  }

  DroppedAttention dropped(int64_t i, const at::Tensor& seed) const {
    const std::array shape{q_.size(-2), queries_.length(i), keys_.length(i)};
    const at::Tensor added = q_.new_zeros(shape, at::kFloat);
    if (is_causal_) added.fill_(-std::numeric_limits<double>::infinity()).triu_(1);
    if (const std::optional<at::Tensor> window = window_mask(i)) added.add_(*window);
    const at::Generator generator = at::detail::createCPUGenerator(seed.item<int64_t>() + i);
    return {queries_.read(q_, i),
            keys_.read(k_, i),
            keys_.read(v_, i),
            scale_.value_or(1 / std::sqrt(q_.size(-1))),
            added,
            added.new_empty(shape).bernoulli_(1 - dropout_, generator).div_(1 - dropout_)};
  }

  int64_t longest(std::string_view name, const at::Tensor& operand) const {
    return queries_.is_packed() ? argument(name).toInt() : operand.size(1);
  }
  int64_t longest_queries() const { return longest(is_flash_ ? "max_q" : "max_seqlen_q", q_); }
  int64_t longest_keys() const { return longest(is_flash_ ? "max_k" : "max_seqlen_k", k_); }
  bool is_empty(int64_t i) const { return queries_.length(i) == 0 || keys_.length(i) == 0; }

  // What flash's sliding window adds to the scores of a causal sequence.
  std::optional<at::Tensor> window_mask(int64_t i) const {
    if (!is_flash_ || is_cudnn_ || argument("window_size_left").isNone()) return std::nullopt;
    require(is_causal_ && argument("window_size_right").toInt() == 0, "a causal window");
    const int64_t length = queries_.length(i);
    return q_.new_full({length, length}, -std::numeric_limits<double>::infinity(), at::kFloat)
        .tril_(-argument("window_size_left").toInt() - 1);
  }

  std::vector<int64_t> log_sums_shape() const {
    const int64_t heads = q_.size(-2);
    if (is_flash_ && queries_.is_packed()) return {heads, q_.size(0)};
    const int64_t alignment = is_flash_ ? 1 : kLogSumAlignment;
    return {queries_.count(), heads, (longest_queries() + alignment - 1) / alignment * alignment};
  }
  // A view of [1, heads, tokens].
  at::Tensor log_sums_of(const at::Tensor& all, int64_t i) const {
    if (all.dim() == 2) return all.narrow(1, queries_.start(i), queries_.length(i)).unsqueeze(0);
    return all.narrow(0, i, 1).narrow(2, 0, queries_.length(i));
  }

  void require(bool holds, std::string_view what) const {
    TORCH_CHECK(holds, "simulated GPU: ", name_of(op_), " needs ", what);
  }

  void check_operands() const {
    require(is_flash_ ? suits_flash(q_) : suits_efficient(q_), "another dtype or head size");
    for (const at::Tensor& operand : {q_, k_, v_}) {
      require(operand.dim() == (is_flash_ && queries_.is_packed() ? 3 : 4), "another rank");
      require(operand.dtype() == q_.dtype(), "queries, keys and values of one dtype");
      require(operand.stride(-1) == 1, "contiguous heads");
      require(operand.storage_offset() * operand.element_size() % 16 == 0 &&
                  (operand.size(-3) <= 1 || operand.stride(-3) * operand.element_size() % 16 == 0),
              "rows that are aligned to 16 bytes");
    }
    require(is_flash_ ? q_.size(-2) % k_.size(-2) == 0 : q_.size(-2) == k_.size(-2),
            is_flash_ ? "whole groups of query heads" : "as many key heads as query heads");
  }

  void check_sequences() const {
    require(is_flash_ || dropout_ == 0 || !queries_.is_packed(), "a batch, for dropout");
    require(is_flash_ || (longest_queries() <= q_.size(1) && longest_keys() <= k_.size(1)),
            "a longest sequence that has no more tokens than there are");
    require(queries_.is_packed() == keys_.is_packed() && queries_.count() == keys_.count(),
            "as many sequences of keys as of queries");
    for (int64_t i = 0; i < queries_.count(); ++i) {
      require(queries_.length(i) <= longest_queries() && keys_.length(i) <= longest_keys(),
              "the true length of the longest sequence");
      require(!is_causal_ || is_empty(i) || queries_.length(i) == keys_.length(i),
              "as many keys as queries under a causal mask, which kernels align differently");
    }
  }

  // Refuses the features that the stand-ins lack, so that none is ignored in silence.
  void check_simulated() const {
    for (size_t i = 0; i < arguments_.size(); ++i) {
      const c10::Argument& declared = op_.schema().arguments()[i];
      const std::string& name = declared.name();
      const bool is_simulated = name == "scale" || (is_flash_ && name.starts_with("window_size"));
      if (is_simulated || !(declared.kwarg_only() || name.ends_with("bias"))) continue;
      const c10::IValue& value = arguments_[i];
      const bool is_unused = value.isNone() || (value.isTensor() && !value.toTensor().defined()) ||
                             (value.isBool() && !value.toBool()) ||
                             (value.isDouble() && value.toDouble() == 0);
      TORCH_CHECK(is_unused, "simulated GPU: the argument '", name, "' of ", name_of(op_),
                  " is not simulated");
    }
  }

  c10::OperatorHandle op_;
  Stack arguments_;
  bool is_cudnn_;
  bool is_flash_;
  at::Tensor q_, k_, v_;
  Sequences queries_, keys_;
  bool is_causal_;
  std::optional<double> scale_;
  double dropout_;
};

void attend(const c10::OperatorHandle& op, Stack& stack) {
  stack = AttentionCall(op, std::move(stack)).forward();
}

void attend_backward(const c10::OperatorHandle& op, Stack& stack) {
  stack = AttentionCall(op, std::move(stack)).backward();
}

// Prefers cuDNN, then flash, then the efficient kernel, as LibTorch does on an H100.
void choose_backend(const c10::OperatorHandle& /*op*/, Stack& stack) {
  const at::Tensor query = stack[0].toTensor();
  at::SDPBackend backend = at::SDPBackend::math;
  if (suits_efficient(query)) backend = at::SDPBackend::efficient_attention;
  if (suits_flash(query)) backend = at::SDPBackend::flash_attention;
  if (suits_flash(query) && query.size(-1) <= kMaxCudnnHead &&
      !at::globalContext().deterministicAlgorithms()) {
    backend = at::SDPBackend::cudnn_attention;
  }
  stack = {static_cast<int64_t>(backend)};
}

}  // namespace

Kernel attention_stand_in(std::string_view name) {
  if (name == "_fused_sdp_choice") return choose_backend;
  if (name == "_scaled_dot_product_cudnn_attention") return attend;
  if (name == "_scaled_dot_product_cudnn_attention_backward") return attend_backward;
  if (name == "_flash_attention_forward" || name == "_efficient_attention_forward") return attend;
  if (name == "_flash_attention_backward" || name == "_efficient_attention_backward") {
    return attend_backward;
  }
  return nullptr;
}

}  // namespace simulated_gpu
