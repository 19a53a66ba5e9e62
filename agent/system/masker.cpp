#include "agent/system/masker.hpp"

#include <algorithm>
#include <boost/beast/core/detail/base64.hpp>

#include "shared/http/transport.hpp"

namespace fleet {
namespace {

constexpr std::size_t kPiece = 12;
/// Of one line among several. A brace or a short word is no secret.
constexpr std::size_t kShortestLine = 8;
/// A secret that is printed without end must not keep all output back.
constexpr std::size_t kMostUndecided = std::size_t{64} << 10U;

std::size_t start_of(std::string_view bytes) {
  return (std::size_t{static_cast<unsigned char>(bytes[0])} << 8U) | static_cast<unsigned char>(bytes[1]);
}

/// The characters that its own bytes decide, where so many others come before it.
std::string in_base64(const std::string& secret, std::size_t before) {
  namespace base64 = boost::beast::detail::base64;
  const std::string bytes = std::string(before, '\0') + secret;
  std::string text(base64::encoded_size(bytes.size()), '\0');
  base64::encode(text.data(), bytes.data(), bytes.size());
  return text.substr(0, bytes.size() * 4 / 3).substr(((before * 4) + 2) / 3);
}

}  // namespace

Masker::Masker(const Strings& secrets) : starts_(std::size_t{1} << 16U) {
  for (const std::string& secret : secrets) {
    const Strings lines = split(secret, '\n');
    if (lines.empty()) continue;
    const bool has_long_line =
        std::ranges::any_of(lines, [](const auto& line) { return trim(line).size() >= kShortestLine; });
    for (const auto& line : lines) add_pieces(trim(line), has_long_line ? kShortestLine : 2);
    for (const std::string& form :
         {url_encode(secret), in_base64(secret, 0), in_base64(secret, 1), in_base64(secret, 2)})
      add_pieces(form, kShortestLine);
  }
}

void Masker::add_pieces(std::string_view text, std::size_t shortest) {
  const std::size_t length = std::min(text.size(), kPiece);
  for (std::size_t at = 0; length >= shortest && at + length <= text.size(); ++at) {
    pieces_.emplace(text.substr(at, length));
    lengths_.insert(length);
    starts_[start_of(text.substr(at))] = true;
  }
}

std::vector<bool> Masker::find_hidden(std::string_view bytes) const {
  std::vector<bool> hidden(bytes.size());
  for (std::size_t at = 0; at + 1 < bytes.size(); ++at) {
    if (!starts_[start_of(bytes.substr(at))]) continue;
    for (const std::size_t length : lengths_) {
      if (at + length <= bytes.size() && pieces_.contains(bytes.substr(at, length)))
        std::fill_n(hidden.begin() + static_cast<std::ptrdiff_t>(at), length, true);
    }
  }
  return hidden;
}

std::string Masker::mask(std::string_view bytes) const {
  if (is_empty()) return std::string(bytes);
  const std::vector<bool> hidden = find_hidden(bytes);
  const bool keeps_length = bytes.find('\0') != std::string_view::npos;
  std::string masked;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    if (!hidden[at] || keeps_length) {
      masked += hidden[at] ? '*' : bytes[at];
    } else if (at == 0 || !hidden[at - 1]) {
      masked += "***";
    }
  }
  return masked;
}

std::size_t Masker::count_undecided(std::string_view bytes) const {
  if (is_empty()) return 0;
  // No piece spans two lines.
  const std::string_view line = bytes.substr(bytes.rfind('\n') + 1);
  const std::vector<bool> hidden = find_hidden(line);
  std::size_t cut = line.size() - std::min(line.size(), kPiece - 1);
  while (cut > 0 && hidden[cut - 1] && line.size() - cut < kMostUndecided) --cut;
  return line.size() - cut;
}

}  // namespace fleet
