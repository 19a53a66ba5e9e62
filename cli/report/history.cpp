#include "cli/report/history.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <cmath>

#include "shared/perf/results.hpp"

namespace fleet {
namespace {

std::string sketch(const std::vector<HistoryPoint>& points) {
  constexpr std::array kBars{"\u2581", "\u2582", "\u2583", "\u2584", "\u2585", "\u2586", "\u2587", "\u2588"};
  constexpr std::size_t kWidth = 50;
  // So that noise looks as flat as it is.
  constexpr double kLeastSpan = 0.1;
  const auto [least, most] = std::ranges::minmax(points, {}, &HistoryPoint::median);
  const double span = std::max(most.median - least.median, kLeastSpan * least.median);
  const std::size_t bars = std::min(points.size(), kWidth);
  std::string line;
  for (std::size_t bar = 0; bar < bars; ++bar) {
    Values medians;
    for (std::size_t i = bar * points.size() / bars; i < (bar + 1) * points.size() / bars; ++i)
      medians.push_back(points[i].median);
    line += kBars.at(
        static_cast<std::size_t>(std::lround((median_of(medians) - least.median) / span * (kBars.size() - 1))));
  }
  return line;
}

Styled show_change(double change, const std::string& what) {
  return {fmt::format("  {} {}", format_change(change), what), change > 0 ? Tone::bad : Tone::good};
}

std::string day_of(const HistoryPoint& point) {
  // A time that no calendar holds makes gmtime() throw.
  constexpr std::int64_t kLastSecond = 253'402'300'799;
  return fmt::format("{:%F}", fmt::gmtime(std::clamp<std::int64_t>(point.committed_at, 0, kLastSecond)));
}

std::string describe_change(const ChangePoint& change) {
  const std::string commit = short_commit(change.commit);
  const std::string previous = short_commit(change.previous_commit);
  return (change.suspects > 1
              ? fmt::format("at one of the {} commits after {}, up to {}", change.suspects, previous, commit)
              : fmt::format("at {}, after {}", commit, previous)) +
         (change.card_changed ? "; the card changed too, and may be the cause" : "");
}

std::string format_segment(const Segment& segment, const Painter& paint) {
  if (segment.points.empty()) return {};
  const HistoryPoint& first = segment.points.front();
  const HistoryPoint& last = segment.points.back();
  std::string text;
  if (!segment.differences.empty()) {
    text = paint({fmt::format("  new setup from {}: {}", short_commit(first.commit), join(segment.differences)),
                  Tone::doubtful}) +
           '\n';
  }
  text += fmt::format("  {}  {} to {} over {}, {} to {}\n", sketch(segment.points), format_time(first.median),
                      format_time(last.median), count_of(segment.points.size(), "commit"), day_of(first), day_of(last));
  for (const ChangePoint& change : segment.changes)
    text += paint(show_change(change.change, describe_change(change))) + '\n';
  if (segment.creep) text += paint(show_change(*segment.creep, "of creep that no single commit shows")) + '\n';
  return text;
}

}  // namespace

std::string format_history(const std::vector<Series>& all, const Painter& paint) {
  Strings blocks;
  for (const Series& series : all) {
    std::string& block = blocks.emplace_back(
        paint({fmt::format("{} {} {}", series.op, name_of(series.dtype), series.benchmark), Tone::strong}));
    block += paint(fmt::format(" on {}, branch {}: {} at its last commit\n", series.product, series.branch,
                               format_time(series.latest)));
    if (series.has_earlier) block += paint({"  earlier runs are left out; see --limit and --skip", Tone::faint}) + '\n';
    for (const Segment& segment : series.segments) block += format_segment(segment, paint);
  }
  return join(blocks, "\n");
}

}  // namespace fleet
