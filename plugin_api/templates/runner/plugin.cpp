// A runner tests candidate solutions in one language. This one's language is sums, such as "3+4",
// and a problem's test is the value that the sum must have. It works them out itself. One that runs
// candidates as programs must shut them in a sandbox, as the bundled `command` runner does.
#include <sstream>
#include <trainhost/runner.hpp>

namespace {

// The `code` dataset's problem is five texts, each after its length as a uint32_t: the head, the
// opening, the closing, the tests, and the function's name.
std::string_view tests_of(std::string_view problem) {
  std::string_view text;
  for (int field = 0; field < 4; ++field) {
    uint32_t size = 0;
    problem.copy(reinterpret_cast<char*>(&size), sizeof(size));
    if (problem.size() < sizeof(size) + size) {
      throw th::InputError("a problem does not come from the `code` dataset");
    }
    text = problem.substr(sizeof(size), size);
    problem.remove_prefix(sizeof(size) + size);
  }
  return text;
}

std::optional<int64_t> value_of(std::string_view sum) {
  std::istringstream stream{std::string(sum)};
  int64_t total = 0;
  for (char sign = '+'; sign == '+';) {
    int32_t term = 0;
    if (!(stream >> term)) break;
    total += term;
    if (!(stream >> sign)) return total;
  }
  return std::nullopt;
}

// What a candidate does is a verdict, never an exception.
th::Ruling ruling_on(const th::Trial& trial) {
  if (trial.candidate.find_first_not_of(" \t\r\n") == std::string_view::npos) {
    return {TH_VERDICT_NO_SOLUTION};
  }
  const std::optional<int64_t> value = value_of(trial.candidate);
  if (!value) return {TH_VERDICT_COMPILE_ERROR, "this is no sum"};
  if (value == value_of(tests_of(trial.problem))) return {TH_VERDICT_PASSED};
  return {TH_VERDICT_FAILED, "the sum is " + std::to_string(*value)};
}

class Runner {
 public:
  // Throw here if the verdicts could not be trusted, as when a compiler is missing.
  void start(const th_runner_setup& /*setup*/) const {}

  void judge(std::span<const th::Trial> trials, const th::RulingSink& sink) const {
    for (const th::Trial& trial : trials) {
      sink.proceed();  // It throws if the run was asked to stop.
      sink.ruling(ruling_on(trial));
    }
  }
};

}  // namespace

TH_EXPORT(th::runner<Runner>({.name = "@NAME@", .summary = "Checks the value of a sum"}))
