#include "host/generate/engine.hpp"

#include "host/support/error.hpp"
#include "host/support/machine.hpp"
#include "host/support/text.hpp"

namespace trainhost {
namespace {

// These bound the memory of the logits, and of a prefill's activations.
constexpr int64_t kMaxRows = 512;
constexpr int64_t kMaxPrefillTokens = 4096;
// A prefill reads all the weights once more, so it waits for this fraction of the batch.
constexpr size_t kRunningPerAdmitted = 8;

// The cache's tables grow by a quarter at a time, so that much of them may be spare.
double bytes_per_token(const Predictor& predictor) {
  const Mesh& mesh = predictor.mesh();
  return 1.25 * sizeof(float) * static_cast<double>(predictor.model().info().cached_per_token) /
         (mesh.tensor.size() * mesh.pipeline.size());
}

double default_cache_mb(const Mesh& mesh) {
  return std::min(4096.0, static_cast<double>(mesh.memory_per_rank) / 4e6);
}

}  // namespace

Engine::Engine(const Predictor& predictor, size_t max_requests)
    : model_(predictor.model().info()),
      max_requests_(max_requests),
      cache_mb_(predictor.generation().cache_mb),
      shared_bytes_(1e6 * cache_mb_.value_or(default_cache_mb(predictor.mesh()))),
      bytes_per_token_(bytes_per_token(predictor)),
      batch_(predictor.block_runner()) {
  // A GPU reports its own lack of memory, but Linux would end the process without a word.
  if (!is_on_gpu()) available_bytes_ = static_cast<double>(available_memory());
}

void Engine::submit(GenerationRequest request) {
  auto search = std::make_unique<Search>(std::move(request), model_);
  check_room_for(*search);
  waiting_.push_back(std::move(search));
}

void Engine::step() {
  const NoGradients no_gradients;
  try {
    if (const size_t count = admissible(); count > 0) {
      admit(count);
    } else {
      advance();
    }
  } catch (...) {
    cancel_all();
    throw;
  }
}

void Engine::run() {
  while (!waiting_.empty() || !running_.empty()) step();
}

void Engine::cancel_all() {
  waiting_.clear();
  running_.clear();
  batch_.clear();
}

size_t Engine::admissible() const {
  if (!running_.empty() && !batch_.can_grow()) return 0;
  size_t requests = 0;
  int64_t rows = 0;
  double bytes = 0;
  const auto fits_too = [&](const Search& search) {
    ++requests;
    rows += search.width();
    bytes += static_cast<double>(search.cached_tokens(search.limit)) * bytes_per_token_;
    return requests == 1 ||
           (requests <= max_requests_ && rows <= kMaxRows && bytes <= shared_bytes_);
  };
  for (const auto& search : running_) fits_too(*search);
  size_t count = 0;
  for (int64_t tokens = 0; count < waiting_.size() && fits_too(*waiting_[count]); ++count) {
    tokens += waiting_[count]->request.prompt.token_count();
    if (tokens > kMaxPrefillTokens && batch_.can_grow()) return std::max<size_t>(count, 1);
  }
  return count == waiting_.size() || count * kRunningPerAdmitted >= running_.size() ? count : 0;
}

void Engine::admit(size_t count) {
  std::vector<Example> prompts;
  int32_t capacity = 0;
  while (prompts.size() < count) {
    const Search& search = *running_.emplace_back(std::move(waiting_.front()));
    waiting_.pop_front();
    const th::Tokens& tokens = prompts.emplace_back(search.request.prompt).sequences.back().tokens;
    capacity = std::max(capacity, static_cast<int32_t>(tokens.size()) + search.limit - 1);
  }
  extend_from(running_.size() - count, batch_.admit(prompts, capacity));
}

void Engine::advance() {
  Extensions all;
  int64_t first_row = 0;
  for (const auto& search : running_) {
    const auto& [parents, tokens] = search->next;
    for (const int32_t parent : parents)
      all.parents.push_back(static_cast<int32_t>(first_row) + parent);
    all.tokens.insert(all.tokens.end(), tokens.begin(), tokens.end());
    first_row += std::exchange(search->rows, std::ssize(tokens));
  }
  std::erase_if(running_, [](const auto& search) { return search->rows == 0; });
  if (running_.empty()) {
    batch_.clear();
    return;
  }
  // Only a request that runs alone may have reserved more than there is.
  check_room_for(*running_.front());
  extend_from(0, batch_.advance(all.parents, all.tokens));
}

void Engine::extend_from(size_t first, const th::Tensor& logits) {
  std::vector<Search*> searches;
  for (const auto& search : std::span(running_).subspan(first)) searches.push_back(search.get());
  extend_searches(searches, logits);
  for (Search* search : searches) {
    if (search->next.tokens.empty()) search->request.on_done(search->strategy->results());
  }
}

void Engine::check_room_for(const Search& search) const {
  const double needed = static_cast<double>(search.cached_tokens(search.steps)) * bytes_per_token_;
  if (needed <= (cache_mb_ ? shared_bytes_ : available_bytes_)) return;
  const std::string limit = cache_mb_
                                ? fmt::format("generate.cache_mb is {:g}. Raise it, or", *cache_mb_)
                                : as_bytes(available_bytes_) + " is available. Free some, or";
  refuse(
      "a prompt of {} tokens, with {} more in each of {} rows, needs {} of KV cache, but {} ask "
      "for fewer tokens, beams or samples.",
      search.request.prompt.token_count(), search.steps, search.width(), as_bytes(needed), limit);
}

}  // namespace trainhost
