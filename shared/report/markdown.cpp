#include "shared/report/markdown.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <functional>

#include "shared/perf/kernel_times.hpp"
#include "shared/perf/results.hpp"
#include "shared/plan/verdict.hpp"
#include "shared/report/grades.hpp"
#include "shared/report/markdown_matrix.hpp"
#include "shared/report/markdown_text.hpp"
#include "shared/report/savings.hpp"
#include "shared/report/wording.hpp"

namespace fleet {
namespace {

/// What one section may take. One that would take the text past kMarkdownBytes is left out.
struct Allowance {
  std::size_t items = 0;
  std::size_t bytes = 0;
};

constexpr Allowance kFailures{10, 20'000};
constexpr Allowance kChanges{25, 6000};
constexpr Allowance kList{10, 3000};
/// A suite with many failed tests leaves room for other cells.
constexpr std::size_t kTestsOfFailure = 5;
constexpr std::size_t kLongestFailure = 10'000;

/// `count` is for items that are only the first of so many.
std::string format_section(const std::string& opening, const Strings& items, Allowance allowance,
                           std::size_t count = 0) {
  if (items.empty()) return {};
  count = std::max(count, items.size());
  std::string text;
  std::size_t shown = 0;
  for (; shown < std::min(items.size(), allowance.items) && text.size() + items[shown].size() <= allowance.bytes;
       ++shown)
    text += items[shown];
  return opening + text + (shown < count ? fmt::format("\nAnd {} more.\n", count - shown) : "") + '\n';
}

/// Cells of one op fold, as do those that blame one line, if they are of one age.
std::vector<Cells> find_faults(const RunReport& run, const std::function<bool(const CellReport&)>& wanted) {
  std::vector<Cells> faults = group_by(run.cells, [&](const CellReport& cell) {
    const CellResult& result = cell.result;
    const std::optional<Location> location = result.failure ? result.failure->location : std::nullopt;
    const bool is_of_op = is_failure(result.status) && result.failure && !result.failure->case_id.empty();
    return std::tuple(wanted(cell), result.status, location, is_of_op ? cell.op : result.reason,
                      explain_age(run, cell));
  });
  std::erase_if(faults, [&](const Cells& cells) { return !wanted(*cells.front()); });
  return faults;
}

std::string format_failed_test(const RunReport& run, const CellReport& cell, const TestResult& test) {
  const std::optional<Location>& location = test.location;
  const std::string place =
      location ? " at " + code_span(fmt::format("{}{}:{}", run.source.folder, location->path, location->line)) : "";
  return fmt::format(
      "{}{}{}\n{}{}", code_span(test.name, 200), place, test.is_new ? " (**" + name_age(test) + "**)" : "",
      code_block(join(explain_test(test), "\n"), 1500), code_block(command_to_run_alone(run, cell, test)));
}

std::string format_new_failures(const RunReport& run) {
  Strings items;
  for (const Cells& cells : find_faults(run, [](const CellReport& cell) {
         return is_failure(cell.result.status) && blocks(cell) && !cell.result.fails_at_base && !cell.result.regressed;
       })) {
    const CellReport& first = *cells.front();
    const std::optional<Location> location = first.result.failure ? first.result.failure->location : std::nullopt;
    const std::string place =
        location ? " at " + code_span(fmt::format("{}{}:{}", run.source.folder, location->path, location->line)) : "";
    CellResult without_tests = first.result;
    without_tests.tests.clear();
    items.push_back(fmt::format("{}{}\n{}{}", code_span(title_of(cells), 200), place,
                                code_block(join(explain_result(without_tests, explain_age(run, first)), "\n"), 1500),
                                code_block(command_to_reproduce(run, first))));
    const std::vector<const TestResult*> failed = failed_tests_of(first.result);
    for (std::size_t i = 0; i < std::min(failed.size(), kTestsOfFailure); ++i) {
      const std::string test = format_failed_test(run, first, *failed[i]);
      if (items.back().size() + test.size() <= kLongestFailure) items.back() += test;
    }
  }
  return format_section(run.base ? "#### New failures\n\n" : "#### Failures\n\n", items, kFailures);
}

std::string format_list(const std::string& heading, const RunReport& run,
                        const std::function<bool(const CellReport&)>& wanted) {
  Strings items;
  for (const Cells& cells : find_faults(run, wanted)) {
    const CellResult& result = cells.front()->result;
    const std::optional<RedSince>& since = cells.front()->since;
    items.push_back(fmt::format("- {} {}: {}{}\n", code_span(title_of(cells)), name_of(result.status),
                                code_span(result.reason, 200), since ? "; " + code_span(describe(*since), 300) : ""));
  }
  return format_section("#### " + heading + "\n\n", items, kList);
}

/// Rows that go under their benchmark's.
std::string format_blamed_kernels(const BenchmarkResult& benchmark) {
  std::string rows;
  for (const KernelPair& kernel : kernels_to_blame(benchmark)) {
    rows += fmt::format("| \u21b3 {} | {} | {} | | {} |\n", code_span(name_of(kernel), 70), format_time(kernel.base),
                        format_time(kernel.head), kernel.change.empty() ? "" : code_span(kernel.change));
  }
  return rows;
}

std::string format_changes(const RunReport& run, const std::string& heading, SpeedVerdict verdict) {
  std::multimap<double, std::string, std::greater<>> by_size;
  for (const CellReport& cell : run.cells) {
    for (const BenchmarkResult& each : cell.result.benchmarks) {
      if (each.verdict != verdict || !each.change || !each.interval || !each.base || !each.head) continue;
      by_size.emplace(std::abs(*each.change),
                      fmt::format("| {} | {} | {} | **{}** | {} |\n", code_span(title_of(cell) + " " + each.name),
                                  format_time(each.base->median), format_time(each.head->median),
                                  format_change(*each.change), format_interval(*each.interval)) +
                          format_blamed_kernels(each));
    }
  }
  Strings rows;
  for (const auto& [size, row] : by_size) rows.push_back(row);
  return format_section(
      "#### " + heading + "\n\n| Benchmark | Base | Head | Change | 95% interval |\n|---|--:|--:|--:|---|\n", rows,
      verdict == SpeedVerdict::slower ? kChanges : kList);
}

std::string format_regressions(const RunReport& run, const MarkdownContext& context) {
  Strings less_accurate;
  for (const CellReport& cell : run.cells) {
    const std::optional<AccuracyResult>& accuracy = cell.result.accuracy;
    if (!accuracy || !accuracy->regressed) continue;
    less_accurate.push_back(fmt::format("- {}: the worst error grew from {:.3g} to {:.3g} of the tolerance\n",
                                        code_span(title_of(cell)), accuracy->base_worst_error.value_or(0),
                                        cell.result.worst_error.value_or(0)));
  }
  std::string text = format_changes(run, "Slower", SpeedVerdict::slower) +
                     format_section("#### Less accurate\n\n", less_accurate, kList);
  const auto first = std::ranges::find_if(
      run.cells, [](const CellReport& cell) { return cell.result.regressed && cell.result.excuse.empty(); });
  if (first == run.cells.end()) {
    const bool has_some = std::ranges::any_of(run.cells, [](const CellReport& cell) { return cell.result.regressed; });
    return has_some && !run.accepted_by.empty()
               ? text + fmt::format("Accepted as meant by {}.\n\n", code_span(run.accepted_by))
               : text;
  }
  if (!run.accepted_by.empty())
    text += fmt::format("This goes beyond what {} has accepted.\n\n", code_span(run.accepted_by));
  text += code_block(command_to_reproduce(run, *first)) + '\n';
  return context.takes_commands
             ? text + fmt::format("If this is meant, comment {}.\n\n", code_span("/fleet accept " + run.source.commit))
             : text;
}

std::string format_resource_changes(const RunReport& run) {
  const auto change_of = [](const CellReport& cell) { return cell.result.kernel ? cell.result.kernel->change : ""; };
  Strings items;
  for (const Cells& cells :
       group_by(run.cells, [&](const CellReport& cell) { return std::pair(cell.op, change_of(cell)); })) {
    if (const std::string change = change_of(*cells.front()); !change.empty())
      items.push_back(fmt::format("- {}: {}\n", code_span(title_of(cells)), code_span(change, 200)));
  }
  return format_section("#### Registers and memory\n\n", items, kList);
}

std::string format_flaky_tests(const RunReport& run) {
  Strings items;
  for (const CellReport& cell : run.cells) {
    for (const TestResult& test : cell.result.tests) {
      if (test.status == TestStatus::flaky)
        items.push_back(fmt::format("- {} in {}: {}\n", code_span(test.name, 200), code_span(title_of(cell)),
                                    code_span(test.message, 200)));
    }
  }
  return format_section("#### Flaky tests, which both failed and passed\n\n", items, kList);
}

std::string format_tests_in_quarantine(const RunReport& run) {
  Strings items;
  for (const auto& [test, cells] : find_quarantined_tests(run)) {
    const TestQuarantine quarantine = test->quarantine.value_or(TestQuarantine{});
    const std::string outcome = is_red(*test) ? "failed with " + code_span(headline_of(*test)) : name_of(test->status);
    items.push_back(fmt::format("- {} in {} {}; {}\n", code_span(test->name, 200), code_span(title_of(cells)), outcome,
                                code_span(describe(quarantine), 800)));
  }
  return format_section("#### Tests in quarantine, which block nothing\n\n", items, kList);
}

std::string format_untested_lists(const RunReport& run) {
  if (!run.untested) return {};
  const auto list = [](const std::string& heading, const Strings& names, std::size_t count) {
    Strings items;
    for (const auto& name : names) items.push_back("- " + code_span(name, 200) + '\n');
    return format_section("#### " + heading + "\n\n", items, kList, count);
  };
  const Untested& untested = *run.untested;
  return list("Tests that ran on no card", untested.tests, untested.test_count) +
         list("Test files that no suite collects", untested.files, untested.files.size());
}

std::string describe_benchmarks(const RunReport& run) {
  std::map<std::string, int> counts;
  for (const CellReport& cell : run.cells) {
    for (const BenchmarkResult& each : cell.result.benchmarks) ++counts[name_outcome(each)];
  }
  Strings parts;
  for (const auto& [outcome, count] : counts) parts.push_back(fmt::format("{} {}", count, outcome));
  return parts.empty() ? "" : " Benchmarks: " + join(parts) + ".";
}

std::string format_opening(const RunReport& run, const MarkdownContext& context) {
  const char* sign = run.status == RunStatus::failed ? "\u274C" : "\u26A0\uFE0F";
  std::string text = fmt::format("### {} {}\n\n", run.status == RunStatus::passed ? "\u2705" : sign, headline_of(run));
  if (run.id == 0) return text;  // A lint.
  text +=
      context.run_url.empty() ? fmt::format("Run {}", run.id) : fmt::format("[Run {}](<{}>)", run.id, context.run_url);
  if (!run.source.commit.empty()) text += " of " + code_span(short_commit(run.source.commit));
  if (run.base)
    text += ", against " + code_span(run.base->baseline.empty() ? short_commit(run.base->commit) : run.base->baseline);
  text += fmt::format(", in {:.0f} s.{}\n\n", run.seconds, describe_benchmarks(run));
  return run.status == RunStatus::incomplete ? text + "It has no verdict: " + code_span(run.reason, 400) + "\n\n"
                                             : text;
}

std::string format_savings(const RunReport& run, const MarkdownContext& context) {
  const auto link = [&](std::int64_t id) {
    const std::string runs = context.run_url.substr(0, context.run_url.rfind('/'));
    return runs.empty() ? std::to_string(id) : fmt::format("[{0}](<{1}/{0}>)", id, runs);
  };
  const std::string reuse = describe_reuse(run, link);
  return (reuse.empty() ? "" : reuse + ".\n\n") +
         (run.gpu_seconds.total() > 0 ? describe(run.gpu_seconds) + ".\n\n" : "");
}

std::string format_dtypes_left_out(const MarkdownContext& context) {
  std::string text;
  for (const auto& [dtype, ops] : context.dtypes_left_out)
    text += fmt::format("- {} of {}: {}\n", code_span(dtype), count_of(ops.size(), "op"), code_span(some_of(ops), 100));
  if (text.empty()) return {};
  return "This run was quick, and did not test:\n\n" + text +
         (context.takes_commands ? "\nTo test everything, comment `/fleet run thorough`.\n\n" : "\n");
}

}  // namespace

std::string headline_of(const RunReport& run) {
  std::string verdict = name_of(run.status);
  verdict.front() = static_cast<char>(std::toupper(verdict.front()));
  const auto excused =
      std::ranges::count_if(run.cells, [](const CellReport& cell) { return !cell.result.excuse.empty(); });
  return fmt::format("{}: {}{}", verdict, tally(run.cells), excused > 0 ? fmt::format(" ({} excused)", excused) : "");
}

std::string describe_left_out(const Strings& ops) {
  if (ops.empty()) return {};
  return fmt::format("Left out, since the change touches none of their `paths`: {}, {}.\n\n",
                     count_of(ops.size(), "op"), code_span(join(ops), 1000));
}

std::string format_notices(const Strings& notices) {
  Strings items;
  for (const auto& notice : notices) items.push_back("- " + code_span(notice, 300) + '\n');
  return format_section("#### Notices\n\n", items, kList);
}

std::string format_markdown(const RunReport& run, const MarkdownContext& context) {
  Strings notices = context.notices;
  notices.insert(notices.end(), run.notices.begin(), run.notices.end());
  const Strings sections{
      format_opening(run, context),
      format_dtypes_left_out(context),
      format_markdown_matrix(run.cells),
      format_savings(run, context),
      format_new_failures(run),
      format_regressions(run, context),
      format_resource_changes(run),
      format_tests_in_quarantine(run),
      format_flaky_tests(run),
      format_untested_lists(run),
      format_list("Failures that the base shares", run,
                  [](const CellReport& cell) { return cell.result.fails_at_base; }),
      format_list("Without an answer", run,
                  [](const CellReport& cell) { return blocks(cell) && !is_failure(cell.result.status); }),
      format_list("On optional arches", run,
                  [](const CellReport& cell) {
                    return cell.optional && !is_pass(cell.result.status) &&
                           cell.result.status != CellStatus::unsupported && !cell.result.fails_at_base;
                  }),
      describe_left_out(context.left_out),
      grade_as_markdown(run),
      format_changes(run, "Faster", SpeedVerdict::faster),
      format_notices(notices)};
  std::string text;
  for (const auto& section : sections) text += text.size() + section.size() <= kMarkdownBytes ? section : "";
  return text;
}

}  // namespace fleet
