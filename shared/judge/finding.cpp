#include "shared/judge/finding.hpp"

#include <fmt/format.h>

namespace fleet {

std::string describe(const Finding& finding) {
  using fmt::arg;
  const std::string hint =
      finding.count_in_reference > 0
          ? fmt::format(" (the reference has {}; turn the check off if they are meant)", finding.count_in_reference)
          : "";
  const std::string sentence = fmt::format(
      fmt::runtime(kFindingWords.at(static_cast<std::size_t>(finding.kind)).sentence), arg("output", finding.output),
      arg("cause", finding.cause), arg("detail", finding.detail), arg("count", finding.count),
      arg("total", finding.total), arg("elements", count_of(finding.total, "element")), arg("mean", finding.mean_units),
      arg("limit", finding.mean_limit), arg("hint", hint));
  return fmt::format("{}{}{}{}", finding.is_of_repeat ? "its result differs from call to call: on a repeat, " : "",
                     finding.is_one_of_several ? "output '" + finding.output + "': " : "",
                     finding.region.empty() ? "" : "in [" + finding.region + "], ", sentence);
}

}  // namespace fleet
