// A task that keeps the ABI's rules, but for the one that it is told to break.
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <trainhost/task.hpp>

namespace {

class Faulty {
 public:
  explicit Faulty(const th::Host& host) : fault_(host.get<std::string>("fault")) {
    if (fault_ == "writes") std::ofstream("litter.txt") << "made by create";
    if (fault_ == "single" && ++alive_ > 1) throw std::runtime_error("there can be only one");
    if (fault_ == "leaks_once") th::Tensor::zeros({1}).release();
    if (fault_ == "crashes_late") std::atexit([] { std::abort(); });
    if (fault_ == "exits") std::exit(0);
    // This is allowed.
    static const th::Tensor kept = th::Tensor::zeros({1});
  }
  Faulty(const Faulty&) = delete;
  Faulty& operator=(const Faulty&) = delete;
  ~Faulty() { alive_ -= fault_ == "single" ? 1 : 0; }

  void declare(const th::TaskSetup& /*setup*/, th_task_info& info) const {
    info.needs = TH_MODEL_CAUSAL;
    // So that it hangs on another thread than the main one.
    if (fault_ == "hangs") info.flags = TH_TASK_PURE;
  }

  void prepare(const th::Request& request, const th::TaskOutput& output) const {
    if (fault_ == "crashes") std::raise(SIGSEGV);
    while (fault_ == "hangs") pause();
    for (size_t i = 0; i < request.size(); ++i) {
      output.example(i, {{th::next_token_sequence(request[i].integers(TH_COLUMN_TEXT))}});
    }
  }

  void commit(std::span<const std::string_view> /*changes*/) { ++steps_; }

  th::Tensor loss(const th::Forward& forward) const {
    if (fault_ == "leaks") forward.log_probs().call("exp").release();
    if (fault_ == "retains") forward.hidden().release();
    const int scale = 1 + steps_ * (fault_ == "unrepeatable" ? getpid() : 1);
    return forward.log_probs().call(fault_ == "mean" ? "mean" : "sum").call("mul.Scalar", -scale);
  }

  std::string save() const { return std::to_string(steps_); }
  void load(std::string_view state) {
    if (fault_ != "forgets") steps_ = std::stoi(std::string(state));
  }

 private:
  static inline int alive_ = 0;
  std::string fault_;
  int steps_ = 0;
};

}  // namespace

TH_EXPORT(th::task<Faulty>({
    .name = "faulty",
    .summary = "Breaks a rule of the ABI",
    .options = {th::option("fault", TH_OPTION_STRING, "'none'", "Which one")},
}))
