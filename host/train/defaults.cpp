#include "host/train/defaults.hpp"

#include <bit>

namespace trainhost {
namespace {

constexpr int64_t kBatchSize = 32;
constexpr double kRateFromScratch = 1e-3;

// After a warm start. The rates are AdamW's.
constexpr int32_t kFineTuningLength = 1024;
constexpr int64_t kFineTuningBatchTokens = 8192;
constexpr double kFineTuningRate = 2e-5;
constexpr double kAdapterRate = 2e-4;
// A task's own head starts at random, and learns too slowly at the rate that suits the rest.
constexpr double kFactorWithTaskHead = 5;

constexpr int64_t kActivationBytesInPass = int64_t{2} << 30;

bool is_warm_start(const Json& config) { return !nested_member(config, "model.init").is_null(); }

void keep_stored_rates(Section& optimizer, Section& schedule, const Json& stored) {
  optimizer.fill("lr", stored.at("optimizer").at("lr"));
  const Json& before = stored.at("schedule");
  schedule.fill("kind", before.at("kind"));
  schedule.fill("warmup", before.at("warmup"));
  // The user may have lowered the rate below a floor that they never wrote.
  schedule.fill("min_lr", std::min(before.at("min_lr"), optimizer["lr"]));
}

// Returns what they were chosen for.
std::string choose_warm_start_rates(const Assembly& assembly, const th_optimizer& table,
                                    int64_t last_step) {
  const auto trains = [&](bool of_task) {
    return std::ranges::any_of(assembly.predictor.parameters.all(), [&](const Parameter& each) {
      return each.is_trainable && each.belongs_to_task == of_task;
    });
  };
  if (!trains(false)) return "a task's own weights on a frozen model";

  const bool has_adapters = assembly.predictor.model.has_adapters();
  double rate = has_adapters ? table.adapter_rate : table.fine_tuning_rate;
  if (rate <= 0) rate = has_adapters ? kAdapterRate : kFineTuningRate;
  Section& optimizer = assembly.experiment["optimizer"];
  optimizer.fill("lr", rate * (trains(true) ? kFactorWithTaskHead : 1));

  Section& schedule = assembly.experiment["schedule"];
  if (!schedule.has("kind")) {
    schedule.fill("kind", "linear");
    schedule.fill("warmup", (last_step + 9) / 10);
    // Above zero, so that the last step trains.
    schedule.fill("min_lr", optimizer.get<double>("lr") / 10);
  }
  return fmt::format("{}{}", has_adapters ? "adapters" : "all of a pretrained model",
                     trains(true) ? " with a task's head" : "");
}

}  // namespace

int32_t default_length(const th_model_info& model, Origin origin) {
  if (origin.own != nullptr) {
    const Json& stored = member(origin.own->find("warm_start"), "default_length");
    return stored.is_null() ? model.context : std::clamp(stored.get<int32_t>(), 1, model.context);
  }
  return origin.init == nullptr ? model.context : std::min(model.context, kFineTuningLength);
}

int64_t default_batch_size(const Section& task, int32_t length, Origin origin) {
  if (origin.own != nullptr && is_warm_start((*origin.own)["config"])) {
    const Json& stored = nested_member((*origin.own)["config"], task.key() + ".batch_size");
    if (!stored.is_null()) return stored;
  }
  return origin.init == nullptr ? kBatchSize
                                : std::min(kBatchSize, kFineTuningBatchTokens / length);
}

int64_t default_pass_tokens(const Assembly& assembly) {
  const int64_t per_token = assembly.predictor.model.info().activations_per_token;
  if (per_token <= 0) return INT64_MAX;
  const int64_t bytes =
      kActivationBytesInPass * assembly.mesh.tensor.size() * assembly.mesh.context.size();
  return static_cast<int64_t>(
      std::bit_floor(std::max<uint64_t>(bytes / per_token / sizeof(float), 1)));
}

std::string fill_default_rates(const Assembly& assembly, const th_optimizer& optimizer,
                               int64_t last_step, const Checkpoint* resumed) {
  Section& rates = assembly.experiment["optimizer"];
  Section& schedule = assembly.experiment["schedule"];
  const bool has_choice = resumed == nullptr && !(rates.has("lr") && schedule.has("kind"));
  std::string trained = "training from scratch";
  if (assembly.experiment.init() && resumed != nullptr) {
    keep_stored_rates(rates, schedule, (*resumed)["config"]);
  } else if (assembly.experiment.init()) {
    trained = choose_warm_start_rates(assembly, optimizer, last_step);
  }
  rates.fill("lr", kRateFromScratch);
  schedule.fill("kind", "constant");
  schedule.fill("warmup", 0);
  schedule.fill("min_lr", 0.0);
  return has_choice ? trained : "";
}

}  // namespace trainhost
