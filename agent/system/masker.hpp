#pragma once

#include <set>

#include "shared/base/text.hpp"

namespace fleet {

/// Hides secrets in what a job writes. Any dozen bytes of one are enough, so it still shows nothing after a tool has
/// cut it short, quoted it or wrapped its lines. Its base64 and its escaped forms count too.
class Masker {
 public:
  Masker() = default;
  explicit Masker(const Strings& secrets);

  bool is_empty() const { return pieces_.empty(); }
  /// Bytes that are no text keep their length, and so their offsets.
  std::string mask(std::string_view bytes) const;
  /// How many of a stream's latest bytes must wait for more, since a secret may begin or go on in them.
  std::size_t count_undecided(std::string_view bytes) const;

 private:
  void add_pieces(std::string_view text, std::size_t shortest);
  std::vector<bool> find_hidden(std::string_view bytes) const;

  std::set<std::string, std::less<>> pieces_;
  std::set<std::size_t> lengths_;
  /// By their first two bytes, which spares most places a search.
  std::vector<bool> starts_;
};

}  // namespace fleet
