#include "shared/suites/summary_lines.hpp"

#include <regex>
#include <utility>

#include "shared/base/text.hpp"

namespace fleet {
namespace {

constexpr std::size_t kLongestSummary = 400;

std::int64_t as_count(std::string_view digits) {
  return digits.size() > 9 ? 0 : parse_integer(digits).value_or(0);
}

}  // namespace

void SummaryLines::read(std::string_view line) {
  const bool may_be_one = awaits_unittests_verdict_ || line.find(" in ") != std::string_view::npos;
  if (!may_be_one || line.size() > kLongestSummary) return;
  static const std::regex colours("\x1b\\[[0-9;]{0,20}m");
  static const std::regex pytests(
      R"(=* ?(no tests ran|(?:\d+ (?:passed|failed|skipped|deselected|xfailed|xpassed|errors?|warnings?|rerun|subtests \w+)(?:, )?)+) in [\d.]+s(?: \([\d:]+\))? ?=*)");
  static const std::regex listings(R"(=* ?(no|[\d/]+) tests? collected( \(\d+ deselected\))? in [\d.]+s ?=*)");
  static const std::regex unittests(R"(Ran (\d+) tests? in [\d.]+s)");
  const std::string text = std::regex_replace(std::string(trim(line)), colours, "");
  if (text.empty()) return;
  if (std::exchange(awaits_unittests_verdict_, false)) return read_unittests(text);
  if (std::smatch match; std::regex_match(text, match, pytests)) {
    read_pytests(match.str(1));
  } else if (std::regex_match(text, listings)) {
    has_any_ = true;
  } else if (std::regex_match(text, match, unittests)) {
    total_ += as_count(match.str(1));
    has_any_ = awaits_unittests_verdict_ = true;
  }
}

/// "1 passed, 999 skipped"
void SummaryLines::read_pytests(std::string_view counts) {
  has_any_ = true;
  for (const auto& item : split(counts, ',')) {
    const Strings words = split(item, ' ');
    if (words.size() != 2 || contains({"deselected", "warning", "warnings", "rerun"}, words[1])) continue;
    total_ += as_count(words[0]);
    if (contains({"skipped", "xfailed"}, words[1])) idle_ += as_count(words[0]);
    if (contains({"failed", "error", "errors"}, words[1])) failed_ += as_count(words[0]);
  }
}

/// "OK (skipped=3, expected failures=1)"
void SummaryLines::read_unittests(std::string_view counts) {
  if (!counts.ends_with(')') || (!counts.starts_with("OK (") && !counts.starts_with("FAILED ("))) return;
  counts.remove_suffix(1);
  for (const auto& item : split(counts.substr(counts.find('(') + 1), ',')) {
    const Strings sides = split(trim(item), '=');
    if (sides.size() == 2)
      (contains({"skipped", "expected failures"}, sides[0]) ? idle_ : failed_) += as_count(sides[1]);
  }
}

}  // namespace fleet
