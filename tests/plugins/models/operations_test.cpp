#include <ATen/core/grad_mode.h>

#include <catch2/generators/catch_generators.hpp>

#include "compare.hpp"
#include "models/kernels/amx.hpp"
#include "models/kernels/tiles.hpp"

namespace models {

TEST_CASE("the fused operations are chosen only for float32 and bfloat16 on the CPU") {
  CHECK(&operations_for(at::kCPU, at::kFloat, {}) == &fused_operations());
  CHECK(&operations_for(at::kCPU, at::kBFloat16, {}) == &fused_operations());
  CHECK(&operations_for(at::kCPU, at::kHalf, {}) == &plain_operations());
  CHECK(&operations_for(at::kCUDA, at::kDouble, {}) == &plain_operations());
}

TEST_CASE("linear") {
  for_seeds(24, [](Draw& draw) {
    const int64_t rows = draw.size(600);
    const int64_t inputs = draw.size(600);
    const int64_t outputs = draw.size(600);
    compare({draw.normal({rows, inputs}), draw.normal({outputs, inputs}),
             draw.normal_or_none({outputs})},
            [](const Operations& operations, const Tensors& in) {
              return operations.linear(in[0], {in[1], in[2]});
            });
  });
}

TEST_CASE("linear with dropout and a residual") {
  for_seeds(16, [](Draw& draw) {
    const int64_t rows = draw.size(200);
    const int64_t inputs = draw.size(300);
    const int64_t outputs = draw.size(300);
    const Dropout dropout = draw.dropout_or_none(rows);
    compare({draw.normal({rows, outputs}), draw.normal({rows, inputs}),
             draw.normal({outputs, inputs}), draw.normal_or_none({outputs})},
            [&](const Operations& operations, const Tensors& in) {
              return operations.add_linear(in[0], in[1], {in[2], in[3]}, dropout);
            });
  });
}

TEST_CASE("a row's product does not depend on packing, on the other rows, or on the threads") {
  const at::ScalarType dtype = GENERATE(at::kFloat, at::kBFloat16);
  Draw draw(1);
  const at::Tensor input = draw.normal({101, 531});
  const Affine map{draw.normal({633, 531}).to(dtype), draw.normal({633})};
  for_each_target([&] {
    const at::Tensor whole = fused_operations().linear(input, map);
    for_thread_counts([&] {
      const auto packed = fused_operations().with_packed({map.weight}, false);
      CHECK(fused_operations().linear(input, map).equal(whole));
      CHECK(packed->linear(input, map).equal(whole));
      CHECK(packed->linear(input.narrow(0, 7, 1), map).equal(whole.narrow(0, 7, 1)));
    });
  });
}

TEST_CASE("weights that fit bfloat16 give the bits of float32, however they are stored") {
  for_seeds(12, [](Draw& draw) {
    const at::Tensor input = draw.normal({draw.size(120), draw.size(700)}).requires_grad_();
    const at::Tensor narrow = draw.normal({draw.size(300), input.size(1)}).to(at::kBFloat16);
    const Affine wide{narrow.to(at::kFloat), draw.normal_or_none({narrow.size(0)})};
    const at::Tensor grad_output = draw.normal({input.size(0), narrow.size(0)});
    const at::NoGradGuard no_gradients;
    for_each_target([&] {
      const Operations& widening = widening_operations();
      const at::Tensor expected = fused_operations().linear(input, wide);
      for (const Affine& map : {wide, Affine{narrow, wide.bias}}) {
        CHECK(widening.linear(input, map).equal(expected));
        CHECK(widening.with_packed({map.weight}, false)->linear(input, map).equal(expected));
        CHECK(widening.linear_backward(input, map, grad_output)[0].equal(
            fused_operations().linear_backward(input, wide, grad_output)[0]));
      }
    });
  });
}

TEST_CASE("int8 is off by no more than its rounding, for each row alone") {
  for_seeds(12, [](Draw& draw) {
    const at::Tensor input = draw.normal({draw.size(120), draw.size(700)});
    const Affine map{draw.normal({draw.size(300), input.size(1)}), {}};
    const at::Tensor exact = fused_operations().linear(input, map);
    // Half a step of each weight, and a little for the input's own rounding.
    const at::Tensor bound = input.abs().sum(1, true).mul(map.weight.abs().amax(1)).mul(0.51 / 127);
    for_each_target([&] {
      const auto packed = fused_operations().with_packed({map.weight}, true);
      const at::Tensor rounded = packed->linear(input, map);
      CHECK(rounded.sub(exact).abs().le(bound).all().item<bool>());
      CHECK(packed->linear(input.narrow(0, -1, 1), map).equal(rounded.narrow(0, -1, 1)));
      const at::Tensor broken = input.clone();
      broken[0][0].fill_(NAN);
      CHECK(packed->linear(broken, map)[0].isnan().all().item<bool>());
    });
  });
}

TEST_CASE("only parameters are packed, since another tensor's values may change") {
  Draw draw(1);
  const at::Tensor input = draw.normal({3, 5});
  const Affine map{draw.normal({4, 5}), {}};
  const auto packed = fused_operations().with_packed({}, false);
  const at::Tensor before = packed->linear(input, map);
  map.weight.neg_();
  CHECK(packed->linear(input, map).equal(before.neg()));
}

// No product rounds such numbers, so a misplaced element cannot hide in bfloat16's tolerance.
TEST_CASE("products in bfloat16 are exact for small integers, in every layout") {
  for_seeds(24, [](Draw& draw) {
    const auto integers = [&](int64_t rows, int64_t columns) {
      return draw.normal({rows, columns}).mul(4).round();
    };
    const at::Tensor input = integers(draw.size(600), draw.size(600)).requires_grad_();
    const at::Tensor weight = integers(draw.size(600), input.size(1));
    const at::Tensor grad_output = integers(input.size(0), weight.size(0));
    const Affine map{weight.to(at::kBFloat16).requires_grad_(), {}};
    const at::NoGradGuard no_gradients;
    for_each_target([&] {
      CHECK(fused_operations().linear(input, map).equal(input.mm(weight.t())));
      const Gradients gradients = fused_operations().linear_backward(input, map, grad_output);
      CHECK(gradients[0].equal(grad_output.mm(weight)));
      CHECK(gradients[1].equal(grad_output.t().mm(input)));
    });
  });
}

TEST_CASE("a bfloat16 weight has its input rounded, only where the target multiplies pairs") {
  Draw draw(1);
  const at::Tensor input = draw.normal({9, 75});
  const at::Tensor weight = draw.normal({21, 75}).to(at::kBFloat16);
  for_each_target([&] {
    const bool is_rounded = kernels::can_multiply_pairs() || kernels::can_use_amx();
    const at::Tensor read = is_rounded ? input.to(at::kBFloat16) : input;
    check_close(fused_operations().linear(input, {weight, {}}),
                read.to(at::kDouble).mm(weight.to(at::kDouble).t()));
  });
}

TEST_CASE("embeddings") {
  for_seeds(8, [](Draw& draw) {
    const int64_t tokens = draw.size(300);
    const int64_t width = draw.size(150);
    const at::Tensor words = draw.indices(tokens, 11);
    const at::Tensor positions = draw.indices(tokens, 400);
    compare({draw.normal({11, width}), draw.normal({400, width})},
            [&](const Operations& operations, const Tensors& in) {
              return operations.embed({{in[0], words, 2.5}, {in[1], positions}});
            });
  });
}

TEST_CASE("an index outside its table is an error") {
  Draw draw(1);
  const at::Tensor beyond = draw.indices(3, 1).add(4);
  CHECK_THROWS_AS(fused_operations().embed({{draw.normal({4, 8}), beyond}}), std::out_of_range);
}

TEST_CASE("dropout") {
  for_seeds(8, [](Draw& draw) {
    const int64_t rows = draw.size(200);
    const Dropout dropout = draw.dropout(rows, 0.4);
    compare({draw.normal({rows, draw.size(200)})},
            [&](const Operations& operations, const Tensors& in) {
              return operations.drop(in[0], dropout);
            });
  });
}

TEST_CASE("dropout keeps its share, and treats neighbours independently") {
  Draw draw(1);
  const at::Tensor ones = draw.normal({1000, 500}).fill_(1);
  const at::Tensor output = fused_operations().drop(ones, draw.dropout(1000, 0.25));
  const at::Tensor kept = output.gt(0).to(at::kDouble);
  const auto error = [](const at::Tensor& values, double expected) {
    return std::abs(values.mean().item<double>() - expected);
  };
  CHECK(error(kept, 0.75) < 0.003);
  CHECK(error(output, 1) < 0.004);
  CHECK(error(kept.mul(kept.roll(1, 0)), 0.75 * 0.75) < 0.004);
  CHECK(error(kept.mul(kept.roll(1, 1)), 0.75 * 0.75) < 0.004);
}

TEST_CASE("norms") {
  for_seeds(20, [](Draw& draw) {
    const int64_t width = draw.between(0, 5) == 0 ? 1 : draw.between(5, 300);
    const Normalization normalization{.centred = draw.coin(), .epsilon = 1e-2};
    compare({draw.normal({draw.size(300), width}).add(3), draw.normal({width}),
             draw.normal_or_none({width})},
            [&](const Operations& operations, const Tensors& in) {
              return operations.normalize(in[0], {in[1], in[2]}, normalization);
            });
  });
}

TEST_CASE("activations") {
  for (const Activation activation :
       {Activation::kGelu, Activation::kGeluTanh, Activation::kRelu, Activation::kSquaredRelu,
        Activation::kSilu, Activation::kSwiglu, Activation::kGeglu}) {
    CAPTURE(activation);
    for_seeds(8, [&](Draw& draw) {
      const int64_t width = draw.size(300) * (is_gated(activation) ? 2 : 1);
      compare({draw.normal({draw.size(200), width}).mul(draw.coin() ? 1 : 40)},
              [&](const Operations& operations, const Tensors& in) {
                return operations.activate(in[0], activation);
              });
    });
  }
}

TEST_CASE("rotary positions") {
  for_seeds(10, [](Draw& draw) {
    Heads heads = draw_heads(draw);
    heads.size += 1;
    const int64_t tokens = draw.size(100);
    const at::Tensor rope_cache = draw.normal({50, 2 * draw.between(1, heads.size / 2)});
    const at::Tensor positions = draw.indices(tokens, 50);
    compare({draw.normal({tokens, heads.width() + 2 * heads.kv_width()})},
            [&](const Operations& operations, const Tensors& in) {
              return operations.rotate(in[0], heads, {rope_cache, positions});
            });
  });
}

TEST_CASE("self-attention") {
  for_seeds(40, [](Draw& draw) {
    const Heads heads = draw_heads(draw);
    const auto mask = std::make_shared<PackedAttentionMask>();
    mask->causal = draw.coin();
    int64_t tokens = 0;
    for (int64_t left = draw.between(1, 4); left > 0; --left) {
      const TokenRange sequence{tokens, draw.size(left == 4 ? 700 : 130)};
      mask->groups.push_back({sequence, {sequence}});
      tokens += sequence.count;
    }
    const Dropout dropout = draw.dropout_or_none(tokens);
    const ScoreSpec scores = draw_scores(draw, mask->causal);
    compare({draw.normal({tokens, heads.width() + 2 * heads.kv_width()}),
             draw_position_bias(draw, heads)},
            [&](const Operations& operations, const Tensors& in) {
              return operations.attend(in[0], {}, heads, {scores, in[1]}, mask, dropout);
            });
  });
}

TEST_CASE("attention over one long sequence, which the threads share") {
  for_seeds(3, [](Draw& draw) {
    const Heads heads{4, 1, 8};
    const TokenRange sequence{0, draw.between(600, 700)};
    const auto mask = std::make_shared<PackedAttentionMask>();
    mask->causal = draw.coin();
    mask->groups.push_back({sequence, {sequence}});
    const Dropout dropout = draw.dropout_or_none(sequence.count);
    compare({draw.normal({sequence.count, heads.width() + 2 * heads.kv_width()}),
             draw.normal({heads.count, 9})},
            [&](const Operations& operations, const Tensors& in) {
              return operations.attend(in[0], {}, heads, {{}, in[1]}, mask, dropout);
            });
  });
}

TEST_CASE("the last queries of a causal sequence get the bits that they get with all the others") {
  const at::NoGradGuard no_gradients;
  for_seeds(20, [](Draw& draw) {
    const Heads heads = draw_heads(draw);
    const int64_t tokens = draw.size(200);
    const int64_t last = draw.between(1, tokens);
    const ScoreSpec scores = draw_scores(draw, true);
    const Tensors inputs{draw.normal({tokens, heads.width()}),
                         draw.normal({tokens, 2 * heads.kv_width()}),
                         draw_position_bias(draw, heads)};
    const auto attend = [&](int64_t queries, const Operations& operations, const Tensors& in) {
      const auto mask = std::make_shared<PackedAttentionMask>();
      mask->causal = true;
      mask->groups.push_back({{0, tokens}, {{0, queries}}});
      return operations.attend(in[0].slice(0, -queries), in[1], heads, {scores, in[2]}, mask, {});
    };
    compare(inputs, std::bind_front(attend, last));
    CHECK(attend(last, fused_operations(), inputs)
              .equal(attend(tokens, fused_operations(), inputs).slice(0, -last)));
  });
}

TEST_CASE("cross-attention, where a source has any number of targets") {
  for_seeds(16, [](Draw& draw) {
    const Heads heads = draw_heads(draw);
    const auto mask = std::make_shared<PackedAttentionMask>();
    int64_t keys = 0;
    int64_t queries = 0;
    for (const int targets : {2, 0, 1}) {
      AttentionMask::Group& group = mask->groups.emplace_back();
      group.keys = {keys, draw.size(130)};
      keys += group.keys.count;
      for (int i = 0; i < targets; ++i) {
        group.queries.push_back({queries, draw.size(130)});
        queries += group.queries.back().count;
      }
    }
    const Dropout dropout = draw.dropout_or_none(queries);
    const ScoreSpec scores = draw_scores(draw, false);
    compare({draw.normal({queries, heads.width()}), draw.normal({keys, 2 * heads.kv_width()})},
            [&](const Operations& operations, const Tensors& in) {
              return operations.attend(in[0], in[1], heads, {scores}, mask, dropout);
            });
  });
}

TEST_CASE("attention over a cache") {
  const at::NoGradGuard no_gradients;
  for_seeds(10, [](Draw& draw) {
    const Heads heads = draw_heads(draw);
    CacheSlots seen(draw.size(30));
    for (std::vector<int32_t>& rows : seen) {
      rows.resize(draw.size(200));
      for (int32_t& row : rows) row = static_cast<int32_t>(draw.between(0, 299));
    }
    const ScoreSpec scores = draw_scores(draw, true);
    compare({draw.normal({std::ssize(seen), heads.width()}),
             draw.normal({300, 2 * heads.kv_width()}), draw_position_bias(draw, heads)},
            [&](const Operations& operations, const Tensors& in) {
              return operations.attend_cached(in[0], in[1], heads, {scores, in[2]}, {seen});
            });
  });
}

TEST_CASE("the head") {
  for_seeds(16, [](Draw& draw) {
    // The large ones take several chunks.
    const bool large = draw.between(0, 3) == 0;
    const int64_t rows = large ? draw.between(500, 600) : draw.size(300);
    const int64_t classes = large ? draw.between(1100, 1300) : draw.size(300);
    const int64_t width = draw.size(40);
    const Tensors inputs{draw.normal({rows, width}), draw.normal({classes, width}),
                         draw.normal_or_none({classes})};
    const at::Tensor labels = draw.indices(rows, classes);
    const at::Tensor weights = draw.normal({rows}).abs().to(at::kDouble);
    const double smoothing = draw.coin() ? 0.1 : 0;
    const double soft_cap = draw.coin() ? 3 : 0;
    compare(inputs, [&](const Operations& operations, const Tensors& in) {
      return operations.loss(in[0], {{in[1], in[2]}, soft_cap}, labels, smoothing, weights);
    });
    compare(inputs, [&](const Operations& operations, const Tensors& in) {
      return operations.log_probs(in[0], {{in[1], in[2]}, soft_cap}, labels);
    });
  });
}

TEST_CASE("a 16-bit head adds up its chunks in 32 bits") {
  // The rows are all the same, so their mean is that of one. A 16-bit sum would soon fall short.
  Draw draw(1);
  const at::Tensor state = draw.normal({1, 2});
  const at::Tensor weight = draw.normal({1101, 2}).to(at::kBFloat16);
  const auto gradient = [&](int64_t rows) {
    const Unembedding head{{weight.clone().requires_grad_(), {}}};
    const double scale = 1 / static_cast<double>(rows);
    plain_operations()
        .loss(state.repeat({rows, 1}), head, draw.indices(rows, 1), 0,
              state.new_full({rows}, scale, at::kDouble))
        .backward();
    return head.weight.grad().to(at::kFloat);
  };
  CHECK(gradient(int64_t{60} * 240).allclose(gradient(1), 0.02, 0));
}

TEST_CASE("one NaN among the logits reaches the loss") {
  Draw draw(1);
  const Unembedding head{{draw.normal({40, 8}), draw.normal({40})}};
  head.bias[20].fill_(std::nan(""));
  for_each_target([&] {
    const at::Tensor loss = fused_operations().loss(draw.normal({3, 8}), head, draw.indices(3, 5),
                                                    0, head.bias.new_ones({3}, at::kDouble));
    CHECK(std::isnan(loss.item<float>()));
  });
}

TEST_CASE("a gradient is added to the host's buffer, and a frozen parameter gets none") {
  Draw draw(1);
  const at::Tensor input = draw.normal({5, 7});
  const Affine map{draw.normal({3, 7}).requires_grad_(), draw.normal({3})};
  const at::Tensor buffer = draw.normal({3, 7});
  const at::Tensor expected = buffer.add(input.sum(0));
  map.weight.mutable_grad() = buffer;
  fused_operations().linear(input, map).sum().backward();
  check_close(buffer, expected);
  CHECK_FALSE(map.bias.grad().defined());
}

}  // namespace models
