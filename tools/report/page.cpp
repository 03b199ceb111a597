#include "tools/report/page.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <set>

#include "tools/report/chart.hpp"
#include "tools/report/html.hpp"
#include "tools/report/style.hpp"

namespace trainhost::report {
namespace {

using Runs = std::span<const History>;
// A label, and a text for each run.
using Rows = std::vector<std::pair<std::string, std::vector<std::string>>>;

std::string section(std::string_view title, const std::string& body, bool is_open = true) {
  if (body.empty()) return "";
  return fmt::format("<details{}><summary>{}</summary>\n{}</details>\n", is_open ? " open" : "",
                     title, body);
}

std::string label(Runs runs, size_t run) {
  return fmt::format(R"(<span style="color:{}">{}</span>)", colour_of(run),
                     escaped(runs[run].name));
}

std::string table(Runs runs, const Rows& rows) {
  if (rows.empty()) return "";
  std::string html = "<table><tr><th></th>";
  for (size_t run = 0; run < runs.size(); ++run) html += "<th>" + label(runs, run) + "</th>";
  for (const auto& [name, cells] : rows) {
    html += "</tr>\n<tr><td>" + escaped(name) + "</td>";
    for (const std::string& cell : cells) html += "<td>" + escaped(cell) + "</td>";
  }
  return html + "</tr></table>\n";
}

// A row for each label that any run has, in the order in which they are first met.
Rows side_by_side(Runs runs, const std::function<Json(const History&)>& texts_of) {
  Rows rows;
  for (size_t run = 0; run < runs.size(); ++run) {
    const Json texts = texts_of(runs[run]);
    for (const auto& [name, text] : texts.items()) {
      auto row = std::ranges::find(rows, name, &Rows::value_type::first);
      if (row == rows.end()) row = rows.emplace(row, name, std::vector<std::string>(runs.size()));
      row->second[run] = text.is_string() ? text.get<std::string>() : json_text(text);
    }
  }
  return rows;
}

Json outcome(const History& run) {
  Json texts = Json::object();
  for (const char* key : {"status", "reason", "step"}) {
    if (run.status.contains(key)) texts[key] = run.status[key];
  }
  if (const Json& goodput = member(run.status, "goodput"); goodput.is_number()) {
    texts["goodput"] = fmt::format("{:.0f}%", 100 * goodput.get<double>());
  }
  return texts;
}

Json time_by_cause(const History& run) {
  Json texts = Json::object();
  for (const auto& [cause, seconds] : member(run.status, "seconds").items()) {
    if (seconds.is_number() && seconds > 0) texts[cause] = as_duration(seconds);
  }
  return texts;
}

Json event_totals(const History& run) {
  std::map<std::string, std::pair<int64_t, double>> totals;
  for (const Json& event : run.events) {
    auto& [count, seconds] = totals[event["event"]];
    ++count;
    seconds += event["seconds"].get<double>();
  }
  Json texts = Json::object();
  for (const auto& [name, total] : totals) {
    texts[name] = fmt::format("{}, in {}", with_commas(total.first), as_duration(total.second));
  }
  return texts;
}

std::string settings(Runs runs) {
  Rows differing = side_by_side(runs, [](const History& run) { return Json(run.settings); });
  std::ranges::sort(differing);
  const Rows all = differing;
  std::erase_if(differing, [](const auto& row) {
    const bool is_only_a_name = row.first == "run.name" || row.first == "run.dir";
    return is_only_a_name ||
           std::ranges::equal(row.second, std::vector(row.second.size(), row.second[0]));
  });
  return section("Settings that differ", table(runs, differing)) +
         section("All settings", table(runs, all), false);
}

constexpr std::array kChartGroups{"Loss", "Scores", "Speed", "Training", "Other"};

std::string_view group_of(std::string_view metric) {
  if (metric.ends_with("/loss")) return "Loss";
  if (metric.starts_with("speed/")) return "Speed";
  if (metric.ends_with("/tokens") || metric.ends_with("/examples")) return "Other";
  if (metric.starts_with("valid/") || metric.starts_with("test/")) return "Scores";
  return metric.starts_with("train/") ? "Training" : "Other";
}

// With a single task of weight 1, train/TASK/loss is the same curve as train/loss.
bool repeats_total_loss(const std::string& metric, const History& run) {
  const auto total = run.curves.find("train/loss");
  if (total == run.curves.end() || metric == total->first) return false;
  if (!metric.starts_with("train/") || !metric.ends_with("/loss")) return false;
  const auto is_same = [](Point a, Point b) { return a.step == b.step && a.value == b.value; };
  return std::ranges::equal(run.curves.at(metric), total->second, is_same);
}

std::string charts(Runs runs) {
  std::set<std::string> metrics;
  for (const History& run : runs) {
    for (const auto& [metric, points] : run.curves) {
      if (!repeats_total_loss(metric, run)) metrics.insert(metric);
    }
  }
  std::string html;
  for (const std::string_view group : kChartGroups) {
    std::string figures;
    for (const std::string& metric : metrics) {
      if (group_of(metric) == group) figures += chart(metric, runs);
    }
    if (figures.empty()) continue;
    html += section(group, R"(<div class="charts">)" + figures + "</div>", group != "Other");
  }
  return html;
}

std::string samples(Runs runs) {
  std::string html;
  for (size_t run = 0; run < runs.size(); ++run) {
    for (const auto& [name, latest] : runs[run].samples) {
      html +=
          fmt::format("<h3>{} {}, step {}</h3>\n", label(runs, run), escaped(name), latest.step);
      for (const std::string& text : latest.texts) html += "<pre>\n" + escaped(text) + "</pre>\n";
    }
  }
  return html;
}

}  // namespace

std::string page(Runs runs) {
  const std::string body =
      table(runs, side_by_side(runs, outcome)) + charts(runs) + section("Samples", samples(runs)) +
      section("Time by cause", table(runs, side_by_side(runs, time_by_cause))) +
      section("Events", table(runs, side_by_side(runs, event_totals))) + settings(runs);
  return fmt::format(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{} - trainhost report</title>
<style>{}</style>
<h1>trainhost report</h1>
{}</html>
)",
                     escaped(runs[0].name), kStyle, body);
}

}  // namespace trainhost::report
