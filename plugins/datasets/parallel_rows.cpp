#include "datasets/parallel_rows.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <textio/names.hpp>

#include "datasets/add_record.hpp"
#include "datasets/identified_line.hpp"

namespace datasets {
namespace {

th::Tokens span_labels(const Cell& cell, std::string_view text, std::string_view language) {
  th::Tokens labels;
  // CodeGen puts the id before the labels too.
  for (const std::string_view word : unicode::words(cell.text.substr(cell.text.find('|') + 1))) {
    const int32_t label = unicode::integer<int32_t>(word).value_or(-1);
    if (label < 0) {
      cell.origin->fail(
          fmt::format("the span label '{}' is not a whole number from 0", unicode::excerpt(word)));
    }
    labels.push_back(label);
  }
  if (const size_t words = unicode::words(text).size(); labels.size() != words) {
    cell.origin->fail(
        fmt::format("{} span labels for the {} words of '{}'", labels.size(), words, language));
  }
  return labels;
}

}  // namespace

ParallelRows::ParallelRows(std::vector<std::string> names, bool ids, std::string_view origin)
    : names_(std::move(names)), ids_(ids), id_cell_(cell_named("id")) {
  const auto refuse = [&](std::string_view cause) {
    throw th::InputError(fmt::format("{}: {}", origin, cause));
  };
  for (size_t cell = 0; cell < names_.size(); ++cell) {
    const std::string& name = names_[cell];
    if (cell_named(name) != cell) refuse(fmt::format("'{}' is named twice", name));
    if (cell == id_cell_) continue;
    const size_t dot = name.find('.');
    if (dot == std::string::npos) {
      languages_.push_back({cell, cell_named(name + ".spans"), name + ".words"});
    } else if (name.substr(dot) != ".spans" || !cell_named(name.substr(0, dot))) {
      refuse(
          fmt::format("'{}' is neither a language nor LANGUAGE.spans beside its language; "
                      "`columns` names the languages",
                      unicode::excerpt(name)));
    }
  }
  if (languages_.size() < 2) {
    refuse(fmt::format("parallel data needs two languages or more, but has {}", names_));
  }
  std::ranges::stable_sort(
      languages_, {}, [&](const Language& one) { return textio::fold_case(names_[one.cell]); });
}

void ParallelRows::add(std::span<const Cell> cells, const th::RecordSink& sink) const {
  std::vector<th_column> columns;
  std::vector<th::Tokens> labels;
  labels.reserve(languages_.size());
  Cell id = id_cell_ ? cells[*id_cell_] : Cell{};

  for (const Language& language : languages_) {
    const std::string& name = names_[language.cell];
    auto [text, origin] = cells[language.cell];
    if (ids_) {
      const IdentifiedLine line = split_id(text, *origin);
      if (id.text.empty()) id = {line.id, origin};
      if (!line.id.empty() && line.id != id.text) {
        origin->fail(fmt::format("the id is '{}', but '{}' in {}", unicode::excerpt(line.id),
                                 unicode::excerpt(id.text), id.origin->place()));
      }
      text = line.text;
    }
    columns.push_back(th::text_column(name.c_str(), text));
    if (const std::optional<size_t> spans = language.spans_cell) {
      labels.push_back(span_labels(cells[*spans], text, name));
      columns.push_back(th::column(names_[*spans].c_str(), labels.back()));
      columns.push_back(th::column(language.words_column.c_str(), text));
    }
  }
  if (ids_ || id_cell_) columns.push_back(th::column("id", id.text));
  add_record(sink, columns, [&] {
    std::vector<std::string> places;
    for (const Language& language : languages_) {
      const std::string place = cells[language.cell].origin->place();
      if (places.empty() || places.back() != place) places.push_back(place);
    }
    return fmt::to_string(fmt::join(places, " or "));
  });
}

std::optional<size_t> ParallelRows::cell_named(std::string_view name) const {
  const auto found = std::ranges::find(names_, name);
  return found == names_.end() ? std::nullopt : std::optional<size_t>(found - names_.begin());
}

}  // namespace datasets
