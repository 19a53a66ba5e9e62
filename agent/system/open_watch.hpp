#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "shared/base/files.hpp"

namespace fleet {

/// Counts how often any process opens each file that a tree has now, but for Python's sources. What Python does not
/// own up to, native code has opened. Safe to share between threads.
class OpenWatch {
 public:
  explicit OpenWatch(const fs::path& tree);

  /// By the path in the tree.
  void explain(const std::map<std::string, std::int64_t>& opens);
  /// Nothing if some may have gone unseen.
  std::optional<std::set<std::string>> unexplained();
  bool was_there(const std::string& path) const { return files_.contains(path); }

 private:
  void watch(const fs::path& tree, const std::string& folder);
  /// Call it under the lock.
  void drain();

  Fd events_;
  std::map<int, std::string> folders_;
  std::set<std::string> files_;
  std::mutex mutex_;
  /// The opens that were seen, less those that were explained.
  std::map<std::string, std::int64_t> balance_;
  bool is_blind_ = false;
  std::jthread drainer_;
};

}  // namespace fleet
