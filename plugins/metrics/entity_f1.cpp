// F1 over whole entities, by the rules of CoNLL's conlleval, and over single tags.
#include <fmt/format.h>

#include <array>
#include <compare>
#include <trainhost/metric.hpp>

#include "common/unicode.hpp"
#include "metrics/overlap.hpp"

namespace {

using Tags = std::vector<std::string_view>;

constexpr std::string_view kOutside = "O";

struct Entity {
  size_t begin;
  size_t end;
  std::string_view type;

  auto operator<=>(const Entity&) const = default;
};

struct Tag {
  std::string_view type;
  bool opens;
  bool closes;
};

// Reads IOB1, IOB2, IOE, IOBES and BILOU. A tag with no such prefix is an entity by itself.
Tag parse(std::string_view tag) {
  const auto starts_with_one_of = [&](std::string_view prefixes) {
    return prefixes.find(tag[0]) != std::string_view::npos;
  };
  if (!starts_with_one_of("BIESLU") || (tag.size() > 1 && tag[1] != '-')) return {tag, true, true};
  return {tag.substr(std::min<size_t>(2, tag.size())), starts_with_one_of("BSU"),
          starts_with_one_of("ELSU")};
}

// An inside tag that continues no entity of its type starts one.
std::vector<Entity> entities(const Tags& tags) {
  std::vector<Entity> found;
  bool open = false;
  for (size_t i = 0; i < tags.size(); ++i) {
    if (tags[i] == kOutside) {
      open = false;
      continue;
    }
    const Tag tag = parse(tags[i]);
    if (!open || tag.opens || tag.type != found.back().type) found.push_back({i, i, tag.type});
    found.back().end = i + 1;
    open = !tag.closes;
  }
  return found;
}

std::vector<Entity> tagged_words(const Tags& tags) {
  std::vector<Entity> found;
  for (size_t i = 0; i < tags.size(); ++i) {
    if (tags[i] != kOutside) found.push_back({i, i + 1, tags[i]});
  }
  return found;
}

class EntityF1 {
 public:
  static constexpr std::array kScores{"entity_f1", "entity_precision", "entity_recall", "token_f1"};

  static void declare(const th::MetricSetup& setup) {
    for (const char* name : kScores) setup.add_score(name, true);
  }

  std::array<double, kScores.size()> score(std::span<const th::Record> results) const {
    metrics::Overlap whole;
    metrics::Overlap words;
    for (size_t i = 0; i < results.size(); ++i) {
      // A hypothesis is shorter if its sentence was cut to fit. The words beyond count as missed.
      const Tags hypothesis = unicode::words(results[i].text("hypothesis"));
      const Tags reference = unicode::words(results[i].text("reference"));
      if (hypothesis.size() > reference.size()) {
        throw th::InputError(
            fmt::format("example {} has {} tags for {} words; entity_f1 scores tagging tasks only",
                        i + 1, hypothesis.size(), reference.size()));
      }
      whole += metrics::overlap(entities(hypothesis), entities(reference));
      words += metrics::overlap(tagged_words(hypothesis), tagged_words(reference));
    }
    return {whole.f1(), whole.precision(), whole.recall(), words.f1()};
  }
};

}  // namespace

TH_EXPORT(th::metric<EntityF1>({
    .name = "entity_f1",
    .summary = "F1, precision and recall of entities by conlleval's rules, and F1 of tags; 0 to 1",
}))
