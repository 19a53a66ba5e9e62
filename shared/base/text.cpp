#include "shared/base/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <boost/algorithm/string/replace.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <cctype>
#include <charconv>
#include <cstring>
#include <numeric>

#include "shared/base/error.hpp"

namespace fleet {
namespace {

/// Edits needed to turn one text into the other; swapping two neighbours is one edit.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> two_back(b.size() + 1);
  std::vector<std::size_t> previous(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(previous.begin(), previous.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], two_back[j - 2] + 1);
    }
    two_back.swap(previous);
    previous.swap(row);
  }
  return previous.back();
}

/// `bytes` start with a byte order mark, which is kept.
std::string from_utf16(std::string_view bytes) {
  std::u16string units(bytes.size() / 2, 0);
  std::memcpy(units.data(), bytes.data(), 2 * units.size());
  if (units.front() != u'\uFEFF') {
    for (char16_t& unit : units) unit = std::rotl<std::uint16_t>(unit, 8);
  }
  return boost::locale::conv::utf_to_utf<char>(units);
}

template <typename Number>
std::optional<Number> parse_whole(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

}  // namespace

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const auto first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

Strings split(std::string_view text, char separator) {
  Strings pieces;
  for (std::size_t start = 0; start < text.size();) {
    const auto end = std::min(text.find(separator, start), text.size());
    if (end > start) pieces.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

std::string join(const Strings& pieces, std::string_view separator) {
  std::string text;
  for (const auto& piece : pieces) {
    if (&piece != pieces.data()) text += separator;
    text += piece;
  }
  return text;
}

std::string some_of(const Strings& items) {
  constexpr std::ptrdiff_t kShown = 5;
  if (std::ssize(items) <= kShown) return join(items);
  return fmt::format("{} and {} more", join({items.begin(), items.begin() + kShown}), std::ssize(items) - kShown);
}

bool contains(const Strings& list, std::string_view item) {
  return std::ranges::find(list, item) != list.end();
}

void append_unique(Strings& list, const std::string& item) {
  if (!contains(list, item)) list.push_back(item);
}

bool is_identifier(std::string_view text) {
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; };
  return !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) == 0 && std::ranges::all_of(text, is_word);
}

void require_name(std::string_view what, std::string_view name) {
  if (trim(name).empty() || name.size() > 200 || printable(name) != name ||
      name.find_first_of("\n\t") != std::string::npos) {
    throw InputError(fmt::format("{} must be one line of 1 to 200 bytes, without control characters", what));
  }
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  return parse_whole<std::int64_t>(text);
}

std::optional<double> parse_number(std::string_view text) {
  return parse_whole<double>(text);
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string unknown_name(std::string_view kind, std::string_view name, const Strings& valid) {
  std::string message = fmt::format("unknown {} '{}'", kind, abridged(name, 200));
  if (valid.empty()) return message;
  const std::string wanted = lower(name.substr(0, 200));
  const auto nearest = std::ranges::min_element(
      valid, {}, [&](const std::string& option) { return edit_distance(wanted, lower(option)); });
  return fmt::format("{}; did you mean '{}'?", message, *nearest);
}

std::string storable(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const char* end = bytes.begin();
    const auto code = boost::locale::utf::utf_traits<char>::decode(end, bytes.end());
    const bool is_valid = code != 0 && boost::locale::utf::is_valid_codepoint(code);
    text += is_valid ? std::string_view(bytes.begin(), end) : "\uFFFD";
    bytes = {is_valid ? end : bytes.begin() + 1, bytes.end()};
  }
  return text;
}

std::string printable(std::string_view bytes) {
  const std::string valid = storable(bytes);
  std::string text;
  for (std::size_t i = 0; i < valid.size(); ++i) {
    const auto byte = static_cast<unsigned char>(valid[i]);
    if (byte == 0xC2 && static_cast<unsigned char>(valid[i + 1]) < 0xA0) {  // The C1 controls take two bytes.
      text += fmt::format("\\x{:02x}", static_cast<unsigned char>(valid[++i]));
    } else if ((byte < 0x20 && byte != '\n' && byte != '\t') || byte == 0x7F) {
      text += fmt::format("\\x{:02x}", byte);
    } else {
      text += valid[i];
    }
  }
  return text;
}

std::string abridged(std::string_view bytes, std::size_t limit) {
  if (bytes.size() <= limit) return storable(bytes);
  while (limit > 0 && (static_cast<unsigned char>(bytes[limit]) & 0xC0U) == 0x80) --limit;
  return storable(bytes.substr(0, limit)) + "…";
}

std::string decode_text_file(std::string_view bytes) {
  std::string text =
      bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF") ? from_utf16(bytes) : std::string(bytes);
  if (text.starts_with("\uFEFF")) text.erase(0, 3);
  boost::replace_all(text, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  return text;
}

}  // namespace fleet
