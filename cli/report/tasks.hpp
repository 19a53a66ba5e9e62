#pragma once

#include "cli/report/terminal.hpp"
#include "shared/protocol/runs.hpp"

namespace fleet {

/// Whether it is of KernelBench's tasks, as `--solution` starts one.
bool is_of_tasks(const RunReport& run);

/// By p, KernelBench's score: the share of all cells that passed and were more than p times as fast as the Model. Only
/// "0", for which passing is enough, if none was timed.
std::map<std::string, double> fast_p(const RunReport& run);

/// A row for each task, with its verdict and its speed-up, and then the scores.
std::string format_tasks(const RunReport& run, const Painter& paint);

}  // namespace fleet
