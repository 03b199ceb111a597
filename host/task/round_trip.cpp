#include "host/task/round_trip.hpp"

#include "host/support/error.hpp"
#include "host/support/text.hpp"

namespace trainhost {
namespace {

constexpr uint64_t kSampledRecords = 1000;
// Prose has the odd indented line or rare character, which a tokenizer may well tidy away.
constexpr double kMaxDamagedFraction = 0.1;
constexpr double kMaxUnknownFraction = 0.25;

struct TextLayout {
  int64_t lines = 0;
  int64_t indented_lines = 0;

  explicit TextLayout(std::string_view text) {
    for (const std::string& line : split(text, '\n')) {
      if (is_blank(line)) continue;
      ++lines;
      indented_lines += line.starts_with("  ") || line.starts_with('\t') ? 1 : 0;
    }
  }
};

class RoundTrips {
 public:
  explicit RoundTrips(const Vocabulary& vocabulary)
      : vocabulary_(vocabulary), unknown_token_(vocabulary.find(TH_TOKEN_UNKNOWN)) {}

  void add(std::string_view text, uint32_t flags) {
    if (is_blank(text)) return;
    const th::Tokens ids = vocabulary_.encode(text, flags);
    const std::string decoded = vocabulary_.decode(ids, flags);
    const TextLayout before(text);
    const TextLayout after(decoded);
    ++texts_;
    tokens_ += std::ssize(ids);
    unknown_tokens_ += std::ranges::count(ids, unknown_token_);
    // A line that is lost whole, as one of unknown characters may be, is no lost line break.
    const bool joins_lines = after.lines == 1 && before.lines > 1;
    if (!joins_lines && after.indented_lines >= before.indented_lines) return;
    if (damaged_texts_++ > 0) return;
    first_damage_ =
        fmt::format("{}, as where {} comes back as {}", joins_lines ? "line breaks" : "indentation",
                    quoted_start(text), quoted_start(decoded));
  }

  // What the tokenizer does wrong, or "".
  std::string complaint() const {
    const auto exceeds = [](int64_t part, int64_t whole, double fraction) {
      return static_cast<double>(part) > fraction * static_cast<double>(whole);
    };
    if (exceeds(damaged_texts_, texts_, kMaxDamagedFraction)) {
      return fmt::format(
          "it loses {}. Choose a tokenizer that keeps white space, such as a trained "
          "sentencepiece, or spell the layout out in the data, as CodeGen does with NEW_LINE and "
          "INDENT.",
          first_damage_);
    }
    if (!exceeds(unknown_tokens_, tokens_, kMaxUnknownFraction)) return "";
    return fmt::format(
        "{} of the first {} tokens are unknown to it. Choose a tokenizer that was made for such "
        "text, or train one.",
        with_commas(unknown_tokens_), with_commas(tokens_));
  }

 private:
  static std::string quoted_start(std::string_view text) {
    constexpr size_t kShownBytes = 60;
    return json_text(std::string(text.substr(0, kShownBytes)) +
                     (text.size() > kShownBytes ? "..." : ""));
  }

  const Vocabulary& vocabulary_;
  int32_t unknown_token_;
  int64_t texts_ = 0;
  int64_t damaged_texts_ = 0;
  int64_t tokens_ = 0;
  int64_t unknown_tokens_ = 0;
  std::string first_damage_;
};

// Of a pair, the target; of other records, all text but a prompt.
bool is_generated(const th_column& column, const Roles& roles) {
  if (column.dtype != TH_TEXT) return false;
  const std::string role = name_in_role(column.name, roles);
  return roles.empty() ? role != "prompt" : role == TH_COLUMN_TARGET || role == TH_COLUMN_TEXT;
}

}  // namespace

void check_round_trip(const Task& task, const Datasets& data, const Vocabulary& vocabulary) {
  if (task.plugin().table().prompt == nullptr || !task.ever_trains()) return;
  for (const Direction& direction : task.directions()) {
    for (const auto& [dataset, part, roles] : task.select(data, direction, "train")) {
      if (dataset->is_tokenized()) continue;
      RoundTrips trips(vocabulary);
      const auto add = [&](const th_record& record, uint32_t /*flags*/) {
        for (const th_column& column : std::span(record.columns, record.column_count)) {
          if (!is_generated(column, roles)) continue;
          trips.add(th::text_of(column), roles.size() > 1 ? TH_TEXT_TARGET : 0);
        }
      };
      dataset->read(part, add, kSampledRecords);
      if (const std::string complaint = trips.complaint(); !complaint.empty()) {
        task.section().refuse(
            "", fmt::format("must generate the text of {}, which the {} cannot give back: {}",
                            dataset->title(part), vocabulary.plugin().title(), complaint));
      }
    }
  }
}

}  // namespace trainhost
