#pragma once

#include <set>

#include "cli/report/terminal.hpp"
#include "shared/base/time.hpp"

namespace fleet {

/// Shows a run as it goes. A terminal gets a few lines that are drawn over, and failures as they come. A pipe gets a
/// plain line for each cell that ends, and for each new reason why cells wait.
class Progress {
 public:
  explicit Progress(int fd);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void show(const RunReport& run);

 private:
  std::string news(const RunReport& run);
  Strings panel(const RunReport& run) const;
  std::string erase_panel();

  int fd_;
  bool live_;
  Painter paint_;
  std::set<std::int64_t> told_;
  Strings told_waits_;
  bool has_told_failure_ = false;
  Clock::time_point last_news_ = Clock::now();
  std::size_t panel_lines_ = 0;
};

}  // namespace fleet
