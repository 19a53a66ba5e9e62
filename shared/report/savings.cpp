#include "shared/report/savings.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fleet {

std::string describe(const GpuSeconds& seconds) {
  return fmt::format("GPU time: {:.1f} s; start-up {:.1f}, compiling {:.1f}, waiting {:.1f}, kernels {:.1f}",
                     seconds.total(), seconds.start_up, seconds.compiling, seconds.waiting, seconds.kernels);
}

std::string describe_reuse(const RunReport& run, const std::function<std::string(std::int64_t)>& name_run) {
  std::set<std::int64_t> sources;
  std::size_t cells = 0;
  for (const CellReport& cell : run.cells) {
    if (!cell.result.reused_from) continue;
    sources.insert(*cell.result.reused_from);
    ++cells;
  }
  Strings names;
  std::ranges::transform(sources, std::back_inserter(names), name_run);
  return cells == 0 ? ""
                    : fmt::format("Reused: {} of {}, from {} {}", cells, count_of(run.cells.size(), "cell"),
                                  names.size() > 1 ? "runs" : "run", some_of(names));
}

}  // namespace fleet
