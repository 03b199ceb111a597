#include "tools/report/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tools/report/html.hpp"

namespace trainhost::report {
namespace {

// The plotting area, within a picture of 360 by 210.
constexpr double kLeft = 46;
constexpr double kRight = 346;
constexpr double kTop = 10;
constexpr double kBottom = 186;
constexpr size_t kMaxPoints = 300;
constexpr size_t kMaxMarkedPoints = 30;

// Formats a number briefly, as in "0.25", "12k" or "3e-05".
std::string short_number(double number) {
  for (const auto& [unit, suffix] : {std::pair(1e12, "T"), {1e9, "G"}, {1e6, "M"}, {1e3, "k"}}) {
    if (std::abs(number) >= unit && std::abs(number) < 1e3 * unit) {
      return fmt::format("{:.4g}{}", number / unit, suffix);
    }
  }
  return fmt::format("{:.4g}", number);
}

// Averages neighbouring points down to kMaxPoints, so that a long run does not make a large page.
std::vector<Point> downsampled(const std::vector<Point>& points) {
  const size_t stride = (points.size() + kMaxPoints - 1) / kMaxPoints;
  std::vector<Point> means;
  for (size_t first = 0; first < points.size(); first += stride) {
    const auto group = std::span(points).subspan(first, std::min(stride, points.size() - first));
    Point& mean = means.emplace_back();
    for (const Point& point : group) {
      mean.step += point.step / static_cast<double>(group.size());
      mean.value += point.value / static_cast<double>(group.size());
    }
  }
  return means;
}

// Maps a range of numbers linearly to the coordinates between `from` and `to`.
class Axis {
 public:
  Axis(const std::vector<double>& numbers, double from, double to, double min_spacing)
      : low_(std::ranges::min(numbers)), high_(std::ranges::max(numbers)), from_(from), to_(to) {
    if (high_ - low_ <= 1e-4 * std::abs(high_)) {
      const double margin = std::max(high_ == 0 ? 1 : std::abs(high_) / 10, min_spacing);
      low_ -= margin;
      high_ += margin;
    }
    // Ticks are 1, 2 or 5 times a power of ten apart.
    const double rough = std::max((high_ - low_) / 5, min_spacing);
    const double power = std::pow(10, std::floor(std::log10(rough)));
    for (const double factor : {10, 5, 2, 1}) {
      if (factor * power >= rough) spacing_ = factor * power;
    }
  }

  double place(double number) const {
    return from_ + (to_ - from_) * (number - low_) / (high_ - low_);
  }

  std::vector<double> ticks() const {
    std::vector<double> ticks;
    const double first = std::ceil(low_ / spacing_);
    for (int i = 0; i <= 5 && (first + i) * spacing_ <= high_; ++i) {
      ticks.push_back((first + i) * spacing_);
    }
    return ticks;
  }

 private:
  double low_;
  double high_;
  double from_;
  double to_;
  double spacing_ = 1;
};

std::string grid(const Axis& x, const Axis& y) {
  std::string svg;
  for (const double value : y.ticks()) {
    svg += fmt::format(R"(<path class="grid" d="M{0} {1:.1f}H{2}"/>)"
                       R"(<text class="y" x="{3}" y="{1:.1f}">{4}</text>)",
                       kLeft, y.place(value), kRight, kLeft - 6, short_number(value));
  }
  for (const double step : x.ticks()) {
    svg += fmt::format(R"(<text class="x" x="{:.1f}" y="{}">{}</text>)", x.place(step),
                       kBottom + 17, short_number(step));
  }
  return svg;
}

std::string curve(const std::vector<Point>& points, const Axis& x, const Axis& y) {
  std::string line;
  std::string marks;
  for (const auto& [step, value] : points) {
    line += fmt::format("{:.1f},{:.1f} ", x.place(step), y.place(value));
    if (points.size() > kMaxMarkedPoints) continue;
    marks += fmt::format(
        R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.5"><title>step {}: {:.6g}</title></circle>)",
        x.place(step), y.place(value), step, value);
  }
  return fmt::format(R"(<polyline points="{}"/>{})", line, marks);
}

}  // namespace

std::string chart(const std::string& metric, std::span<const History> runs) {
  std::map<size_t, std::vector<Point>> curves;
  std::vector<double> steps;
  std::vector<double> values;
  for (size_t run = 0; run < runs.size(); ++run) {
    if (!runs[run].curves.contains(metric)) continue;
    curves[run] = downsampled(runs[run].curves.at(metric));
    for (const auto& [step, value] : curves[run]) {
      steps.push_back(step);
      values.push_back(value);
    }
  }
  const Axis x(steps, kLeft, kRight, 1);
  const Axis y(values, kBottom, kTop, 0);
  std::string lasts;
  std::string svg = grid(x, y);
  for (const auto& [run, points] : curves) {
    const std::string name = escaped(runs[run].name);
    lasts += fmt::format(R"(<b style="color:{}" title="{}">{}</b>)", colour_of(run), name,
                         short_number(runs[run].curves.at(metric).back().value));
    svg += fmt::format(R"(<g style="color:{}"><title>{}</title>{}</g>)", colour_of(run), name,
                       curve(points, x, y));
  }
  return fmt::format(R"(<figure><figcaption><span>{0}</span>{1}</figcaption>)"
                     R"(<svg viewBox="0 0 360 210" role="img" aria-label="{0}">{2}</svg></figure>)"
                     "\n",
                     escaped(metric), lasts, svg);
}

}  // namespace trainhost::report
