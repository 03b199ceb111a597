#pragma once

#include <list>

#include "host/config/experiment.hpp"
#include "host/data/corpus.hpp"
#include "host/data/directions.hpp"
#include "host/data/token_cache.hpp"

namespace trainhost {

// The columns that a task says it reads.
std::vector<std::string> declared_columns(const th_task_info& info);

// An experiment's datasets, and which part of them serves which task.
class Datasets {
 public:
  struct Selection {
    const Dataset* dataset;
    Part part;
    Roles roles;
  };

  // Finds the files of these splits. For files of token ids, it chooses the default tokenizer.
  Datasets(Experiment& experiment, const std::vector<std::string>& splits);
  Datasets(const Datasets&) = delete;
  Datasets& operator=(const Datasets&) = delete;

  const Dataset& dataset(const std::string& name) const;
  const Cache& cache() const { return cache_; }

  // Loads the tokenizer's files, or trains it on all the training data.
  void build(Vocabulary& vocabulary) const;

  bool has_chats() const;
  std::vector<Direction> directions(const TaskConfig& task) const;
  // The parts of a task's datasets that have this direction's languages.
  std::vector<Selection> select(const TaskConfig& task, const Direction& direction,
                                const std::string& split) const;

  // Visits the records untokenised, with their columns named by role.
  static void read(std::span<const Selection> selections,
                   const std::function<void(const th_record&)>& visit);
  // The selection's records, tokenised as a task with this `info` reads them.
  std::shared_ptr<const Corpus> open(const Selection& selection, const th_task_info& info,
                                     const Vocabulary& vocabulary);

  // By key, the path and hash of each file that training depends on.
  Json inputs() const;

 private:
  void check_task_data(const TaskConfig& task) const;
  void choose_tokenizer(Experiment& experiment) const;
  std::set<std::string> target_languages() const;

  const Experiment& experiment_;
  Cache cache_;
  std::list<Dataset> datasets_;
  std::vector<TaskConfig> tasks_;
  std::optional<TokenCache> tokens_;
};

// Lets a plugin iterate over records. A failure to read them is not blamed on that plugin.
class RecordSource {
 public:
  using Pass = std::function<void(const std::function<void(const th_record&)>&)>;

  explicit RecordSource(Pass pass) : pass_(std::move(pass)) {}

  // Runs `call`, which hands the source to a plugin.
  void pass_to(const std::function<void(const th_record_source&)>& call);

 private:
  void for_each(th_error* (*visit)(void*, const th_record*), void* visitor);

  Pass pass_;
  std::exception_ptr read_failure_;
};

}  // namespace trainhost
