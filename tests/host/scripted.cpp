// A language-modelling task that does, when told, what real tasks do by accident.
#include <unistd.h>

#include <bit>
#include <cmath>
#include <csignal>
#include <fstream>
#include <thread>
#include <trainhost/task.hpp>

namespace {

struct OwnError {};

class Scripted {
 public:
  explicit Scripted(const th::Host& host) : host_(host) { enter("create"); }
  Scripted(const Scripted&) = delete;
  Scripted& operator=(const Scripted&) = delete;
  ~Scripted() noexcept(false) { enter("destroy"); }

  void declare(const th::TaskSetup& setup, th_task_info& info) {
    enter("declare");
    predictor_ = setup.predictor();
    info.needs = TH_MODEL_CAUSAL;
    if (host_.get<bool>("coupled")) info.flags = TH_TASK_COUPLED;
    // What a plugin keeps until the process ends must not spoil the exit.
    static const th::Tensor kept = th::Tensor::zeros({3});
    thread_local const th::Tensor kept_by_thread = kept.call("exp");
  }

  void prepare(const th::Request& request, const th::TaskOutput& output) {
    enter("prepare");
    step_ = request.step();
    if (is_now(request.training() ? "signal_at" : "signal_in_evaluation_at")) {
      kill(getpid(), host_.get<int>("signal"));
    }
    if (request.training() && is_now("hang_at")) {
      std::this_thread::sleep_for(std::chrono::duration<double>(host_.get<double>("hang_seconds")));
    }
    if (request.training() && is_now("touch_at")) std::ofstream("touched").put('\n');
    if (!request.training() && is_now("throw_in_evaluation_at")) throw std::runtime_error("late");
    for (size_t i = 0; i < request.size(); ++i) {
      th::Tokens tokens{predictor_.end_token()};
      const th::TokenSpan text = request[i].integers(TH_COLUMN_TEXT);
      tokens.insert(tokens.end(), text.begin(), text.end());
      // What it trains on depends on its state, so a resume that lost the state would show.
      tokens.push_back(static_cast<int32_t>(committed_ % 50));
      th::Sequence sequence = th::next_token_sequence(tokens);
      if (is_now("empty_at") || is_unlabelled(text)) sequence.labels.clear();
      if (is_now("other_token_at")) sequence.tokens[0] = 1;
      if (is_now("bad_token_at")) sequence.tokens[0] = 1'000'000;
      output.example(i, {{sequence}});
      if (!request.training()) continue;
      output.change(i, predictor_.decode(text));
      output.keep(i, '"' + predictor_.decode(text) + '"');
    }
  }

  void commit(std::span<const std::string_view> changes) {
    committed_ += changes.size();
    if (const auto path = host_.find<std::string>("diary"); path && is_on_chosen_rank()) {
      std::ofstream diary(*path, std::ios::app);
      for (const std::string_view text : changes) diary << step_ << ' ' << text << '\n';
    }
  }

  th::Tensor loss(const th::Forward& forward) {
    enter("loss");
    const th::Tensor sum = forward.log_probs().call("sum");
    float sign = is_now("nan_at") ? NAN : -1.0F;
    if (is_now("flip_at") && !std::exchange(has_flipped_, true))
      sign = std::bit_cast<float>(std::bit_cast<uint32_t>(sign) ^ 1U);
    return th::with_gradient(sum.call("mul.Scalar", sign), {sum},
                             [this, sign](const th::Tensor& gradient) {
                               enter("backward");
                               return std::vector{gradient.call("mul.Scalar", sign)};
                             });
  }

  std::string save() const { return std::to_string(committed_); }
  void load(std::string_view state) { committed_ = std::stoul(std::string(state)); }

 private:
  bool is_on_chosen_rank() const {
    const std::optional<std::string> chosen = host_.find<std::string>("only_on_rank");
    const char* own = std::getenv("RANK");
    return !chosen || (own != nullptr && *chosen == own);
  }

  bool is_unlabelled(th::TokenSpan text) const {
    const std::optional<std::string> start = host_.find<std::string>("unlabelled_start");
    return start && predictor_.decode(text).starts_with(*start);
  }

  bool is_now(const char* option) const {
    return is_on_chosen_rank() &&
           std::ranges::count(host_.get<std::vector<int64_t>>(option), step_) > 0;
  }

  void enter(std::string_view call) const {
    if (host_.find<std::string>("throw_in") != call || !is_on_chosen_rank()) return;
    const auto what = host_.get<std::string>("throw");
    // NOLINTBEGIN(bugprone-std-exception-baseclass): that they are not is the test.
    if (what == "int") throw 42;
    if (what == "own") throw OwnError();
    // NOLINTEND(bugprone-std-exception-baseclass)
    if (what == "abort") std::abort();
    if (what == "aten") th::Tensor::zeros({2}).call("add.Tensor", th::Tensor::zeros({3}));
    throw std::runtime_error("as scripted");
  }

  th::Host host_;
  th::Predictor predictor_;
  int64_t step_ = 0;
  size_t committed_ = 0;
  bool has_flipped_ = false;
};

constexpr th_option steps(const char* name, const char* help) {
  return th::option(name, TH_OPTION_INT, "[]", help, nullptr, TH_OPTION_LIST | TH_OPTION_MUTABLE);
}

}  // namespace

TH_EXPORT(th::task<Scripted>({
    .name = "scripted",
    .summary = "Misbehaves on request",
    .options =
        {
            th::option("throw_in", TH_OPTION_STRING, nullptr, "The call that throws"),
            th::option("throw", TH_OPTION_STRING, "'std'", "What it throws",
                       "std|own|int|aten|abort"),
            th::option("only_on_rank", TH_OPTION_STRING, nullptr, "The rank that misbehaves",
                       nullptr, TH_OPTION_MUTABLE),
            th::option("unlabelled_start", TH_OPTION_STRING, nullptr,
                       "Records that start so get no label"),
            th::option("coupled", TH_OPTION_BOOL, "false", "Whether it claims a coupled loss"),
            th::option("signal", TH_OPTION_INT, "15", "The signal that it sends"),
            th::option("diary", TH_OPTION_PATH, nullptr, "Gets each record trained on", nullptr,
                       TH_OPTION_MUTABLE),
            th::option("hang_seconds", TH_OPTION_FLOAT, "1e6", "How long it hangs"),
            steps("hang_at", "Steps in which it hangs"),
            steps("flip_at", "Steps in which, once, the lowest bit of a factor flips"),
            steps("touch_at", "Steps in which it makes the file 'touched'"),
            steps("other_token_at", "Steps with another first token"),
            steps("nan_at", "Steps whose loss is NaN"),
            steps("empty_at", "Steps with no label"),
            steps("bad_token_at", "Steps with a token beyond the vocabulary"),
            steps("throw_in_evaluation_at", "Steps whose evaluation fails"),
            steps("signal_at", "Steps during which the process gets the signal"),
            steps("signal_in_evaluation_at", "The same, during their evaluation"),
        },
}))
