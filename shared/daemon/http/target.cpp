#include "shared/daemon/http/target.hpp"

#include <algorithm>
#include <charconv>

#include "shared/base/error.hpp"

namespace fleet {
namespace {

std::string decode(std::string_view text) {
  std::string decoded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      decoded += text[i];
      continue;
    }
    const std::string_view digits = text.substr(i + 1, 2);
    unsigned byte = 0;
    if (digits.size() != 2 || std::from_chars(digits.begin(), digits.end(), byte, 16).ptr != digits.end()) {
      throw InputError("the URL has a '%' that two hex digits do not follow");
    }
    decoded += static_cast<char>(byte);
    i += 2;
  }
  return decoded;
}

}  // namespace

Target parse_target(std::string_view target) {
  const auto mark = target.find('?');
  Target parsed;
  for (const auto& segment : split(target.substr(0, mark), '/')) parsed.segments.push_back(decode(segment));
  if (mark == std::string_view::npos) return parsed;
  for (std::string& pair : split(target.substr(mark + 1), '&')) {
    std::ranges::replace(pair, '+', ' ');
    const auto equals = pair.find('=');
    parsed.query[decode(pair.substr(0, equals))] = equals == std::string::npos ? "" : decode(pair.substr(equals + 1));
  }
  return parsed;
}

std::optional<Strings> match_path(std::string_view pattern, const Strings& segments) {
  const Strings expected = split(pattern, '/');
  if (expected.size() != segments.size()) return std::nullopt;
  Strings values;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (expected[i].starts_with('{')) {
      values.push_back(segments[i]);
    } else if (expected[i] != segments[i]) {
      return std::nullopt;
    }
  }
  return values;
}

}  // namespace fleet
