#pragma once

#include "shared/judge/finding.hpp"

namespace fleet {

/// From the closest to the farthest.
enum class Likeness : std::uint8_t {
  /// Each finding was there before: in the same case and output, from the same cause, and not clearly smaller.
  same,
  /// Some are in cases of which nothing is known, though others had their like.
  unproven,
  different,
};

/// It decides what `fail_on = "new"` excuses, and what the dashboard calls new.
Likeness compare_findings(const Findings& now, const Findings& before);

/// Its `rest` may hold indices and counts, so there no integer is kept.
Gist gist_of(std::string_view first_line, std::string_view rest = {});

/// One for each error that a failed build printed, or else for its last line.
Findings findings_in_build(std::string_view output);

/// For a report: those of the first few cases, and of each later case that shows something else.
Findings representative(const Findings& findings);

}  // namespace fleet
