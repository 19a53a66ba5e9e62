#include "shared/judge/likeness.hpp"

#include <cctype>
#include <charconv>
#include <cmath>
#include <set>

namespace fleet {
namespace {

/// A wrong result varies with the order of its sums.
constexpr double kMostGrowth = 2;
/// An error beyond so many tolerances is no matter of rounding, so its elements stay where they are.
constexpr double kGross = 10;
constexpr double kMostGrossGrowth = 1.05;
constexpr std::size_t kLongestGist = 300;
constexpr std::size_t kCasesKept = 4;
constexpr std::size_t kMostKept = 64;

/// Rounding decides which of the two shows.
FindingKind family_of(FindingKind kind) {
  return kind == FindingKind::mean_error ? FindingKind::values : kind;
}

bool is_akin(const Finding& one, const Finding& other) {
  return family_of(one.kind) == family_of(other.kind) && one.output == other.output;
}

bool has_grown(const Finding& now, const Finding& before, double by) {
  return static_cast<double>(now.count) > by * static_cast<double>(before.count);
}

bool is_covered(const Finding& now, const Finding& before) {
  if (!is_akin(now, before) || now.cause != before.cause || now.gist != before.gist) return false;
  if (!now.elements || !before.elements) return !has_grown(now, before, kMostGrossGrowth);
  const WrongElements& ours = *now.elements;
  const WrongElements& theirs = *before.elements;
  const double error = ours.worst_error.value_or(HUGE_VAL);
  if (error > kMostGrowth * theirs.worst_error.value_or(HUGE_VAL)) return false;
  if (error <= kGross) return now.kind != before.kind || !has_grown(now, before, kMostGrowth);
  return !has_grown(now, before, kMostGrossGrowth) && std::fabs(ours.bias - theirs.bias) <= 1 &&
         std::ranges::equal(ours.low, theirs.low, std::greater_equal()) &&
         std::ranges::equal(ours.high, theirs.high, std::less_equal());
}

Likeness compare_one(const Finding& now, const Findings& before) {
  bool knows_case = false;
  for (const Finding& each : before) {
    if (each.case_id == now.case_id && is_covered(now, each)) return Likeness::same;
    knows_case = knows_case || each.case_id == now.case_id;
  }
  const bool has_kin = std::ranges::any_of(before, [&](const Finding& each) { return is_akin(now, each); });
  return has_kin && !knows_case ? Likeness::unproven : Likeness::different;
}

bool is_in_name(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

std::string mask(std::string_view message, bool keeps_integers) {
  std::string masked;
  std::string_view rest = trim(message);
  while (!rest.empty() && masked.size() < kLongestGist) {
    const bool is_in_word = !masked.empty() && is_in_name(masked.back());
    const std::size_t sign = rest.starts_with('-') ? 1 : 0;
    std::size_t length = 1;
    if (!is_in_word && rest.size() > sign && std::isdigit(static_cast<unsigned char>(rest[sign])) != 0) {
      double value = 0;
      length = rest.starts_with("0x")
                   ? std::min(rest.find_first_not_of("0123456789abcdefABCDEF", 2), rest.size())
                   : static_cast<std::size_t>(std::from_chars(rest.begin(), rest.end(), value).ptr - rest.begin());
      masked += keeps_integers && parse_integer(rest.substr(0, length)) ? rest.substr(0, length) : "#";
    } else if (rest.front() == '/' && !is_in_word && !masked.ends_with('#')) {
      length = rest.substr(0, rest.find_first_of(" '\"\n")).rfind('/') + 1;
    } else {
      masked += rest.front();
    }
    rest.remove_prefix(length);
  }
  return storable(masked);
}

}  // namespace

Likeness compare_findings(const Findings& now, const Findings& before) {
  if (now.empty() || before.empty()) return Likeness::unproven;
  Likeness farthest = Likeness::same;
  for (const Finding& each : now) farthest = std::max(farthest, compare_one(each, before));
  return farthest;
}

std::string gist_of(std::string_view message) {
  return mask(message, true);
}

std::string rough_gist_of(std::string_view message) {
  return mask(message, false);
}

Findings findings_in_build(std::string_view output) {
  const Strings lines = split(output, '\n');
  std::set<std::string> errors;
  for (const auto& line : lines) {
    if (lower(line).find("error") != std::string::npos && !line.ends_with("generated.") &&
        line.find("detected in the compilation") == std::string::npos)
      errors.insert(rough_gist_of(line));
  }
  if (errors.empty()) errors.insert(lines.empty() ? "" : rough_gist_of(lines.back()));
  Findings findings;
  for (const auto& error : errors) findings.push_back({.kind = FindingKind::build, .gist = error});
  return findings;
}

Findings representative(const Findings& findings) {
  std::set<std::string> cases;
  std::set<std::pair<FindingKind, std::string>> seen;
  for (const Finding& each : findings) {
    if (seen.emplace(each.kind, each.output).second || cases.size() < kCasesKept) cases.insert(each.case_id);
  }
  Findings kept;
  for (const Finding& each : findings) {
    if (cases.contains(each.case_id) && kept.size() < kMostKept) kept.push_back(each);
  }
  return kept;
}

}  // namespace fleet
