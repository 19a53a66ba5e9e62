#include "cli/project/source_tokens.hpp"

#include <algorithm>
#include <cctype>

namespace fleet {
namespace {

bool is_in_word(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.';
}

int nesting_of(const SourceToken& token) {
  return int{token.is("(") || token.is("[") || token.is("{")} - int{token.is(")") || token.is("]") || token.is("}")};
}

/// Of the comment or the space that `rest` begins with, if any.
std::size_t length_of_gap(std::string_view rest, SourceSyntax syntax) {
  const bool is_cuda = syntax == SourceSyntax::cuda;
  if (rest.starts_with(is_cuda ? "//" : "#")) return std::min(rest.find('\n'), rest.size());
  if (is_cuda && rest.starts_with("/*")) return std::min(rest.find("*/", 2), rest.size() - 2) + 2;
  if (rest.starts_with("\\\n")) return 2;
  return std::isspace(static_cast<unsigned char>(rest.front())) != 0 ? 1 : 0;
}

std::string take_string(std::string_view& rest, SourceSyntax syntax) {
  const bool is_triple = syntax == SourceSyntax::python && rest.starts_with(std::string(3, rest.front()));
  const bool spans_lines = is_triple || syntax == SourceSyntax::cmake;
  const std::string quote(is_triple ? 3 : 1, rest.front());
  rest.remove_prefix(quote.size());
  std::string text;
  while (!rest.empty() && !rest.starts_with(quote) && (spans_lines || rest.front() != '\n')) {
    if (rest.front() == '\\' && rest.size() > 1) rest.remove_prefix(1);
    text += rest.front();
    rest.remove_prefix(1);
  }
  if (rest.starts_with(quote)) rest.remove_prefix(quote.size());
  return text;
}

SourceToken take_token(std::string_view& rest, SourceSyntax syntax) {
  using Kind = SourceToken::Kind;
  const auto length = static_cast<std::size_t>(std::ranges::find_if_not(rest, is_in_word) - rest.begin());
  const std::string word(rest.substr(0, length));
  rest.remove_prefix(length);
  const bool is_quote = rest.starts_with('"') || (rest.starts_with('\'') && syntax != SourceSyntax::cmake);
  if (is_quote && contains({"", "r", "u", "f", "rf", "fr"}, word)) {
    std::string text = take_string(rest, syntax);
    const bool is_computed = word.find('f') != std::string::npos && text.find('{') != std::string::npos;
    return is_computed ? SourceToken{Kind::symbol, "f\"\""} : SourceToken{Kind::string, std::move(text)};
  }
  if (!word.empty()) return {Kind::word, word};
  SourceToken symbol{Kind::symbol, std::string(1, rest.front())};
  rest.remove_prefix(1);
  return symbol;
}

}  // namespace

std::vector<SourceToken> tokenize_source(std::string_view text, SourceSyntax syntax) {
  std::vector<SourceToken> tokens;
  bool starts_line = true;
  bool is_unindented = true;
  while (!text.empty()) {
    if (const std::size_t gap = length_of_gap(text, syntax); gap > 0) {
      is_unindented = text.front() == '\n';
      starts_line = starts_line || is_unindented;
      text.remove_prefix(gap);
      continue;
    }
    tokens.push_back(take_token(text, syntax));
    tokens.back().starts_line = starts_line;
    tokens.back().is_unindented = is_unindented;
    starts_line = is_unindented = false;
  }
  return tokens;
}

SourceTokens inside_brackets(SourceTokens tokens) {
  int depth = 0;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    depth += nesting_of(tokens[i]);
    if (depth <= 0) return i == 0 ? SourceTokens{} : tokens.subspan(1, i - 1);
  }
  return {};
}

std::vector<SourceTokens> split_at_commas(SourceTokens tokens) {
  std::vector<SourceTokens> pieces;
  int depth = 0;
  std::size_t start = 0;
  for (std::size_t i = 0; i <= tokens.size(); ++i) {
    if (i < tokens.size() && (depth > 0 || !tokens[i].is(","))) {
      depth += nesting_of(tokens[i]);
      continue;
    }
    if (i > start) pieces.push_back(tokens.subspan(start, i - start));
    start = i + 1;
  }
  return pieces;
}

Strings strings_among(SourceTokens tokens) {
  Strings strings;
  for (const SourceToken& token : tokens) {
    if (token.is_string()) strings.push_back(token.text);
  }
  return strings;
}

}  // namespace fleet
