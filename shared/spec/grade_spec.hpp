#pragma once

#include <vector>

#include "shared/base/members.hpp"
#include "shared/base/text.hpp"

namespace fleet {

/// A way in which a kernel's outputs are made wrong.
FLEET_ENUM(Spoil, zeros, one_element, tail, scale_1_percent, scale_10_percent, lower_precision, nan);

/// Which tests a run grades. `changes` takes a base.
FLEET_ENUM(GradeScope, none, changes, all);

struct GradeSpec {
  GradeScope scope = GradeScope::none;
  /// Each as "module:function".
  Strings subjects;
  /// Every spoil is tried, whatever that costs.
  bool thorough = false;
  /// For each part of a suite.
  double timeout = 900;
  /// A test that misses one of these fails its cell.
  std::vector<Spoil> fail_on;
  FLEET_MEMBERS(scope, subjects, thorough, timeout, fail_on);
};

}  // namespace fleet
