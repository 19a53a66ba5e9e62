#pragma once

#include "shared/report/annotations.hpp"

namespace fleet {

/// SARIF 2.1.0, as code scanning takes it. `trouble` says why the run is incomplete, if it is.
std::string format_sarif(const std::vector<Annotation>& annotations, const std::string& trouble);

}  // namespace fleet
