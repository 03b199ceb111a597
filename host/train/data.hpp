#pragma once

#include <list>

#include "host/data/corpus.hpp"
#include "host/data/token_cache.hpp"
#include "host/train/directions.hpp"

namespace trainhost {

// The columns that a task says it reads.
std::vector<std::string> declared_columns(const th_task_info& info);

// An experiment's datasets, and which part of them serves which task.
class Data {
 public:
  struct Selection {
    const Dataset* dataset;
    Part part;
    Roles roles;
  };

  // Finds the files of these splits. It settles the defaults that depend on the data: each task's
  // `data`, and the tokenizer for token files.
  Data(Experiment& experiment, const std::vector<std::string>& splits);
  Data(const Data&) = delete;
  Data& operator=(const Data&) = delete;

  const Dataset& dataset(const std::string& name) const;
  const Cache& cache() const { return cache_; }

  // Loads the tokenizer's files, or trains it on all the training data.
  void build(Vocabulary& vocabulary) const;

  // The parts of a task's datasets that have this direction's languages.
  std::vector<Selection> select(const Section& task, const Direction& direction,
                                const std::string& split) const;

  // Visits the records untokenised, with their columns named by role.
  static void read(std::span<const Selection> selections,
                   const std::function<void(const th_record&)>& visit);
  // Tokenised, as a task with this `info` reads them.
  std::shared_ptr<const Corpus> open(const Selection& selection, const th_task_info& info,
                                     const Vocabulary& vocabulary);

  // By key, the path and hash of each file that training depends on.
  Json inputs() const;

 private:
  void check_task_data(Section& task) const;
  void choose_tokenizer(Experiment& experiment) const;
  std::set<std::string> target_languages() const;

  const Experiment& experiment_;
  Cache cache_;
  std::list<Dataset> datasets_;
  std::optional<TokenCache> tokens_;
};

// Lends a pass over records to a plugin. A failure to read them is kept from being blamed on it.
class RecordSource {
 public:
  using Pass = std::function<void(const std::function<void(const th_record&)>&)>;

  explicit RecordSource(Pass pass) : pass_(std::move(pass)) {}

  // Runs `call`, which hands the source to a plugin.
  void lend_to(const std::function<void(const th_record_source&)>& call);

 private:
  void for_each(th_error* (*visit)(void*, const th_record*), void* visitor);

  Pass pass_;
  std::exception_ptr read_failure_;
};

}  // namespace trainhost
