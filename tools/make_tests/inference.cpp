#include "tools/make_tests/inference.hpp"

#include <boost/algorithm/string.hpp>
#include <trainhost/limits.hpp>

#include "common/unicode.hpp"
#include "tools/make_tests/inputs.hpp"

namespace make_tests {
namespace {

constexpr size_t kMostGuesses = 48;
constexpr size_t kProbes = 24;
// What a point of cost takes off a guess's fitness, which is at most 2.
constexpr double kCostWeight = 0.1;
constexpr double kUnlikelyCost = 6;

struct Candidate {
  Type type;
  // Words that suggest it in a parameter's name.
  std::string_view hints;
};

// The commonest first.
constexpr Candidate kCandidates[] = {
    {{Scalar::kInteger}, ""},
    {{Scalar::kInteger, 1}, "list lst arr nums numbers tup items values seq"},
    {{Scalar::kString}, "str text word sentence name char line pattern"},
    {{Scalar::kString, 1}, "words strings names lines"},
    {{Scalar::kInteger, 2}, "matrix grid pairs rows lists"},
    {{Scalar::kString, 2}, ""}};

struct Guess {
  std::vector<Parameter> parameters;
  // How unlikely the names and the code make it.
  double cost = 0;
};

bool is_used_as_sequence(const Tokens& tokens, std::string_view name) {
  for (int i = 0; i < tokens.size(); ++i) {
    if (tokens[i] != name) continue;
    if (tokens[i + 1].is_any_of({"[", "."}) || tokens[i - 1] == "in" ||
        (tokens[i - 2] == "len" && tokens[i + 1] == ")")) {
      return true;
    }
  }
  return false;
}

// The likeliest assignments of types to the parameters, cheapest first.
std::vector<Guess> guesses_for(const Function& function, const std::vector<Parameter>& parameters) {
  const Tokens tokens = function.tokens();
  std::vector<Guess> guesses{{parameters}};
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!parameters[i].spelling.empty()) continue;
    const std::string name = boost::to_lower_copy(parameters[i].name);
    const bool is_sequence = is_used_as_sequence(tokens, parameters[i].name);
    std::vector<Guess> longer;
    double rank = 0;
    for (const auto& [type, hints] : kCandidates) {
      // The name may be used for something else later on, so a scalar remains possible.
      const bool is_unlikely = is_sequence && !type.is_sequence();
      const bool is_hinted = (name == "s" && type == Type{Scalar::kString}) ||
                             std::ranges::any_of(unicode::words(hints), [&](std::string_view hint) {
                               return boost::contains(name, hint);
                             });
      const double cost = is_hinted ? -1 - 0.1 * rank : rank;
      for (Guess guess : guesses) {
        guess.parameters[i].type = type;
        guess.cost += is_unlikely ? kUnlikelyCost : cost;
        // Neighbours tend to have the same type.
        if (i > 0 && guess.parameters[i - 1].type != type) guess.cost += 0.25;
        longer.push_back(std::move(guess));
      }
      rank += is_unlikely ? 0 : 1;
    }
    std::ranges::stable_sort(longer, {}, &Guess::cost);
    longer.resize(std::min(longer.size(), kMostGuesses));
    guesses = std::move(longer);
  }
  return guesses;
}

// Up to 1 for the share of calls that return, and 1 more if their results differ.
double fitness_of(const Function& function, const Guess& guess, Executor& executor, uint64_t key) {
  std::vector<Call> calls;
  for (const Json& input :
       InputGenerator(function, guess.parameters, key).next(kProbes, Domain::kOrdinary)) {
    calls.push_back({input.dump()});
  }
  std::multiset<std::string> results;
  for (const std::string& answer : executor.run_original(calls)) {
    if (!th::parse_json<Json>(answer).is_discarded()) results.insert(answer);
  }
  const bool differ = !results.empty() && *results.begin() != *results.rbegin();
  // Even the right types often fail, as with an index that is out of range.
  const double share = 2.0 * static_cast<double>(results.size()) / kProbes;
  return std::min(share, 1.0) + (differ ? 1 : 0);
}

}  // namespace

void infer_types(const Function& function, std::vector<Parameter>& parameters, Executor& executor,
                 uint64_t key) {
  const std::vector<Guess> guesses = guesses_for(function, parameters);
  parameters = guesses[0].parameters;
  double best = -std::numeric_limits<double>::infinity();
  for (const Guess& guess : guesses) {
    const double penalty = kCostWeight * guess.cost;
    if (guesses.size() == 1 || 2 - penalty <= best) break;
    const double fitness = fitness_of(function, guess, executor, key);
    if (fitness == 0 || fitness - penalty <= best) continue;
    best = fitness - penalty;
    parameters = guess.parameters;
  }
}

}  // namespace make_tests
