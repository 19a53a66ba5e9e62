#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>

namespace fleet {

/// A search for the first slow one of some commits, numbered from a fast one at 0 to a slow one at `last`.
class Bisection {
 public:
  enum class Finding : std::uint8_t { fast, slow, untestable };

  explicit Bisection(std::size_t last) : slow_(last) {}

  /// The commit to try: the nearest to the middle that is not known to be untestable. Nothing once the search is over.
  std::optional<std::size_t> next() const;
  void record(std::size_t commit, Finding finding);

  /// The change lies after the first of these and no later than the second.
  std::size_t last_fast() const { return fast_; }
  std::size_t first_slow() const { return slow_; }

 private:
  std::size_t fast_ = 0;
  std::size_t slow_;
  std::set<std::size_t> untestable_;
};

}  // namespace fleet
