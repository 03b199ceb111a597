#include "host/data/datasets.hpp"

#include "host/support/error.hpp"
#include "host/support/text.hpp"

namespace trainhost {

std::vector<std::string> declared_columns(const th_task_info& info) {
  return split(info.columns == nullptr ? "" : info.columns, ' ');
}

Datasets::Datasets(Experiment& experiment, const std::vector<std::string>& splits)
    : experiment_(experiment), cache_(experiment.config().run.cache_dir) {
  for (const Section* section : experiment.all("data")) {
    datasets_.emplace_back(*section, cache_, splits);
  }
  for (const Section* task : experiment.all("task"))
    check_task_data(tasks_.emplace_back(task->as<TaskConfig>()));
  if (!experiment.document().root().contains("tokenizer")) choose_tokenizer(experiment);
}

void Datasets::check_task_data(const TaskConfig& task) const {
  std::vector<std::string> known;
  for (const Dataset& dataset : datasets_) known.push_back(dataset.section().name());

  if (task.data.empty()) {
    task.refuse("data", fmt::format("must name a [data] table. {}", suggestion("", known)));
  }
  for (const auto& [name, weight] : task.data) {
    if (std::ranges::count(known, name) == 0) {
      task.refuse("data", fmt::format("names '{0}', but there is no [data.{0}]. {1}", name,
                                      suggestion(name, known)));
    }
  }
}

void Datasets::choose_tokenizer(Experiment& experiment) const {
  for (const Dataset& dataset : datasets_) {
    if (!dataset.is_tokenized()) continue;
    const th_dataset_info& info = dataset.info();
    if (info.vocab_size <= 0) {
      dataset.section().refuse(
          "", "holds token ids, so it needs a [tokenizer], or vocab_size and eos_id");
    }
    Json table{{"plugin", "ids"}, {"vocab_size", info.vocab_size}};
    if (info.end_token >= 0) table["eos_id"] = info.end_token;
    experiment.default_tokenizer(table);
  }
}

// The languages that pairs are translated into, and never from. Tasks without pairs do not count,
// since back-translation's `from` is the language that it teaches the model to write.
std::set<std::string> Datasets::target_languages() const {
  std::set<std::string> sources;
  std::set<std::string> targets;
  const auto has_pairs = [&](const auto& named) { return dataset(named.first).is_aligned(); };
  for (const TaskConfig& task : tasks_) {
    if (std::ranges::none_of(task.data, has_pairs)) continue;
    for (const Direction& direction : directions(task)) {
      if (direction.to.empty()) continue;
      sources.insert(direction.from);
      targets.insert(direction.to);
    }
  }
  std::erase_if(targets, [&](const std::string& language) { return sources.contains(language); });
  return targets;
}

const Dataset& Datasets::dataset(const std::string& name) const {
  return *std::ranges::find(datasets_, name,
                            [](const Dataset& each) { return each.section().name(); });
}

void Datasets::build(Vocabulary& vocabulary) const {
  std::vector<Selection> everything;
  Json key = Json::array();
  for (const Dataset& dataset : datasets_) {
    if (dataset.is_tokenized()) continue;
    for (const Part& part : dataset.parts("train")) {
      everything.push_back({&dataset, part, {}});
      key.push_back(dataset.key(part));
    }
  }
  RecordSource([&](const auto& visit) {
    read(everything, [&](const th_record& record) {
      const std::span columns(record.columns, record.column_count);
      const auto chat = std::ranges::find(columns, TH_CHAT, &th_column::dtype);
      if (chat == columns.end()) return visit(record);
      const std::string text = tokenizer_text_of(th::text_of(*chat));
      const th_column column = th::text_column(chat->name, text);
      visit(th_record{&column, 1});
    });
  }).pass_to([&](const th_record_source& source) { vocabulary.build(source, key, cache_); });
}

bool Datasets::has_chats() const {
  return std::ranges::any_of(datasets_, [](const Dataset& dataset) {
    return !dataset.is_tokenized() && std::ranges::any_of(kSplits, [&](const char* split) {
      const std::vector<Part> parts = dataset.parts(split);
      return !parts.empty() &&
             std::ranges::count(dataset.first_record(parts[0]), TH_CHAT, &Column::dtype) > 0;
    });
  });
}

std::vector<Direction> Datasets::directions(const TaskConfig& task) const {
  std::set<std::string> languages;
  for (const auto& [name, weight] : task.data) languages.merge(dataset(name).languages());
  return directions_of(task, languages);
}

std::vector<Datasets::Selection> Datasets::select(const TaskConfig& task,
                                                  const Direction& direction,
                                                  const std::string& split) const {
  std::set<std::string> source_languages;
  for (const Direction& each : directions(task)) source_languages.insert(each.from);

  std::vector<Selection> selected;
  for (const auto& [name, weight] : task.data) {
    const Dataset& dataset = this->dataset(name);
    for (const Part& part : dataset.parts(split)) {
      if (!dataset.is_aligned()) {
        // Text of no stated language can stand for one language, but not for each of several.
        const bool serves =
            part.language.empty() ? source_languages.size() == 1 : part.language == direction.from;
        if (serves && direction.to.empty()) selected.push_back({&dataset, part, {}});
        continue;
      }
      const auto from = dataset.column_for(part, direction.from);
      if (!from) continue;
      if (direction.to.empty()) {
        selected.push_back({&dataset, part, {{*from, TH_COLUMN_TEXT}}});
      } else if (const auto to = dataset.column_for(part, direction.to)) {
        selected.push_back({&dataset, part, {{*from, TH_COLUMN_SOURCE}, {*to, TH_COLUMN_TARGET}}});
      }
    }
  }
  return selected;
}

void Datasets::read(std::span<const Selection> selections,
                    const std::function<void(const th_record&)>& visit) {
  for (const Selection& selection : selections) {
    selection.dataset->read(selection.part, [&](const th_record& record, uint32_t /*flags*/) {
      std::vector<th_column> columns(record.columns, record.columns + record.column_count);
      std::vector<std::string> names(columns.size());
      for (size_t i = 0; i < columns.size(); ++i) {
        names[i] = name_in_role(columns[i].name, selection.roles);
        columns[i].name = names[i].c_str();
      }
      visit({columns.data(), columns.size()});
    });
  }
}

std::shared_ptr<const Corpus> Datasets::open(const Selection& selection, const th_task_info& info,
                                             const Vocabulary& vocabulary) {
  if (!tokens_) tokens_.emplace(cache_, vocabulary, target_languages());
  const auto& [dataset, part, roles] = selection;
  std::shared_ptr<const Corpus> corpus;
  if (info.window == 0) {
    corpus = open_records(tokens_->records(*dataset, part), roles);
  } else {
    const std::string column = roles.empty() ? TH_COLUMN_TEXT : roles.begin()->first;
    corpus = open_windows(tokens_->stream(*dataset, part, column),
                          {info.window, info.window_overlap}, part.split == "train");
    if (corpus->size() == 0) refuse("{} has too few tokens for a window", dataset->title(part));
  }
  if (find_column(corpus->at(0, 0), TH_COLUMN_LOSS_MASK) != nullptr &&
      std::ranges::count(declared_columns(info), TH_COLUMN_LOSS_MASK) == 0) {
    refuse(
        "{} has loss masks, which one of its tasks does not apply. To train on every token, set "
        "loss_masks = false.",
        dataset->title(part));
  }
  return corpus;
}

Json Datasets::inputs() const {
  Json inputs = Json::object();
  for (const Dataset& dataset : datasets_) {
    for (const char* split : {"train", "valid"}) {
      const Json hashes = dataset.hashes(split);
      if (!hashes.empty()) inputs[fmt::format("{}.{}", dataset.section().key(), split)] = hashes;
    }
  }
  if (const auto& path = experiment_.config().tokenizer.chat_template; path && fs::exists(*path)) {
    inputs["tokenizer.chat_template"].push_back(
        {{"path", *path}, {"hash", cache_.content_hash(*path)}});
  }
  for (const Section& section : experiment_.sections()) {
    if (section.kind().plugin_kind == nullptr || section.kind().is_mutable) continue;
    for (const auto& [option, path] : section.input_files()) {
      inputs[fmt::format("{}.{}", section.key(), option)].push_back(
          {{"path", path}, {"hash", cache_.content_hash(path)}});
    }
  }
  return inputs;
}

void RecordSource::pass_to(const std::function<void(const th_record_source&)>& call) {
  try {
    call({this, th::callback<&RecordSource::for_each>});
  } catch (const th::Error&) {
    if (read_failure_) std::rethrow_exception(read_failure_);
    throw;
  }
}

void RecordSource::for_each(th_error* (*visit)(void*, const th_record*), void* visitor) {
  bool is_visiting = false;
  try {
    pass_([&](const th_record& record) {
      is_visiting = true;
      th::check(visit(visitor, &record));
      is_visiting = false;
    });
  } catch (...) {
    if (!is_visiting) read_failure_ = std::current_exception();
    throw;
  }
}

}  // namespace trainhost
