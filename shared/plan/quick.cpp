#include "shared/plan/quick.hpp"

#include <set>

#include "shared/base/names.hpp"
#include "shared/plan/plan.hpp"

namespace fleet {

std::map<std::string, Strings> find_dtypes_left_out(const Config& config, Selection selection) {
  if (!selection.quick) return {};
  selection.archs = {"cpu"};  // Every arch has the same dtypes.
  const PlanContext context{.has_file = [](const std::string& /*path*/) { return true; }};
  std::set<std::pair<std::string, DType>> tested;
  for (const PlannedCell& cell : make_plan(config, selection, context).cells) tested.emplace(cell.op, cell.dtype);
  selection.quick = false;
  std::map<std::string, Strings> left_out;
  for (const PlannedCell& cell : make_plan(config, selection, context).cells) {
    if (!tested.contains({cell.op, cell.dtype})) left_out[name_of(cell.dtype)].push_back(cell.op);
  }
  return left_out;
}

}  // namespace fleet
