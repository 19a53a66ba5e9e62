#pragma once

#include "coordinator/store/submissions.hpp"
#include "shared/plan/plan.hpp"
#include "shared/snapshot/manifest.hpp"

namespace fleet {

/// `base` is the run's own, as it was resolved. It may add a notice to the plan.
RunFacts gather_facts(Transaction& transaction, const RunRequest& request, const Submitter& submitter,
                      const Manifest& manifest, const Config& config, const std::optional<BaseChoice>& base,
                      Plan& plan);

}  // namespace fleet
