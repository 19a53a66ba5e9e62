#include "shared/judge/likeness.hpp"

#include <cctype>
#include <charconv>
#include <cmath>
#include <map>
#include <set>

namespace fleet {
namespace {

/// A wrong result varies with the order of its sums.
constexpr double kMostGrowth = 2;
/// An error beyond so many tolerances is no matter of rounding, so its elements stay where they are.
constexpr double kGross = 10;
constexpr double kMostGrossGrowth = 1.05;
/// A message may tell of random inputs.
constexpr double kMostMeasuresApart = 10;
/// A longer hexadecimal number is an address.
constexpr std::size_t kLongestCode = 10;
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

bool are_close(double one, double other) {
  const auto [least, most] = std::minmax({std::fabs(one), std::fabs(other)});
  return most <= kMostMeasuresApart * least;
}

bool is_covered(const Finding& now, const Finding& before) {
  if (!is_akin(now, before) || now.cause != before.cause || now.gist.text != before.gist.text ||
      !std::ranges::equal(now.gist.measures, before.gist.measures, are_close))
    return false;
  if (!now.elements || !before.elements) return !has_grown(now, before, kMostGrossGrowth);
  const WrongElements& ours = *now.elements;
  const WrongElements& theirs = *before.elements;
  const double error = ours.worst_error.value_or(HUGE_VAL);
  if (error > kMostGrowth * theirs.worst_error.value_or(HUGE_VAL)) return false;
  if (!theirs.worst_error && ours.largest > kMostGrowth * theirs.largest) return false;
  if (error <= kGross) return now.kind != before.kind || !has_grown(now, before, kMostGrowth);
  return !has_grown(now, before, kMostGrossGrowth) && std::fabs(ours.bias - theirs.bias) <= 1 &&
         (ours.residues & ~theirs.residues) == 0 && std::ranges::equal(ours.low, theirs.low, std::greater_equal()) &&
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

/// Adds the number with which `rest` starts, and returns its length.
std::size_t add_number(std::string_view rest, bool keeps_integers, Gist& gist) {
  double value = 0;
  const bool is_hex = rest.starts_with("0x");
  const auto length =
      is_hex ? std::min(rest.find_first_not_of("0123456789abcdefABCDEF", 2), rest.size())
             : static_cast<std::size_t>(std::from_chars(rest.begin(), rest.end(), value).ptr - rest.begin());
  const std::string_view number = rest.substr(0, length);
  const bool is_measure = !is_hex && (!parse_integer(number) || rest.substr(length).starts_with('%'));
  const bool is_place = is_hex
                            ? length > kLongestCode
                            : gist.text.ends_with(':') || gist.text.ends_with("line ") || gist.text.ends_with("pid ");
  if (is_measure) gist.measures.push_back(value);
  gist.text += keeps_integers && !is_measure && !is_place ? number : "#";
  return length;
}

void add_masked(std::string_view message, bool keeps_integers, Gist& gist) {
  const std::size_t end = gist.text.size() + kLongestGist;
  for (std::string_view rest = trim(message); !rest.empty() && gist.text.size() < end;) {
    const bool is_in_word = !gist.text.empty() && is_in_name(gist.text.back());
    const std::size_t sign = rest.starts_with('-') ? 1 : 0;
    const std::string_view path = rest.starts_with('/') ? rest.substr(0, rest.find_first_of(" '\"\n")) : "";
    std::size_t length = 1;
    if (!is_in_word && rest.size() > sign && std::isdigit(static_cast<unsigned char>(rest[sign])) != 0) {
      length = add_number(rest, keeps_integers, gist);
    } else if (!is_in_word && path.size() > 1 && !gist.text.ends_with('#')) {
      length = path.starts_with("/tmp/") ? path.size() : path.rfind('/') + 1;
    } else {
      gist.text += rest.front();
    }
    rest.remove_prefix(length);
  }
}

}  // namespace

Likeness compare_findings(const Findings& now, const Findings& before) {
  if (now.empty() || before.empty()) return Likeness::unproven;
  Likeness farthest = Likeness::same;
  for (const Finding& each : now) farthest = std::max(farthest, compare_one(each, before));
  return farthest;
}

Gist gist_of(std::string_view first_line, std::string_view rest) {
  Gist gist;
  add_masked(first_line, true, gist);
  if (!first_line.empty() && !rest.empty()) gist.text += '\n';
  add_masked(rest, false, gist);
  gist.text = storable(gist.text);
  return gist;
}

Findings findings_in_build(std::string_view output) {
  const Strings lines = split(output, '\n');
  std::map<std::string, std::size_t> errors;
  for (const auto& line : lines) {
    const auto says = [text = lower(line)](const char* words) { return text.find(words) != std::string::npos; };
    const bool only_counts = line.ends_with("generated.") || says("detected in the compilation");
    if ((says("error") || says("undefined") || says("multiple definition")) && !only_counts)
      ++errors[gist_of("", line).text];
  }
  if (errors.empty()) ++errors[gist_of("", lines.empty() ? "" : lines.back()).text];
  Findings findings;
  for (const auto& [error, count] : errors)
    findings.push_back({.kind = FindingKind::build, .count = count, .gist = {error}});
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
