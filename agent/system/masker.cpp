#include "agent/system/masker.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <boost/beast/core/detail/base64.hpp>
#include <map>
#include <utility>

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

/// How a program may write the characters beyond ASCII.
enum class Escape : std::uint8_t { none, bytes, code_points, json };

/// As in a string literal of Python or JSON, in those quotes.
std::string as_literal_in(std::string_view text, char quote, Escape escape) {
  std::string written;
  for (std::size_t at = 0; at < text.size();) {
    const auto lead = static_cast<unsigned char>(text[at]);
    const std::size_t size = escape == Escape::bytes ? 1 : static_cast<std::size_t>(std::max(std::countl_one(lead), 1));
    const std::string_view character = text.substr(std::exchange(at, at + size), size);
    std::uint32_t code = size == 1 ? lead : lead & (0x7FU >> size);
    for (const char more : character.substr(1)) code = (code << 6U) | (static_cast<unsigned char>(more) & 0x3FU);
    if (code == '\\' || character.front() == quote) written += '\\';
    if (code < 0x80 || escape == Escape::none) {
      written += character;
    } else {
      written +=
          code <= 0xFF && escape != Escape::json ? fmt::format("\\x{:02x}", code) : fmt::format("\\u{:04x}", code);
    }
  }
  return written;
}

/// Writers of HTML and XML differ in what they make of quotes.
std::string as_markup(std::string_view text, const char* quote, const char* apostrophe) {
  const std::map<char, const char*> entities{
      {'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', quote}, {'\'', apostrophe}};
  std::string written;
  for (const char c : text) written += entities.contains(c) ? std::string(entities.at(c)) : std::string(1, c);
  return written;
}

std::set<std::string> spellings_of(std::string_view line) {
  std::set<std::string> spellings{std::string(line)};
  for (const char* quote : {"\"", "&quot;", "&#34;"}) {
    for (const char* apostrophe : {"'", "&apos;", "&#39;", "&#x27;"})
      spellings.insert(as_markup(line, quote, apostrophe));
  }
  for (const char quote : {'"', '\'', '\0'}) {
    for (const Escape escape : {Escape::none, Escape::bytes, Escape::code_points, Escape::json}) {
      // A message that quotes it is often quoted in turn.
      const std::string once = as_literal_in(line, quote, escape);
      spellings.insert({once, as_literal_in(once, '"', escape), as_literal_in(once, '\'', escape)});
    }
  }
  return spellings;
}

/// Of an address with a login in it, the host and the path are public, and stand in other addresses too.
std::string secret_part_of(const std::string& value) {
  const std::size_t scheme = value.find("://");
  const std::size_t host = value.rfind('@');
  const bool has_login = scheme != std::string::npos && host != std::string::npos && host > scheme + 3 &&
                         value.find_first_of("?\n") == std::string::npos;
  return has_login ? value.substr(scheme + 3, host - scheme - 3) : value;
}

}  // namespace

Masker::Masker(const Strings& secrets) : starts_(std::size_t{1} << 16U) {
  for (const std::string& value : secrets) {
    const std::string secret = secret_part_of(value);
    if (secret != value) add_pieces(secret.substr(secret.find(':') + 1), kShortestLine / 2);
    const Strings lines = split(secret, '\n');
    if (lines.empty()) continue;
    const bool has_long_line =
        std::ranges::any_of(lines, [](const auto& line) { return trim(line).size() >= kShortestLine; });
    for (const auto& line : lines) {
      if (has_long_line && trim(line).size() < kShortestLine) continue;
      for (const auto& spelling : spellings_of(trim(line))) add_pieces(spelling, 2);
    }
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
