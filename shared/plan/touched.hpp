#pragma once

#include "shared/config/config.hpp"
#include "shared/plan/source_tree.hpp"

namespace fleet {

struct TouchedOps {
  Strings touched;
  Strings left_out;
  Strings notices;
};

/// Parts the ops that a change can affect, by their `paths` and the files that they use, from those that it cannot.
/// A change to the config, at `config_path` in both snapshots, or to what the build reads, touches them all.
TouchedOps find_touched_ops(const Config& config, const std::string& config_path, const Manifest& head,
                            const Manifest& base, const ContentReader& read);

}  // namespace fleet
