#include "cli/commands/breakage.hpp"

#include <algorithm>

#include "shared/judge/likeness.hpp"
#include "shared/report/wording.hpp"

namespace fleet {
namespace {

bool is_broken(const CellResult& result) {
  return is_failure(result.status) && !result.regressed;
}

std::string on_one_line(const std::string& text) {
  return abridged(join(split(text, '\n'), "; "), 200);
}

/// How wrong a result is may change with later commits, so only its kind and place count.
bool is_of_one_kind(const Finding& one, const Finding& other) {
  const auto is_of_values = [](const Finding& each) {
    return each.kind == FindingKind::values || each.kind == FindingKind::mean_error;
  };
  return one.output == other.output &&
         ((is_of_values(one) && is_of_values(other)) || (one.kind == other.kind && one.cause == other.cause));
}

Sighting look_at_cell(const CellResult& wanted, const CellResult& result) {
  if (is_pass(result.status) || result.regressed) return {Bisection::Answer::good};
  const std::string reason = on_one_line(result.reason);
  if (!is_broken(result)) return {.detail = name_of(result.status) + ": " + reason};
  const bool is_alike =
      (wanted.findings.empty() && result.findings.empty()) ||
      std::ranges::find_first_of(result.findings, wanted.findings, is_of_one_kind) != result.findings.end();
  return is_alike ? Sighting{Bisection::Answer::bad, reason} : Sighting{.detail = "it fails in another way: " + reason};
}

Sighting look_at_test(const TestResult& wanted, const CellResult& result) {
  const auto test = std::ranges::find(result.tests, wanted.name, &TestResult::name);
  if (test == result.tests.end())
    return {.detail = result.reason.empty() ? "there is no such test" : on_one_line(result.reason)};
  if (test->status == TestStatus::passed || test->status == TestStatus::xfailed) return {Bisection::Answer::good};
  const std::string message = on_one_line(headline_of(*test));
  if (!is_red(*test)) return {.detail = name_of(test->status) + ": " + message};
  const auto manner = [](const TestResult& each) { return std::pair(each.phase, gist_of("", headline_of(each)).text); };
  return manner(*test) == manner(wanted) ? Sighting{Bisection::Answer::bad, message}
                                         : Sighting{.detail = "it fails in another way: " + message};
}

}  // namespace

std::string Breakage::title() const {
  return test ? test->name + " in " + title_of(cell) : title_of(cell);
}

Selection Breakage::selection() const {
  return {.ops = {cell.op}, .dtypes = {name_of(cell.dtype)}, .archs = {cell.arch}, .benchmarks = {.skip = true}};
}

std::vector<Breakage> breakages_in(const RunReport& run, const Strings& tests) {
  std::vector<Breakage> found;
  for (const CellReport& cell : run.cells) {
    CellReport bare{.id = cell.id, .op = cell.op, .dtype = cell.dtype, .arch = cell.arch, .optional = cell.optional};
    for (const TestResult& test : cell.result.tests) {
      if (is_red(test) && (tests.empty() || contains(tests, test.name))) found.push_back({bare, test});
    }
    bare.result.findings = cell.result.findings;
    if (tests.empty() && is_broken(cell.result)) found.push_back({bare});
  }
  std::ranges::stable_partition(
      found, [](const Breakage& each) { return !each.cell.optional && (!each.test || has_failed(*each.test)); });
  return found;
}

Sighting look_for(const Breakage& breakage, const RunReport& run) {
  const auto place = [](const CellReport& cell) { return std::tie(cell.op, cell.dtype, cell.arch); };
  const auto cell = std::ranges::find(run.cells, place(breakage.cell), place);
  if (cell == run.cells.end()) return {.detail = run.cells.empty() ? on_one_line(run.reason) : "there is no such cell"};
  return breakage.test ? look_at_test(*breakage.test, cell->result) : look_at_cell(breakage.cell.result, cell->result);
}

}  // namespace fleet
