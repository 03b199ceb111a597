#include "tasks/library/dictionary.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <map>
#include <trainhost/error.hpp>

TEST_CASE("a dictionary reads back as it was written") {
  const tasks::Dictionary dictionary{{"FUNC_0", "area"}, {"VAR_0", "größe"}};
  CHECK(format_dictionary(dictionary) == "FUNC_0 area | VAR_0 größe");
  CHECK(tasks::parse_dictionary("FUNC_0  area|VAR_0 größe ") == dictionary);
  CHECK(tasks::parse_dictionary(" ").empty());
  CHECK_THROWS_AS(tasks::parse_dictionary("def FUNC_0 ( ) :"), th::InputError);
}

TEST_CASE("partially_obfuscate restores whole identifiers, and hides at least one") {
  const tasks::ObfuscatedCode whole{"VAR_1(VAR_10, MY_VAR_1, VAR_1)",
                                    {{"VAR_1", "f"}, {"VAR_10", "x"}}};
  constexpr int trials = 20'000;
  std::map<std::string, double> shares;
  for (int trial = 0; trial < trials; ++trial) {
    th::Random random(trial);
    const tasks::ObfuscatedCode obfuscated = partially_obfuscate(whole, 0.4, random);
    shares[obfuscated.code + " " + format_dictionary(obfuscated.hidden)] += 1.0 / trials;
  }
  using Catch::Matchers::WithinAbs;
  const double alone = 0.4 * 0.6 + 0.6 * 0.6 / 2;
  CHECK(shares.size() == 3);
  CHECK_THAT(shares["VAR_1(x, MY_VAR_1, VAR_1) VAR_1 f"], WithinAbs(alone, 0.014));
  CHECK_THAT(shares["f(VAR_10, MY_VAR_1, f) VAR_10 x"], WithinAbs(alone, 0.014));
  CHECK_THAT(shares[whole.code + " VAR_1 f | VAR_10 x"], WithinAbs(0.4 * 0.4, 0.011));
}
