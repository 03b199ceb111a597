#include <dlpack/dlpack.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "host/checkpoint/safetensors.hpp"
#include "host/tensor/runtime.hpp"

namespace trainhost {
namespace {

using Catch::Matchers::ContainsSubstring;
using Floats = std::vector<float>;

struct Runtime {
  Runtime() { start_tensor_runtime(1, false); }
};

TEST_CASE_METHOD(Runtime, "operators take defaults, keywords, lists and dtypes") {
  const th::Tensor x = th::Tensor::of(Floats{3, 1, 2});
  CHECK(x.call("add.Tensor", x, th::keyword("alpha", 2)).to_vector<float>() == Floats{9, 3, 6});
  CHECK(th::call("cat", std::vector{x, x})
            .call("view", th::Shape{2, 3})
            .call("sum.dim_IntList", 0)
            .to_vector<float>() == Floats{6, 2, 4});
  CHECK(x.call("to.dtype", th::Dtype{TH_BF16}).dtype() == TH_BF16);
  CHECK(x.call("gelu", th::keyword("approximate", "tanh")).size() == 3);
  CHECK(x.call("index.Tensor", std::vector{th::Tensor::of(std::vector<int64_t>{2})}).item() == 2);
  const auto [values, indices] = th::call_for<2>("topk", x, 2);
  CHECK(values.to_vector<float>() == Floats{3, 2});
  CHECK(indices.to_vector<int64_t>() == std::vector<int64_t>{0, 2});
  CHECK(th::call_for<3>("unbind.int", x)[1].item() == 1);
}

TEST_CASE_METHOD(Runtime, "a tensor takes memory that was freed, before any that was never used") {
  const auto megabytes = [](int64_t count) { return uninitialized({count << 18U}, TH_F32); };
  const auto start_of = [](const th::Tensor& each) { return each.elements<float>().data(); };
  th::Tensor large = megabytes(250);
  const float* freed = start_of(large);
  // It opens a second segment, whose unused end would be the closer fit.
  const th::Tensor kept = megabytes(100);
  large = {};
  CHECK(start_of(megabytes(100)) == freed);
}

TEST_CASE_METHOD(Runtime, "a wrong call is an error that says what is right") {
  const th::Tensor x = th::Tensor::zeros({2});
  CHECK_THROWS_WITH(x.call("no_such_operator"),
                    ContainsSubstring("no operator 'no_such_operator'"));
  CHECK_THROWS_WITH(x.call("mul.Tensr", x), ContainsSubstring("mul.Tensor"));
  CHECK_THROWS_WITH(x.call("mul.Tensor"), ContainsSubstring("needs its argument 'other'"));
  CHECK_THROWS_WITH(x.call("mul.Tensor", 2.0), ContainsSubstring("Double as 'other'"));
  CHECK_THROWS_WITH(x.call("neg", 1), ContainsSubstring("has no argument"));
  CHECK_THROWS_WITH(th::call_for<2>("neg", x), ContainsSubstring("gave 1 results"));
}

TEST_CASE_METHOD(Runtime, "gradients cross the table, hand-written ones too") {
  const th::Tensor x = th::Tensor::of(Floats{1, 2});
  const th::Tensor gradient = th::Tensor::zeros({2});
  bind_gradient(x, gradient);
  const auto captured = std::make_shared<double>(10);
  {
    const th::Tensor square = x.call("mul.Tensor", x);
    const th::Tensor steep =
        th::with_gradient(square, {square}, [captured](const th::Tensor& incoming) {
          return std::vector{incoming.call("mul.Scalar", *captured)};
        });
    backward(steep.call("sum"));
  }
  CHECK(gradient.to_vector<float>() == Floats{20, 40});
  CHECK(captured.use_count() == 1);
}

TEST_CASE_METHOD(Runtime, "DLPack shares memory both ways") {
  const th::Tensor x = th::Tensor::of(Floats{1, 2});
  DLManagedTensorVersioned* managed = nullptr;
  th::check(th::tensors().to_dlpack(x.get(), &managed));
  static_cast<float*>(managed->dl_tensor.data)[1] = 5;
  const th::Tensor back = th::Tensor::from(
      [&](th_tensor** made) { th::check(th::tensors().from_dlpack(managed, made)); });
  back.call("neg_");
  CHECK(x.to_vector<float>() == Floats{-1, -5});
}

TEST_CASE_METHOD(Runtime, "a safetensors file cut anywhere is refused") {
  const Floats values{1, 2, 3};
  start_safetensors("whole", {{"w", {3}}}).write(values.data(), sizeof(float) * values.size());
  Floats last(2);
  SavedTensors({"whole"}).read("w", 1, last);
  CHECK(last == Floats{2, 3});
  const std::string bytes = read_file("whole");
  for (size_t size = 0; size < bytes.size(); ++size) {
    File::create("cut").write(bytes.substr(0, size));
    CHECK_THROWS_AS(SavedTensors({"cut"}), th::InputError);
  }
  fs::remove("whole");
  fs::remove("cut");
}

}  // namespace
}  // namespace trainhost
