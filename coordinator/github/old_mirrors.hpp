#pragma once

namespace fleet::github {

/// Removes this machine's copies of the repositories that nothing has used for so many days.
void prune_mirrors(double days);

}  // namespace fleet::github
