#include "host/data/sampler.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "host/data/permutation.hpp"

namespace trainhost {
namespace {

// Record i is the number i, and has from 1 to 40 tokens.
class Numbered : public Corpus {
 public:
  explicit Numbered(uint64_t size) : size_(size) {}

  uint64_t size() const override { return size_; }
  int64_t tokens_in(uint64_t index) const override {
    return static_cast<int64_t>(index * 7 % 40 + 1);
  }
  Record at(uint64_t index, uint64_t /*epoch_key*/) const override {
    return {{std::to_string(index)}};
  }

 private:
  uint64_t size_;
};

Sampler one_source(uint64_t size, const Sampler::Rules& rules) {
  return {{{"a", std::make_shared<Numbered>(size), 1.0}}, rules, 1};
}

// The numbers of the next `count` records, or a few more.
std::vector<int> draw(const Sampler& sampler, Sampler::State& state, size_t count) {
  std::vector<int> numbers;
  while (numbers.size() < count) {
    for (const Sampler::Sample& sample : sampler.next(state, 1)) {
      numbers.push_back(std::stoi(sampler.read(sample)[0].name));
    }
  }
  return numbers;
}

bool has_each_once(std::span<const int> numbers) {
  const std::set<int> distinct(numbers.begin(), numbers.end());
  return distinct.size() == numbers.size() &&
         std::cmp_equal(*distinct.rbegin() + 1, numbers.size());
}

TEST_CASE("a permutation visits every index once") {
  const uint64_t size = GENERATE(1, 2, 3, 64, 65, 1000, 4097);
  std::vector<int> numbers;
  for (uint64_t i = 0; i < size; ++i) numbers.push_back(static_cast<int>(permute(i, size, 5)));
  CHECK(has_each_once(numbers));
}

TEST_CASE("over many keys, an index goes everywhere equally often") {
  std::array<int, 10> counts{};
  for (uint64_t key = 0; key < 20000; ++key) ++counts.at(permute(3, counts.size(), key));
  for (const int count : counts) CHECK(std::abs(count - 2000) < 170);  // Four standard deviations.
}

TEST_CASE("each record comes once in an epoch, and epochs differ in order") {
  const auto rules = GENERATE(Sampler::Rules{.max_records = 8}, Sampler::Rules{.max_tokens = 100},
                              Sampler::Rules{.max_tokens = 100, .group_by_length = true});
  const Sampler sampler = one_source(1001, rules);
  Sampler::State state = sampler.initial_state();
  const std::vector<int> numbers = draw(sampler, state, 2002);
  const auto first = std::span(numbers).first(1001);
  const auto second = std::span(numbers).subspan(1001, 1001);
  CHECK(has_each_once(first));
  CHECK(has_each_once(second));
  CHECK_FALSE(std::ranges::equal(first, second));
}

TEST_CASE("grouped batches keep to the budget, fill it, and hold like lengths") {
  const Sampler sampler = one_source(5000, {.max_tokens = 400, .group_by_length = true});
  Sampler::State state = sampler.initial_state();
  int64_t all_tokens = 0;
  for (int64_t step = 1; step <= 100; ++step) {
    const std::vector<Sampler::Sample> batch = sampler.next(state, step);
    int64_t tokens = 0;
    for (const Sampler::Sample& sample : batch) tokens += sample.tokens;
    CHECK(tokens <= 400);
    CHECK(batch.back().tokens - batch.front().tokens <= 6);
    all_tokens += tokens;
  }
  CHECK(all_tokens > 100 * 360L);
}

TEST_CASE("a new budget on resume neither loses nor repeats a record") {
  const Sampler before = one_source(1001, {.max_tokens = 100, .group_by_length = true});
  const Sampler after = one_source(1001, {.max_tokens = 300, .group_by_length = true});
  Sampler::State state = before.initial_state();
  std::vector<int> numbers = draw(before, state, 50);
  state = after.load(Json::parse(before.save(state).dump()));
  for (const int number : draw(after, state, 1001 - numbers.size())) numbers.push_back(number);
  CHECK(numbers.size() == 1001);
  CHECK(has_each_once(numbers));
}

TEST_CASE("a blend follows its weights, their knots and its temperature") {
  const auto first_of_100 = [](const Knots& weight, double temperature, int64_t step) {
    const auto corpus = std::make_shared<Numbered>(7);
    const Sampler sampler({{"a", corpus, weight}, {"b", corpus, 1.0}},
                          {.max_records = 100, .temperature = temperature}, 1);
    Sampler::State state = sampler.initial_state();
    return std::ranges::count(sampler.next(state, step), 0U, &Sampler::Sample::source);
  };
  CHECK(first_of_100(9.0, 1, 1) == 90);
  CHECK(first_of_100(9.0, 2, 1) == 75);
  const Knots knots = Knots::from_checked(Json::parse("[[10, 0.0], [20, 8.0]]"));
  CHECK(first_of_100(knots, 1, 5) == 0);
  CHECK(first_of_100(knots, 1, 15) == 80);
  CHECK(first_of_100(knots, 1, 99) == 89);
}

}  // namespace
}  // namespace trainhost
