#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <span>

#include "shared/base/csv.hpp"
#include "shared/timing_files/formats.hpp"

namespace fleet {
namespace {

using TableBody = std::span<const Strings>;

/// Both tools give the median of as many calls as fill their time, and do not say how many that was.
constexpr double kUncounted = std::numeric_limits<double>::infinity();
/// A value that is rounded by more than this could show a change that is none, or hide one.
constexpr double kCoarsest = 0.01;

struct Measure {
  /// Zero for a rate.
  double microseconds = 0;

  FiledBenchmark file(std::string name, const std::string& field) const {
    const double value = parse_number(field).value_or(NAN);
    const bool is_rate = microseconds == 0;
    return {.name = std::move(name),
            .processes = {{is_rate ? 1e6 / value : value * microseconds}},
            .calls = kUncounted,
            .is_rate = is_rate};
  }
};

/// Of a label such as "ms", "Time (us)" or "GB/s".
std::optional<Measure> measure_in(std::string_view label) {
  std::string spaced = lower(label);
  std::ranges::replace_if(
      spaced, [](char each) { return std::string_view("()[],:_").find(each) != std::string::npos; }, ' ');
  const std::map<std::string, std::string> spelled{
      {"nanoseconds", "ns"}, {"microseconds", "us"}, {"milliseconds", "ms"}, {"seconds", "s"}, {"sec", "s"}};
  const Strings words = split(spaced, ' ');
  const auto is_rate = [](const std::string& word) {
    return word.ends_with("/s") || word.ends_with("/sec") || word.ends_with("flops") ||
           contains({"gbps", "tbps", "tops", "throughput", "bandwidth"}, word);
  };
  if (std::ranges::any_of(words, is_rate)) return Measure{};
  if (contains(words, "per") || spaced.find('/') != std::string::npos) return std::nullopt;
  for (const std::string& word : words) {
    if (spelled.contains(word)) return Measure{microseconds_in(spelled.at(word))};
    if (contains({"ns", "us", "\u00B5s", "\u03BCs", "ms", "s"}, word)) return Measure{microseconds_in(word)};
  }
  return std::nullopt;
}

/// perf_report ends a line's heading with the label of the y axis, in parentheses that may hold others.
std::optional<Measure> measure_of_heading(std::string_view heading) {
  if (!heading.ends_with(')')) return std::nullopt;
  int depth = 0;
  for (std::size_t at = heading.size(); at-- > 0;) {
    depth += static_cast<int>(heading[at] == ')') - static_cast<int>(heading[at] == '(');
    if (depth == 0) return measure_in(heading.substr(at));
  }
  return std::nullopt;
}

/// pandas writes a size as 4096.000000 in some versions, and a spreadsheet saves that as 4096.
std::string plain_size(const std::string& field) {
  const auto number = parse_number(field);
  return number ? fmt::format("{}", *number) : field;
}

bool holds_sizes(TableBody rows, std::size_t column) {
  return std::ranges::all_of(rows, [&](const Strings& row) {
    const auto number = parse_number(row[column]);
    return number ? std::trunc(*number) == *number : !row[column].empty();
  });
}

/// The least step between two of the table's values. A spreadsheet drops zeros at the end, so the longest one tells.
double finest_step(TableBody rows, std::size_t first_column) {
  std::size_t decimals = 0;
  for (const Strings& row : rows) {
    for (const std::string& field : std::span(row).subspan(first_column)) {
      if (const auto point = field.find('.'); point != std::string::npos)
        decimals = std::max(decimals, field.size() - point - 1);
    }
  }
  return std::pow(10.0, -static_cast<double>(decimals));
}

/// One for each column, or none for those that hold the sizes.
std::vector<std::optional<Measure>> measures_of(const Strings& headings, TableBody rows, const std::string& unit) {
  std::vector<std::optional<Measure>> measures(1);
  std::ranges::transform(std::span(headings).subspan(1), std::back_inserter(measures), measure_of_heading);
  if (measures.back()) return measures;
  if (headings.size() < 2)
    throw InputError("it is neither JSON nor a table with commas between its columns, as Triton and Liger write them");
  if (unit.empty()) {
    throw InputError(
        fmt::format("the column '{}' names no time or rate; end its name with one, such as '(ms)' or '(GB/s)', or give "
                    "compare --unit",
                    abridged(headings.back(), 100)));
  }
  const auto given = measure_in(unit);
  if (!given) throw InputError(fmt::format("the unit '{}' is neither a time nor a rate", abridged(unit, 40)));
  std::size_t column = 1;
  while (column + 1 < headings.size() && !measures[column] && holds_sizes(rows, column)) ++column;
  for (; column < headings.size(); ++column) measures[column] = measures[column].value_or(*given);
  return measures;
}

std::vector<FiledBenchmark> read_perf_report(const Strings& headings, TableBody rows, const std::string& plot,
                                             const std::string& unit) {
  const auto measures = measures_of(headings, rows, unit);
  const auto first_line = std::ranges::find_if(measures, [](const auto& each) { return each.has_value(); });
  const double step = finest_step(rows, static_cast<std::size_t>(first_line - measures.begin()));
  std::vector<FiledBenchmark> benchmarks;
  std::set<std::string> names;
  for (const Strings& row : rows) {
    std::string sizes;
    for (std::size_t column = 0; column < row.size(); ++column) {
      if (!measures[column]) sizes += fmt::format(" {}={}", headings[column], plain_size(row[column]));
    }
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::optional<Measure>& measure = measures[column];
      if (!measure) continue;
      FiledBenchmark& benchmark =
          benchmarks.emplace_back(measure->file(fmt::format("{} {}{}", plot, headings[column], sizes), row[column]));
      benchmark.plot = plot;
      if (!names.insert(benchmark.name).second)
        throw InputError(fmt::format("the name '{}' is used twice", abridged(benchmark.name, 200)));
      if (const double value = parse_number(row[column]).value_or(0); value > 0 && step > kCoarsest * value)
        benchmark.fault = "it is saved with too few digits; raise perf_report's save_precision";
    }
  }
  return benchmarks;
}

std::vector<FiledBenchmark> read_liger_table(const Strings& headings, TableBody rows) {
  std::vector<FiledBenchmark> benchmarks;
  std::map<std::string, std::size_t> places;
  for (const Strings& row : rows) {
    const auto field = [&](const char* heading) {
      const auto found = std::ranges::find(headings, heading);
      if (found == headings.end()) throw InputError(fmt::format("it lacks Liger's column '{}'", heading));
      return row[static_cast<std::size_t>(found - headings.begin())];
    };
    if (lower(field("metric_name")).starts_with("memory")) continue;
    const auto measure = measure_in(field("metric_unit"));
    if (!measure)
      throw InputError(fmt::format("the unit '{}' is neither a time nor a rate", abridged(field("metric_unit"), 40)));
    Strings parts{field("kernel_name"),
                  field("kernel_provider"),
                  field("kernel_operation_mode"),
                  field("x_name") + "=" + plain_size(field("x_value")),
                  field("extra_benchmark_config_str"),
                  "on " + field("gpu_name")};
    std::erase(parts, "");
    FiledBenchmark benchmark = measure->file(join(parts, " "), field("y_value_50"));
    benchmark.stamp = field("timestamp");
    // As in Liger itself, a later row replaces an earlier one.
    const auto [place, is_new] = places.emplace(benchmark.name, benchmarks.size());
    (is_new ? benchmarks.emplace_back() : benchmarks[place->second]) = std::move(benchmark);
  }
  return benchmarks;
}

}  // namespace

std::vector<FiledBenchmark> read_timing_table(std::string_view text, const std::string& plot, const std::string& unit) {
  const std::vector<Strings> table = parse_csv(text);
  if (table.empty()) throw InputError("it is empty");
  const Strings& headings = table.front();
  const TableBody rows = std::span(table).subspan(1);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (rows[row].size() != headings.size()) {
      throw InputError(fmt::format("row {} has {}, and the heading has {}", row + 2,
                                   count_of(rows[row].size(), "column"), headings.size()));
    }
  }
  return contains(headings, "kernel_provider") ? read_liger_table(headings, rows)
                                               : read_perf_report(headings, rows, plot, unit);
}

}  // namespace fleet
