#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fleet {

using Strings = std::vector<std::string>;

std::string lower(std::string_view text);
std::string_view trim(std::string_view text);
/// Empty pieces are dropped.
Strings split(std::string_view text, char separator);
std::string join(const Strings& pieces, std::string_view separator = ", ");
/// "a, b, c, d, e and 7 more"
std::string some_of(const Strings& items);
bool contains(const Strings& list, std::string_view item);
void append_unique(Strings& list, const std::string& item);
bool is_identifier(std::string_view text);
/// Throws InputError, about `what`, unless `name` is one short line without control characters.
void require_name(std::string_view what, std::string_view name);

/// The whole of `text` as a number, or nothing.
std::optional<std::int64_t> parse_integer(std::string_view text);
std::optional<double> parse_number(std::string_view text);

/// "1 cell", "2 cells".
std::string count_of(std::size_t count, std::string_view noun);

/// "unknown dtype 'flaot16'; did you mean 'float16'?"
std::string unknown_name(std::string_view kind, std::string_view name, const Strings& valid);

/// Valid UTF-8 without NUL, as JSON and Postgres need: any other byte becomes U+FFFD.
std::string storable(std::string_view bytes);
/// Storable text whose control characters, other than newline and tab, are spelled out for a terminal.
std::string printable(std::string_view bytes);
/// Storable text of about `limit` bytes at most.
std::string abridged(std::string_view bytes, std::size_t limit);
/// A text file's content as UTF-8, without its byte order mark (UTF-8 or UTF-16) and with "\n" ending its lines.
std::string decode_text_file(std::string_view bytes);

}  // namespace fleet
