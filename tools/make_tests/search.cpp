#include "tools/make_tests/search.hpp"

#include <map>
#include <trainhost/limits.hpp>

#include "tools/make_tests/inference.hpp"
#include "tools/make_tests/inputs.hpp"

namespace make_tests {
namespace {

// A function with more mutants is scored on a random sample of them.
constexpr size_t kMostMutants = 200;
constexpr size_t kInputsPerRound = 250;
// Besides the cases that kill mutants, a suite gets at least this many that are typical.
constexpr size_t kFewestTypicalCases = 4;
constexpr size_t kFewestCases = 10;

// An input with the original's result, both parsed and as the driver spells them.
struct Observation {
  TestCase test;
  Call call;
};

Domain domain_of_round(size_t round) {
  if (round == 0) return Domain::kOrdinary;
  return round == 1 ? Domain::kBoundary : Domain::kAny;
}

class Search {
 public:
  Search(const Function& function, Executor& executor, uint64_t seed)
      : function_(function),
        executor_(executor),
        key_(th::subkey(seed, function.code)),
        signature_(signature_of(function)) {}

  Suite run(size_t most_inputs) && {
    if (reads_the_outside_world(function_)) throw Skipped("that read the clock or other state");
    load_mutants();
    if (function_.syntax() == Syntax::kPython) {
      infer_types(function_, signature_.parameters, executor_, key_);
    }
    InputGenerator generator(function_, signature_.parameters, key_);
    for (size_t round = 0; round * kInputsPerRound < most_inputs && !is_done(); ++round) {
      std::vector<Json> parents;
      for (const size_t index : chosen_) parents.push_back(observed_[index].test.arguments);
      const size_t count = std::min(kInputsPerRound, most_inputs - round * kInputsPerRound);
      const size_t first_new = observed_.size();
      observe(generator.next(count, domain_of_round(round), parents));
      std::erase_if(alive_, [&](size_t mutant) { return is_eliminated(mutant, first_new); });
      if (!results_differ(typical_count_)) typical_count_ = observed_.size();
    }
    return finish();
  }

 private:
  void load_mutants() {
    mutants_ = mutants_of(function_);
    if (mutants_.size() > kMostMutants) {
      th::Random(key_).shuffle(mutants_);
      mutants_.resize(kMostMutants);
      std::ranges::stable_sort(mutants_, {}, &Mutant::offset);
    }
    alive_ = executor_.load(function_, mutants_);
  }

  bool results_differ(size_t count) const {
    return std::ranges::any_of(std::span(observed_).first(count), [&](const Observation& each) {
      return !agrees(each.test.expected, observed_[0].test.expected);
    });
  }

  bool is_done() const { return alive_.empty() && results_differ(observed_.size()); }

  // Keeps the inputs for which the function returns a plain value.
  void observe(const std::vector<Json>& inputs) {
    std::vector<Call> calls;
    for (const Json& input : inputs) calls.push_back({input.dump()});
    const std::vector<std::string> answers = executor_.run_original(calls);
    std::vector<Json> results;
    for (const std::string& answer : answers) {
      results.push_back(th::parse_json<Json>(answer));
      if (!results.back().is_discarded()) last_result_ = answer;
    }
    if (!signature_.result) signature_.result = commonest_type(results);
    if (!signature_.result) return;

    const Type type = *signature_.result;
    std::vector<Call> kept;
    for (size_t i = 0; i < answers.size(); ++i) {
      std::optional<Json> expected = as_literal(results[i], type);
      if (!expected) continue;
      kept.push_back({calls[i].arguments, answers[i]});
      observed_.push_back({{inputs[i], *std::move(expected)}, kept.back()});
    }
    if (!executor_.is_repeatable(kept)) throw Skipped("whose results vary between runs");
  }

  // Tries the cases that are already chosen, and then the observations from `first_new` on. The
  // first that kills the mutant is chosen. An ill-typed mutant does not count as killed.
  bool is_eliminated(size_t mutant, size_t first_new) {
    std::vector<size_t> order(chosen_.begin(), chosen_.end());
    for (size_t i = first_new; i < observed_.size(); ++i) order.push_back(i);
    std::vector<Call> calls;
    for (const size_t index : order) calls.push_back(observed_[index].call);

    for (size_t done = 0; done < calls.size();) {
      const auto answers = executor_.run_mutant(mutant, std::span(calls).subspan(done));
      done += answers.size();
      if (answers.back() == kIllTypedAnswer) return true;
      const size_t last = order[done - 1];
      if (agrees(th::parse_json<Json>(answers.back()), observed_[last].test.expected)) continue;
      chosen_.insert(last);
      ++killed_;
      return true;
    }
    return false;
  }

  // The shortest inputs kill most mutants, but would pass many a wrong translation. These cases are
  // of any length, and have the results that the suite has least often.
  void add_typical_cases() {
    std::map<std::string, int> uses;
    for (const size_t index : chosen_) ++uses[observed_[index].call.answer];
    std::vector<size_t> unused;
    for (size_t i = 0; i < typical_count_; ++i) {
      if (!chosen_.contains(i)) unused.push_back(i);
    }
    th::Random(key_).shuffle(unused);
    const size_t wanted = std::max(kFewestCases, chosen_.size() + kFewestTypicalCases);
    while (chosen_.size() < wanted && !unused.empty()) {
      const auto rarest = std::ranges::min_element(
          unused, {}, [&](size_t index) { return uses[observed_[index].call.answer]; });
      ++uses[observed_[*rarest].call.answer];
      chosen_.insert(*rarest);
      unused.erase(rarest);
    }
  }

  Suite finish() {
    if (observed_.empty() && last_result_.empty()) throw Skipped("that fail on every input tried");
    if (last_result_ == "null" && observed_.empty()) throw Skipped("that return nothing");
    if (observed_.empty()) throw Skipped("with a result that is not plain", last_result_);
    // A stub would pass such tests.
    if (!results_differ(observed_.size())) throw Skipped("that gave only one result", last_result_);
    add_typical_cases();
    Suite suite{signature_.parameters, signature_.result.value_or(Type())};
    for (const size_t index : chosen_) suite.cases.push_back(observed_[index].test);
    suite.killed = killed_;
    for (const size_t mutant : alive_) suite.survivors.push_back(mutants_[mutant]);
    return suite;
  }

  const Function& function_;
  Executor& executor_;
  uint64_t key_;
  Signature signature_;
  std::vector<Mutant> mutants_;
  std::vector<size_t> alive_;
  size_t killed_ = 0;
  std::vector<Observation> observed_;
  // The observations of the first rounds: as few as give two different results.
  size_t typical_count_ = 0;
  std::set<size_t> chosen_;
  std::string last_result_;
};

}  // namespace

Suite search_for_suite(const Function& function, Executor& executor, const SearchOptions& options) {
  return Search(function, executor, options.seed).run(options.inputs);
}

}  // namespace make_tests
