#include "tasks/grpo/rewards.hpp"

#include <fmt/format.h>

#include <cmath>

#include "tasks/library/sequence.hpp"

namespace tasks::grpo {
namespace {

// Keeps the advantages finite where a group's rewards hardly differ. It is TRL's value.
constexpr double kDeviationFloor = 1e-4;

std::string_view language_of(std::string_view from, std::string_view to) {
  return to.empty() ? from : to;
}

void check_data_has(const th::TaskSetup& setup, const std::string& reward,
                    const std::string& column, const char* language) {
  const bool is_reference = column == TH_COLUMN_REFERENCE;
  const auto has_it = [&](th::Record record) {
    const auto is_filled = [&](const char* name) {
      return record.has(name) && !record.text(name).empty();
    };
    // The reference of a translation is in the column of its language.
    return is_filled(column.c_str()) || (is_reference && is_filled(language));
  };
  if (column.empty() || !no_record_satisfies(setup.training_data(), has_it)) return;
  throw th::InputError(fmt::format(
      "the reward '{}' needs the column '{}', which no training record has. {}", reward, column,
      is_reference ? R"(Name its field with template = {reference = "{FIELD}"}.)"
                   : "The dataset `code` reads unit tests."));
}

// The texts borrow from the group, and the other columns from the record.
std::vector<th_column> sample_columns(th::Record record, const Group& group, size_t sample) {
  std::vector columns{th::column(TH_COLUMN_PROMPT, group.prompt_text),
                      th::column(TH_COLUMN_COMPLETION, group.completions[sample]),
                      th::column(TH_COLUMN_REFERENCE, group.reference)};
  for (const th_column& column : record.columns()) {
    const auto has_its_name = [&](const th_column& each) {
      return std::string_view(each.name) == column.name;
    };
    if (column.dtype == TH_U8 && std::ranges::none_of(columns, has_its_name)) {
      columns.push_back(column);
    }
  }
  return columns;
}

}  // namespace

Rewards::Rewards(const th::TaskSetup& setup, const th_value& option) {
  for (const th_value& item : std::span(option.items, option.item_count)) {
    const bool has_weight = option.type == TH_VALUE_TABLE;
    terms_.push_back({std::string(th::view(has_weight ? item.key : item.text)),
                      has_weight ? std::optional(th::Knots{&item}) : std::nullopt});
  }
  if (option.type == TH_VALUE_UNSET) {
    for (const std::string& name : setup.reward_names()) terms_.push_back({name, std::nullopt});
  }
  if (terms_.empty()) {
    throw th::OptionError(
        "rewards",
        R"(must name a reward, as in ["answer"], or the config must have a [reward.NAME] table)");
  }
  setup.add_measure("reward", true);
  for (Term& term : terms_) {
    setup.add_measure(term.measure().c_str(), true);
    for (const auto [from, to] : setup.directions()) {
      const std::string language(language_of(from, to));
      const th::Scorer scorer = term.scorers[language] = setup.reward(term.name, language);
      check_data_has(setup, term.name, std::string(scorer.needs()), to);
    }
  }
}

void Rewards::score(const th::Request& request, const th::TaskOutput& output,
                    std::span<Group> groups) const {
  std::vector<std::vector<th_column>> columns;
  std::vector<th::Record> samples;
  std::vector<double*> totals;
  for (Group& group : groups) {
    group.rewards.assign(group.samples.size(), NAN);
    for (size_t i = 0; i < group.samples.size(); ++i) {
      const auto& own = columns.emplace_back(sample_columns(request[group.record], group, i));
      samples.emplace_back(th_record{own.data(), own.size()});
      totals.push_back(&group.rewards[i]);
    }
  }
  for (const Term& term : terms_) {
    const double weight = term.weight ? term.weight->at(request.step()) : 1;
    const std::vector<double> values =
        term.scorers.find(language_of(request.from(), request.to()))->second.score(samples);
    for (size_t i = 0; i < values.size(); ++i) {
      if (std::isnan(values[i])) continue;
      output.measure(term.measure().c_str(), values[i]);
      *totals[i] = (std::isnan(*totals[i]) ? 0 : *totals[i]) + weight * values[i];
    }
  }
  for (const double* total : totals) {
    if (!std::isnan(*total)) output.measure("reward", *total);
  }
}

std::vector<double> advantages_of(std::span<const double> rewards, bool scales) {
  std::vector<double> known;
  std::ranges::remove_copy_if(rewards, std::back_inserter(known),
                              [](double each) { return std::isnan(each); });
  std::vector<double> advantages(rewards.size());
  // The mean of equal numbers may differ from them by rounding.
  if (known.empty() || std::ranges::min(known) == std::ranges::max(known)) return advantages;

  const auto count = static_cast<double>(known.size());
  const double mean = std::accumulate(known.begin(), known.end(), 0.0) / count;
  double squares = 0;
  for (const double each : known) squares += (each - mean) * (each - mean);
  const double divisor = scales ? std::sqrt(squares / (count - 1)) + kDeviationFloor : 1;
  std::ranges::transform(rewards, advantages.begin(), [&](double each) {
    return std::isnan(each) ? 0 : (each - mean) / divisor;
  });
  return advantages;
}

}  // namespace tasks::grpo
