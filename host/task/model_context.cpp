#include "host/task/model_context.hpp"

#include "host/checkpoint/plugin_state.hpp"
#include "host/data/chat_encoder.hpp"
#include "host/model/parameter_rules.hpp"
#include "host/model/state_dict.hpp"
#include "host/support/messages.hpp"
#include "host/support/text.hpp"
#include "host/task/defaults.hpp"

namespace trainhost {
namespace {

Predictor::Compact compact_parameters(const ModelSource& source) {
  if (source.keeps_fp32) return Predictor::Compact::kNone;
  return source.is_inference_only ? Predictor::Compact::kAll : Predictor::Compact::kFrozen;
}

// New adapters start as no change. Those that a warm start goes on training do not.
bool has_new_adapters(const Model& model, const ModelSource& source) {
  if (source.checkpoint != nullptr) {
    return member(source.checkpoint->find("warm_start"), "has_new_adapters") == true;
  }
  const std::string own = model.describe_adapters(model.plugin().section().to_json());
  return !own.empty() && (source.init == nullptr ||
                          own != model.describe_adapters(member(source.init->tables(), "model")));
}

}  // namespace

void prepare_vocabulary(Vocabulary& vocabulary, const Experiment& experiment, const Datasets& data,
                        ModelSource source) {
  const TokenizerConfig& config = experiment.config().tokenizer;
  if (source.checkpoint != nullptr) {
    vocabulary.restore(*source.checkpoint);
    override_chat_template(vocabulary, config,
                           experiment.document().author("tokenizer.chat_template"));
    return;
  }
  if (source.init != nullptr && config.from_init) {
    source.init->restore(vocabulary);
  } else {
    data.build(vocabulary);
  }
  choose_chat_template(vocabulary, config, data.has_chats());
}

ModelContext::ModelContext(Experiment& experiment, const Datasets& data, ModelSource source,
                           const Mesh& mesh)
    : experiment_(experiment),
      data_(data),
      source_(source),
      predictor_(experiment, experiment.config().train, mesh),
      services_(experiment, predictor_, has_new_adapters(predictor_.model(), source)),
      default_length_(default_length(predictor_.model().info(), source)) {
  for (Section* section : experiment.all("task")) {
    tasks_.emplace_back(*section, data, predictor_,
                        default_batch_size(*section, default_length_, source));
  }
  if (tasks_.empty()) {
    experiment.document().refuse("task", "is missing: add a table such as [task.clm]");
  }
  if (source.checkpoint != nullptr) check_same_module(predictor_.model(), *source.checkpoint);
  load_state(predictor_.model().plugin(), source.checkpoint);
  for (const Task& task : tasks_) load_state(task.plugin(), source.checkpoint);

  const bool inherits_languages = resolve_languages();
  prepare_vocabulary(predictor_.vocabulary(), experiment, data, source);
  inherit_lineage();
  if (source.init != nullptr) rename_language_tokens(predictor_);
  declare_tasks();
  predictor_.override_generation(experiment.config().generate);
  predictor_.declare(compact_parameters(source), [&] {
    if (source.checkpoint != nullptr) {
      unfreeze_as_stored(*source.checkpoint);
    } else if (source.init != nullptr) {
      if (inherits_languages) check_language_is_clear(predictor_);
      warm_start_
          .emplace(predictor_, *source.init, tasks_with_other_state(source.init->checkpoint()),
                   classifier_heads())
          .unfreeze_what_is_new();
    }
    if (!source.is_inference_only) set_initializers(predictor_, experiment.config().model);
    freeze_parameters(predictor_.parameters(), experiment.config().model);
    set_lr_scales(predictor_.parameters(), experiment.config().optimizer);
    if (!source.keeps_fp32)
      set_parameter_dtypes(predictor_.parameters(), experiment.config().train);
  });
  services_.settle_reference();
}

void ModelContext::inherit_lineage() {
  if (source_.checkpoint != nullptr) {
    predictor_.set_lineage(Lineage::of(*source_.checkpoint));
  } else {
    predictor_.set_lineage(source_.init != nullptr ? source_.init->lineage() : Lineage());
  }
  // The tasks teach the tokenizer's end token, which a generation config need not list.
  const bool is_as_published =
      source_.is_inference_only && source_.init != nullptr && source_.init->is_huggingface();
  const Vocabulary& vocabulary = predictor_.vocabulary();
  if (!is_as_published) predictor_.add_end_token(vocabulary.end_token());
  if (!vocabulary.chat_template()) return;
  const ChatEncoder encoder(vocabulary, *vocabulary.chat_template());
  for (const int32_t token : encoder.end_tokens()) predictor_.add_end_token(token);
}

void ModelContext::declare_tasks() {
  for (auto task = tasks_.begin(); task != tasks_.end();) {
    if (source_.checkpoint == nullptr && source_.init != nullptr) {
      task->inherit_labels(*source_.init);
    }
    try {
      task->declare(data_, services_, default_length_, source_.is_inference_only);
      ++task;
    } catch (const th::InputError& error) {
      if (!services_.take_lacks_frozen() || !source_.is_inference_only) throw;
      warn("leaving out the {}", error.what());
      task = tasks_.erase(task);
    }
  }
}

std::vector<ClassifierHead> ModelContext::classifier_heads() const {
  std::vector<ClassifierHead> heads;
  for (const Task& task : tasks_) {
    if (auto head = task.classifier_head()) heads.push_back(*std::move(head));
  }
  return heads;
}

Json ModelContext::save(CheckpointDraft& draft) const {
  draft.add_weights(Checkpoint::kModel, predictor_.parameters().shards());
  const Vocabulary& vocabulary = predictor_.vocabulary();
  const std::optional<ChatTemplate>& chat = vocabulary.chat_template();
  if (draft.is_leader()) {
    File::create(draft.folder() / Checkpoint::kTokenizer).write(vocabulary.state());
    File::create(draft.folder() / Checkpoint::kVocabulary).write(json_text(vocabulary.spellings()));
    if (chat) File::create(draft.folder() / ChatTemplate::kFile).write(chat->source);
    save_state(predictor_.model().plugin(), draft.folder());
    for (const Task& task : tasks_) save_state(task.plugin(), draft.folder());
  }
  Json classifiers = Json::object();
  for (const auto& [kind, task, labels] : classifier_heads()) classifiers[task][kind] = labels;
  return {{"classifiers", classifiers},
          {"languages", predictor_.languages()},
          {"added_tokens", vocabulary.added()},
          {"chat_template", chat ? chat->settings() : Json()},
          {"lineage", predictor_.lineage().save()},
          {"warm_start", warm_start_state()}};
}

// What a warm start chose that the config does not hold.
Json ModelContext::warm_start_state() const {
  Json state{{"default_length", default_length_},
             {"has_new_adapters", services_.has_new_adapters()},
             {"unfrozen", Json::object()}};
  for (const Parameter& each : predictor_.parameters().all()) {
    if (!each.is_unfrozen) continue;
    Json& rows = state["unfrozen"][each.declared.name] = Json::array();
    for (const Range run : each.trained_rows) rows.push_back({run.begin, run.end});
  }
  return state;
}

void ModelContext::unfreeze_as_stored(const Checkpoint& checkpoint) {
  for (const auto& [name, stored] : member(checkpoint.find("warm_start"), "unfrozen").items()) {
    Parameter* parameter = predictor_.parameters().find(name);
    std::vector<Range> rows;
    for (const Json& run : stored) rows.push_back({run.at(0), run.at(1)});
    if (parameter != nullptr) parameter->unfreeze(std::move(rows));
  }
}

// A task's own parameters mean what its state says, as a tagger's rows do its tags.
std::vector<std::string> ModelContext::tasks_with_other_state(const Checkpoint* init) const {
  std::vector<std::string> keys;
  for (const Task& task : tasks_) {
    if (init != nullptr && !has_same_state(task.plugin(), *init))
      keys.push_back(task.section().key());
  }
  return keys;
}

bool ModelContext::resolve_languages() {
  std::set<std::string> named;
  for (const Task& task : tasks_) {
    for (const Direction& direction : task.directions()) {
      named.insert({direction.from, direction.to});
    }
  }
  named.erase("");
  predictor_.set_languages({named.begin(), named.end()});
  if (source_.checkpoint == nullptr) {
    // Without its languages, the model would lose their embeddings.
    const bool inherits = named.empty() && source_.init != nullptr;
    if (inherits) predictor_.set_languages(source_.init->languages());
    return inherits;
  }
  predictor_.set_languages((*source_.checkpoint)["languages"]);
  for (const std::string& language : named) {
    if (predictor_.find_language(language) < 0) {
      refuse("the model does not know the language '{}'. {}", language,
             suggestion(language, predictor_.languages()));
    }
  }
  return false;
}

void ModelContext::load_weights(bool for_training) {
  fill_masters(for_training);
  predictor_.bind();
  for (const Task& task : tasks_) task.bind();
}

void ModelContext::fill_masters(bool for_training) {
  Parameters& parameters = predictor_.parameters();
  parameters.allocate();
  if (const Checkpoint* checkpoint = source_.checkpoint) {
    checkpoint->tensors(for_training ? Checkpoint::kModel : checkpoint->inference_weights())
        .read_into(parameters.shards());
  } else if (warm_start_) {
    warm_start_->load(experiment_.config().run.seed);
  } else {
    initialize_weights(predictor_, experiment_.config().run.seed);
  }
}

Json ModelContext::inputs() const {
  Json inputs = data_.inputs();
  const auto add = [&](const std::string& key, const Pretrained& model) {
    inputs[key] = Json::array({{{"path", model.folder().string()}, {"hash", model.hash()}}});
  };
  if (source_.init != nullptr) add("model.init", *source_.init);
  for (const auto& [key, model] : services_.frozen_models()) {
    if (const std::optional<Pretrained>& source = model.source()) add(key, *source);
  }
  return inputs;
}

}  // namespace trainhost
