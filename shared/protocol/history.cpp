#include "shared/protocol/history.hpp"

#include "shared/base/json.hpp"

namespace fleet {

FLEET_DEFINE_JSON(HistoryPoint, commit, run, median, uuid);
FLEET_DEFINE_JSON(ChangePoint, commit, previous_commit, change, card_changed);
FLEET_DEFINE_JSON(Segment, differences, driver, versions, points, changes, creep);
FLEET_DEFINE_JSON(Series, op, dtype, benchmark, product, branch, segments);
FLEET_DEFINE_JSON(Baseline, project, name, run, commit, pinned_by, pinned_at);
FLEET_DEFINE_JSON(PinRequest, name, run, replace);

}  // namespace fleet
