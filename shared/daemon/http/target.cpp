#include "shared/daemon/http/target.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <memory>

#include "shared/base/error.hpp"

namespace fleet {
namespace {

std::string decode(const std::string& text) {
  int size = 0;
  const std::unique_ptr<char, decltype(&curl_free)> decoded(
      curl_easy_unescape(nullptr, text.c_str(), static_cast<int>(text.size()), &size), curl_free);
  // libcurl leaves a broken escape as it is.
  if (!decoded || size != std::ssize(text) - 2 * std::ranges::count(text, '%'))
    throw InputError("the URL has a '%' that two hex digits do not follow");
  return {decoded.get(), static_cast<std::size_t>(size)};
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
