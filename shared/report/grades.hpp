#pragma once

#include "shared/protocol/runs.hpp"

namespace fleet {

/// The grades of all of a run's cells as one. Nothing if none was graded.
std::optional<Grade> grade_of(const RunReport& run);

/// "1%", for a column.
std::string heading_of(Spoil spoil);
/// "3/12": noticed, of those tried. A "+" follows if some were not.
std::string describe(const SpoilTally& tally);

/// Some of a grade's tests or kernels, and what they have in common.
struct GradeRemark {
  std::string title;
  Strings names;
};
std::vector<GradeRemark> remarks_on(const Grade& grade);

/// "Graded 12 of 14 tests, and 3 missed something; 80 spoils tried"
std::string summarise(const Grade& grade);

/// Empty if nothing was graded.
std::string grade_as_markdown(const RunReport& run);

}  // namespace fleet
