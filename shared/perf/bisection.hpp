#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>

namespace fleet {

/// A search for the first bad one of some commits, numbered from a good one at 0 to a bad one at `last`.
class Bisection {
 public:
  enum class Answer : std::uint8_t { good, bad, untestable };

  explicit Bisection(std::size_t last) : bad_(last) {}

  /// The commit to try: the nearest to the middle that is not known to be untestable. Nothing once the search is over.
  std::optional<std::size_t> next() const;
  void record(std::size_t commit, Answer answer);

  /// The change lies after the first of these and no later than the second.
  std::size_t last_good() const { return good_; }
  std::size_t first_bad() const { return bad_; }

 private:
  std::size_t good_ = 0;
  std::size_t bad_;
  std::set<std::size_t> untestable_;
};

}  // namespace fleet
