#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <span>

#include "shared/base/csv.hpp"
#include "shared/base/json.hpp"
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

std::optional<Measure> time_named(const std::string& word) {
  const std::map<std::string, std::string> spelled{{"nanoseconds", "ns"},  {"microseconds", "us"},
                                                   {"milliseconds", "ms"}, {"seconds", "s"},
                                                   {"second", "s"},        {"sec", "s"}};
  const auto microseconds = find_microseconds_in(spelled.contains(word) ? spelled.at(word) : word);
  return microseconds ? std::optional(Measure{*microseconds}) : std::nullopt;
}

/// "ms" and "ms/token" are times, and "tokens/ms" is a rate.
std::optional<Measure> measure_named(const std::string& word) {
  const Strings parts = split(word, '/');
  if (parts.empty()) return std::nullopt;
  if (const auto time = time_named(parts.front())) return time;
  const bool is_rate = time_named(parts.back()) || word.ends_with("flops") ||
                       contains({"gbps", "tbps", "tops", "throughput", "bandwidth"}, word);
  return is_rate ? std::optional(Measure{}) : std::nullopt;
}

/// Of a label such as "Time (us)" or "GB/s". Nothing for one that names none, or two that disagree.
std::optional<Measure> measure_in(std::string_view label) {
  std::string spaced = lower(label);
  const auto is_mark = [](char each) { return std::string_view("()[],:_").find(each) != std::string::npos; };
  std::ranges::replace_if(spaced, is_mark, ' ');
  for (std::size_t at = 0; (at = spaced.find(" per ", at)) != std::string::npos;) spaced.replace(at, 5, "/");
  std::optional<Measure> found;
  for (const std::string& word : split(spaced, ' ')) {
    const auto named = measure_named(word);
    if (named && found && named->microseconds != found->microseconds) return std::nullopt;
    if (named) found = named;
  }
  return found;
}

/// perf_report ends a line's heading with the label of the y axis, in parentheses.
bool is_labelled(const std::string& heading) {
  return heading.ends_with(')') && heading.find('(') != std::string::npos;
}

/// pandas writes a size as 4096.000000 in some versions, and a spreadsheet saves that as 4096.
std::string plain_size(const std::string& field) {
  const auto number = parse_number(field);
  return number ? fmt::format("{}", *number) : field;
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

/// The columns before the lines.
std::size_t count_sizes(const Strings& headings, const TableLayout& layout) {
  if (headings.size() < 2)
    throw InputError("it is neither JSON nor a table with commas between its columns, as Triton and Liger write them");
  if (layout.sizes >= headings.size()) throw InputError("--sizes leaves none of its columns to hold times");
  if (layout.sizes || headings.size() == 2) return layout.sizes.value_or(1);
  const auto first_line = std::find_if(headings.begin() + 1, headings.end(), is_labelled);
  if (first_line == headings.end() || !std::all_of(first_line, headings.end(), is_labelled)) {
    throw InputError(
        "its headings do not tell sizes from times; end the name of each line with its unit, such as '(ms)', or give "
        "compare --sizes and --unit");
  }
  return static_cast<std::size_t>(first_line - headings.begin());
}

Measure measure_of(const std::string& heading, const TableLayout& layout) {
  const std::string label = is_labelled(heading) ? heading.substr(heading.find('(')) : "";
  if (const auto measure = measure_in(layout.unit.empty() ? label : layout.unit)) return *measure;
  if (!layout.unit.empty())
    throw InputError(fmt::format("the unit '{}' is neither a time nor a rate", abridged(layout.unit, 40)));
  throw InputError(fmt::format(
      "the column '{}' names no time or rate, or two; if it holds one, end its name with that, such as '(ms)' or "
      "'(GB/s)', or give compare --unit",
      abridged(heading, 100)));
}

std::vector<FiledBenchmark> read_perf_report(const Strings& headings, TableBody rows, const std::string& plot,
                                             const TableLayout& layout) {
  const std::size_t first_line = count_sizes(headings, layout);
  std::vector<Measure> measures;
  for (const std::string& heading : std::span(headings).subspan(first_line))
    measures.push_back(measure_of(heading, layout));
  const double step = finest_step(rows, first_line);
  std::vector<FiledBenchmark> benchmarks;
  std::set<std::string> names;
  for (const Strings& row : rows) {
    std::string sizes;
    for (std::size_t column = 0; column < first_line; ++column)
      sizes += fmt::format(" {}={}", headings[column], plain_size(row[column]));
    for (std::size_t column = first_line; column < row.size(); ++column) {
      FiledBenchmark& benchmark = benchmarks.emplace_back(
          measures[column - first_line].file(fmt::format("{} {}{}", plot, headings[column], sizes), row[column]));
      benchmark.plot = plot;
      if (!names.insert(benchmark.name).second)
        throw InputError(fmt::format("the name '{}' is used twice", abridged(benchmark.name, 200)));
      if (const double value = parse_number(row[column]).value_or(0); value > 0 && step > kCoarsest * value)
        benchmark.fault = "it is saved with too few digits; raise perf_report's save_precision";
    }
  }
  return benchmarks;
}

/// Liger writes a config's keys in the order of its source.
std::string with_sorted_keys(const std::string& config) {
  return config.empty() ? config : dump_json(parse_json(config));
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
                  with_sorted_keys(field("extra_benchmark_config_str")),
                  "on " + field("gpu_name")};
    std::erase(parts, "");
    FiledBenchmark benchmark = measure->file(join(parts, " "), field("y_value_50"));
    benchmark.stamp = field("timestamp");
    const auto [place, is_new] = places.emplace(benchmark.name, benchmarks.size());
    FiledBenchmark& kept = is_new ? benchmarks.emplace_back() : benchmarks[place->second];
    if (benchmark.stamp >= kept.stamp) kept = std::move(benchmark);
  }
  return benchmarks;
}

}  // namespace

std::vector<FiledBenchmark> read_timing_table(std::string_view text, const std::string& plot,
                                              const TableLayout& layout) {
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
                                               : read_perf_report(headings, rows, plot, layout);
}

}  // namespace fleet
