#include "shared/report/annotations.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "shared/plan/verdict.hpp"
#include "shared/report/wording.hpp"

namespace fleet {
namespace {

constexpr std::size_t kMostOtherReasons = 5;

Location locate(const RunReport& run, const CellReport& cell) {
  const std::optional<Failure>& failure = cell.result.failure;
  const Location in_snapshot =
      failure && failure->location ? *failure->location : Location{run.config, std::max(cell.line, 1)};
  return {run.source.folder + in_snapshot.path, in_snapshot.line};
}

/// Empty for a cell that calls for no annotation. A cancelled one says nothing about any line.
std::string rule_of(const CellResult& result) {
  if (result.failed_cases > 0 && !result.tests.empty() && !result.failure) return {};  // Its tests have their own.
  if (is_failure(result.status)) return result.regressed ? "regressed" : "failed";
  const bool lacks_answer = result.status == CellStatus::error || result.status == CellStatus::not_tested ||
                            result.status == CellStatus::no_agent;
  return lacks_answer ? "incomplete" : "";
}

std::string explain(const RunReport& run, const Cells& cells) {
  const CellReport& first = *cells.front();
  Strings lines = explain_result(first.result, explain_age(run, first));
  lines.push_back("To reproduce: " + command_to_reproduce(run, first));
  const auto sum_up = [&](const CellReport& cell) {
    std::string text = cell.result.reason;
    for (const auto& line : explain_age(run, cell)) text += "\n  " + line;
    return text;
  };
  Strings told{sum_up(first)};
  for (const CellReport* cell : cells) {
    const std::string summary = sum_up(*cell);
    if (contains(told, summary) || told.size() > kMostOtherReasons) continue;
    told.push_back(summary);
    lines.push_back(fmt::format("Also {}: {}", title_of(*cell), summary));
  }
  return printable(join(lines, "\n"));
}

Annotation annotate_test(const RunReport& run, const TestResult& test, const Cells& cells, bool is_error) {
  const Location place = test.location.value_or(Location{run.config, std::max(cells.front()->line, 1)});
  Strings lines = explain_test(test);
  if (test.quarantine) lines.insert(lines.begin(), "It is " + describe(*test.quarantine));
  lines.insert(lines.end(),
               {"In " + title_of(cells), "To reproduce: " + command_to_run_alone(run, *cells.front(), test)});
  const std::string age = name_age(test);
  return {{run.source.folder + place.path, place.line},
          is_error,
          has_failed(test) ? "failed" : name_of(test.status),
          printable(name_of(test.status) + ": " + abridged(test.name, 200) + (age.empty() ? "" : " (" + age + ")")),
          printable(join(lines, "\n"))};
}

/// One for each test that failed, is flaky or is quarantined, whatever the number of its cells.
std::vector<Annotation> annotate_tests(const RunReport& run) {
  std::map<std::tuple<std::string, std::string, TestStatus, std::string, bool>, TestInCells> groups;
  for (const CellReport& cell : run.cells) {
    for (const TestResult& test : cell.result.tests) {
      if (test.status != TestStatus::flaky && !is_red(test)) continue;
      const TestStatus status = has_failed(test) ? TestStatus::failed : test.status;
      auto& [first, cells] = groups[{cell.op, test.name, status, name_age(test), has_failed(test) && blocks(cell)}];
      if (first == nullptr) first = &test;
      cells.push_back(&cell);
    }
  }
  std::vector<Annotation> annotations;
  annotations.reserve(groups.size());
  for (const auto& [key, group] : groups)
    annotations.push_back(annotate_test(run, *group.test, group.cells, std::get<bool>(key)));
  return annotations;
}

}  // namespace

std::vector<Annotation> annotate(const RunReport& run) {
  std::vector<Annotation> annotations = annotate_tests(run);
  for (const Cells& cells : group_by(run.cells, [&](const CellReport& cell) {
         return std::tuple(rule_of(cell.result), blocks(cell), locate(run, cell));
       })) {
    const CellReport& first = *cells.front();
    const std::string rule = rule_of(first.result);
    if (rule.empty()) continue;
    const std::string what = first.result.regressed ? rule : name_of(first.result.status);
    annotations.push_back(
        {locate(run, first), blocks(first), rule, printable(what + ": " + title_of(cells)), explain(run, cells)});
  }
  std::ranges::stable_partition(annotations, [](const Annotation& each) { return each.rule != "incomplete"; });
  std::ranges::stable_partition(annotations, &Annotation::is_error);
  return annotations;
}

Annotation annotate_config_error(const Location& location, const std::string& message) {
  return {location, true, "config", "The config cannot be used", printable(message)};
}

Location locate_stored_error(const std::string& config_path, const std::string& message) {
  const std::string start = fs::path(config_path).filename().string() + ":";
  const std::string place = message.substr(0, message.find(": "));
  const std::size_t at = place.rfind(start);
  const std::int64_t line = at == std::string::npos ? 1 : parse_integer(place.substr(at + start.size())).value_or(1);
  return {config_path, static_cast<int>(std::clamp<std::int64_t>(line, 1, 1 << 30))};
}

}  // namespace fleet
