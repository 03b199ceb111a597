#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>

#include "models/operations/gpu/launch.hpp"
#include "models/operations/gpu/self_check.hpp"
#include "tests/gpu_kernels/compare.hpp"

namespace models {
namespace {

// Half of the widths are aligned, as in real models.
int64_t draw_width(Draw& draw, int64_t most) {
  return draw.coin() ? draw.size(most) : 8 * draw.size(most / 8);
}

int64_t qkv_width(const Heads& heads) { return heads.width() + 2 * heads.kv_width(); }

}  // namespace

TEST_CASE("every kernel passes its check on first use") {
  if (test_device().is_cpu()) SKIP("the check includes operators that only CUDA has");
  std::vector<std::string> warnings;
  for (const at::ScalarType dtype : {at::kFloat, at::kBFloat16, at::kHalf}) {
    checked_gpu_operations(test_device(), dtype,
                           [&](const std::string& text) { warnings.push_back(text); });
  }
  CAPTURE(warnings);
  CHECK(warnings.empty());
}

TEST_CASE("embeddings") {
  for_seeds(4, [](Draw& draw) {
    const int64_t width = draw_width(draw, 150);
    const at::Tensor words = draw.indices(draw.size(100), 11);
    const at::Tensor positions = draw.indices(words.size(0), 400);
    compare(draw, [&](const Operations& operations, Operands& make) {
      return operations.embed({{make.weight({11, width}), make.placed(words), 2.5},
                               {make.weight({400, width}), make.placed(positions)}});
    });
  });
}

TEST_CASE("linear with dropout and a residual") {
  for_seeds(10, [](Draw& draw) {
    const int64_t rows = draw.size(40);
    const int64_t inputs = draw_width(draw, 64);
    const int64_t outputs = draw_width(draw, 2500);
    const Dropout dropout = draw.dropout_or_none(rows);
    compare(draw, [&](const Operations& operations, Operands& make) {
      const Affine map{make.weight({outputs, inputs}), make.weight_or_none({outputs})};
      const at::Tensor input = make.weight({rows, inputs});
      return operations.add_linear(make.hidden({rows, outputs}), input, map, dropout);
    });
    compare(draw, [&](const Operations& operations, Operands& make) {
      return operations.drop(make.weight({rows, outputs}), dropout);
    });
  });
}

TEST_CASE("a weight's gradient goes into the host's buffer without being rounded") {
  if (test_device().is_cpu()) SKIP("the product exists only on CUDA");
  const auto options = at::dtype(at::kBFloat16).device(test_device());
  const Affine map{at::empty({8, 8}, options).zero_().requires_grad_(),
                   at::empty({8}, options).zero_().requires_grad_()};
  for (const at::Tensor& parameter : {map.weight, map.bias}) {
    parameter.mutable_grad() = parameter.detach().to(at::kFloat).fill_(0.5);
  }
  // bfloat16 has no 257.
  gpu_operations().linear(map.weight.new_ones({257, 8}), map).sum().backward();
  CHECK(map.weight.grad().eq(257.5).all().item<bool>());
  CHECK(map.bias.grad().eq(257.5).all().item<bool>());
}

TEST_CASE("residual sums with norms") {
  for_seeds(20, [](Draw& draw) {
    // Wide rows fill a block, and many rows take several.
    const bool is_wide = draw.between(0, 4) == 0;
    const int64_t width = is_wide ? draw.between(2049, 8192) : 4 + draw_width(draw, 600);
    const int64_t rows = draw.size(is_wide ? 6 : 150);
    const bool has_branch = draw.coin();
    const Dropout dropout = has_branch ? draw.dropout_or_none(rows) : Dropout();
    const Normalization normalization{.centred = draw.coin(), .epsilon = 1e-2};
    const bool may_round = draw.coin();
    compare(draw, [&](const Operations& operations, Operands& make) {
      const Affine affine{make.weight({width}), make.weight_or_none({width})};
      const ResidualStream stream{make.hidden({rows, width}, 3),
                                  has_branch ? make.weight({rows, width}) : at::Tensor(), dropout};
      const auto [sum, output] = operations.add_normalize(stream, affine, normalization, may_round);
      return may_round ? at::cat({sum, output}, 1) : output;
    });
  });
}

TEST_CASE("a norm that is too wide for the kernel takes its plain form") {
  Draw draw(1);
  compare(draw, [](const Operations& operations, Operands& make) {
    const Affine affine{make.weight({8193}), {}};
    return operations.normalize(make.hidden({2, 8193}), affine, {false, 1e-5});
  });
}

TEST_CASE("activations") {
  using enum Activation;
  for (const Activation activation :
       {kGelu, kGeluTanh, kRelu, kSquaredRelu, kSilu, kSwiglu, kGeglu}) {
    CAPTURE(activation);
    for_seeds(6, [&](Draw& draw) {
      const std::array shape{draw.size(10),
                             draw_width(draw, 1500) * (is_gated(activation) ? 2 : 1)};
      const double deviation = draw.coin() ? 1 : 40;
      compare(draw, [&](const Operations& operations, Operands& make) {
        return operations.activate(make.weight(shape, deviation), activation);
      });
    });
  }
}

TEST_CASE("the kernel that reads a linear layer's output sums the gradient of its bias") {
  for_seeds(8, [](Draw& draw) {
    const int64_t rows = draw.size(200);
    const int64_t width = 2 * draw_width(draw, 300);
    const auto projected = [&](const Operations& operations, Operands& make, int64_t outputs) {
      const Affine map{make.weight({outputs, 8}, 0.3), make.weight({outputs})};
      return operations.linear(make.weight({rows, 8}), map);
    };
    const Activation activation = draw.coin() ? Activation::kGelu : Activation::kSwiglu;
    compare(draw, [&](const Operations& operations, Operands& make) {
      return operations.activate(projected(operations, make, width), activation);
    });
    // Autograd adds a second gradient to the first, whose sums are then out of date.
    compare(draw, [&](const Operations& operations, Operands& make) {
      const at::Tensor input = projected(operations, make, width);
      const at::Tensor first = operations.activate(input, activation);
      return at::cat({first, operations.activate(input, Activation::kSilu)}, 1);
    });
    const Dropout dropout = draw.dropout_or_none(rows);
    compare(draw, [&](const Operations& operations, Operands& make) {
      const Affine affine{make.weight({width}), make.weight({width})};
      const ResidualStream stream{make.hidden({rows, width}), projected(operations, make, width),
                                  dropout};
      return operations.add_normalize(stream, affine, {true, 1e-2}, false).output;
    });
    Heads heads = draw_heads(draw);
    if (draw.coin()) heads.size = 8 * draw.between(1, 16);
    compare(draw, [&](const Operations& operations, Operands& make) {
      return operations.attend(projected(operations, make, qkv_width(heads)), {}, heads, {},
                               make.mask({rows}, true), {});
    });
  });
}

TEST_CASE("rotary positions") {
  for_seeds(12, [](Draw& draw) {
    Heads heads = draw_heads(draw);
    heads.size = draw.coin() ? heads.size + 1 : 64;
    const int64_t tokens = draw.size(30);
    const int64_t pairs = draw.coin() ? heads.size / 2 : draw.between(1, heads.size / 2);
    const Rotation rotation{draw.normal({50, 2 * pairs}), draw.indices(tokens, 50)};
    compare(draw, [&](const Operations& operations, Operands& make) {
      return operations.rotate(make.weight({tokens, qkv_width(heads)}), heads,
                               {make.placed(rotation.rope_cache), make.placed(rotation.positions)});
    });
  });
}

TEST_CASE("the library's attention, with and without RoPE") {
  for_seeds(16, [](Draw& draw) {
    Heads heads = draw_heads(draw);
    heads.size = draw.between(0, 4) == 0 ? heads.size + 1 : 8 * draw.between(1, 8);
    // cuDNN takes the first kind.
    const auto lengths = draw.between(0, 2) == 0
                             ? std::vector<int64_t>{128, 128}
                             : std::vector{draw.size(90), draw.size(90), draw.size(90)};
    const int64_t tokens = std::reduce(lengths.begin(), lengths.end());
    const bool causal = draw.coin();
    ScoreSpec scores = draw_scores(draw, causal);
    if (draw.between(0, 2) > 0) scores.soft_cap = 0;
    const at::Tensor angles = draw.normal({50, heads.size / 2});
    const Rotation rotation{at::cat({angles.cos(), angles.sin()}, 1), draw.indices(tokens, 50)};
    const bool rotates = draw.coin();
    compare(draw, [&](const Operations& operations, Operands& make) {
      const at::Tensor qkv = make.weight({tokens, qkv_width(heads)});
      const auto mask = make.mask(lengths, causal);
      if (!rotates) return operations.attend(qkv, {}, heads, {scores}, mask, {});
      const Rotation placed{make.placed(rotation.rope_cache), make.placed(rotation.positions)};
      return operations.rotate_and_attend(qkv, placed, heads, {scores}, mask, {});
    });
  });
}

// Its masks are not ours, so the test reads them: with equal scores and one-hot values, the output
// is the mask over the number of keys, and so is the values' gradient for a one-hot gradient.
TEST_CASE("the library's dropout keeps its share, repeats, and has one mask for both passes") {
  constexpr int64_t kSize = 128;
  const Heads heads{1, 1, kSize};
  for (const at::ScalarType dtype : {at::kFloat, at::kBFloat16}) {
    for (const int64_t second : {kSize, kSize / 2}) {
      CAPTURE(dtype, second);
      const Operands make(Draw(1), test_device(), dtype, false);
      const auto masks = [&](uint64_t seed) {
        const at::Tensor one_hot = at::empty({kSize}).fill_(1).diag();
        const at::Tensor values =
            make.placed(at::cat({one_hot, one_hot.narrow(0, 0, second)}).to(dtype));
        const at::Tensor qkv = at::cat({values.mul(0), values.mul(0), values}, 1).requires_grad_();
        const at::Tensor output =
            gpu_operations().attend(qkv, {}, heads, {}, make.mask({kSize, second}, false),
                                    Draw(seed).dropout(kSize + second, 0.25));
        output.backward(values);
        return std::pair(output.detach().narrow(0, 0, kSize).cpu().to(at::kDouble).mul(kSize),
                         qkv.grad().narrow(0, 0, kSize).slice(1, -kSize).cpu().gt(0).t());
      };
      const auto [factors, of_backward] = masks(1);
      CHECK(std::abs(factors.gt(0).to(at::kDouble).mean().item<double>() - 0.75) < 0.015);
      CHECK(std::abs(factors.mean().item<double>() - 1) < 0.025);
      CHECK(of_backward.equal(factors.gt(0)));
      CHECK(masks(1).first.equal(factors));
      CHECK_FALSE(masks(2).first.equal(factors));
    }
  }
}

TEST_CASE("attention over a cache") {
  const at::NoGradGuard no_gradients;
  for_seeds(14, [](Draw& draw) {
    Heads heads = draw_heads(draw);
    if (draw.coin()) heads.size = 32 * draw.between(1, 8);
    CacheSlots seen(draw.size(5));
    for (std::vector<int32_t>& rows : seen) {
      rows.resize(draw.size(400));
      for (int32_t& row : rows) row = static_cast<int32_t>(draw.between(0, 299));
    }
    const ScoreSpec scores = draw_scores(draw, true);
    const int64_t bias_columns = 2 * draw.size(60) + 1;
    compare(draw, [&](const Operations& operations, Operands& make) {
      const Scoring scoring{scores, make.weight_or_none({heads.count, bias_columns})};
      const at::Tensor cache = make.weight({300, 2 * heads.kv_width()});
      return operations.attend_cached(make.weight({std::ssize(seen), qkv_width(heads)}), cache,
                                      heads, scoring, {seen});
    });
  });
}

TEST_CASE("the head") {
  for_seeds(12, [](Draw& draw) {
    // A large vocabulary takes a block several turns, and many rows take several chunks.
    const bool is_large = draw.between(0, 3) == 0;
    const int64_t rows = draw.size(is_large ? 5 : 300);
    const int64_t classes = is_large ? draw.between(9000, 20000) : draw_width(draw, 300);
    const int64_t width = draw_width(draw, 40);
    const at::Tensor labels = draw.indices(rows, classes);
    const at::Tensor weights = draw.normal({rows}).relu().to(at::kDouble);
    const double smoothing = draw.coin() ? 0.1 : 0;
    const double soft_cap = draw.coin() ? 3 : 0;
    const auto head = [&](Operands& make) {
      return Unembedding{{make.weight({classes, width}, 0.3), make.weight_or_none({classes})},
                         soft_cap};
    };
    compare(draw, [&](const Operations& operations, Operands& make) {
      const at::Tensor hidden = make.hidden({rows, width});
      return operations.loss(hidden, head(make), make.placed(labels), smoothing,
                             make.placed(weights));
    });
    compare(draw, [&](const Operations& operations, Operands& make) {
      const at::Tensor hidden = make.hidden({rows, width});
      return operations.log_probs(hidden, head(make), make.placed(labels));
    });
    compare(draw, [&](const Operations& operations, Operands& make) {
      const at::Tensor hidden = make.hidden({rows, width});
      return operations.logits(hidden, head(make));
    });
  });
}

TEST_CASE("one NaN among the logits reaches the loss, and minus infinity does not") {
  const auto loss_with = [device = test_device()](double logit) {
    Operands make(Draw(1), device, at::kFloat, false);
    const Unembedding head{{make.weight({40, 8}), make.weight({40}).detach()}};
    head.bias[20].fill_(logit);
    return gpu_operations()
        .log_probs(make.hidden({1, 8}), head, head.bias.new_ones({1}, at::kLong))
        .item<float>();
  };
  CHECK(std::isnan(loss_with(NAN)));
  CHECK(std::isfinite(loss_with(-INFINITY)));
}

TEST_CASE("AdamW") {
  // More tensors than one launch takes. They lie in one buffer, where few are aligned.
  Draw draw(1);
  std::vector<int64_t> sizes{20000, 8192, 1};
  while (sizes.size() < 70) sizes.push_back(draw.size(300));
  const int64_t total = std::reduce(sizes.begin(), sizes.end());
  const at::Tensor before = draw.normal({4, total});
  before[3].abs_();
  const at::Device device = test_device();
  const auto after_step = [&](double scale) {
    const at::Tensor state = before.to(device).clone();
    const at::Tensor copy = state[0].to(at::kBFloat16);
    const auto parts = [&](const at::Tensor& flat) { return flat.split_with_sizes(sizes); };
    launch_kernel("adamw", parts(state[0]), parts(state[1]), parts(state[2]), parts(state[3]),
                  state.new_full({}, scale), 0.1, 0.9, 0.99, 1e-3, 0.2, int64_t{3}, parts(copy));
    CHECK(copy.equal(state[0].to(at::kBFloat16)));
    return state.cpu();
  };

  const at::Tensor expected = before.to(at::kDouble);
  const at::Tensor gradient = expected[1].mul(0.5);
  expected[1].zero_();
  CHECK(after_step(NAN).equal(expected.to(at::kFloat)));
  expected[2].lerp_(gradient, 0.1);
  expected[3].lerp_(gradient.square(), 0.01);
  const at::Tensor denominator = expected[3].div(1 - std::pow(0.99, 3)).sqrt().add(1e-3);
  expected[0].mul_(1 - 0.1 * 0.2).addcdiv_(expected[2], denominator, -0.1 / (1 - std::pow(0.9, 3)));
  check_close(after_step(0.5), expected, 1e-6);
}

}  // namespace models
