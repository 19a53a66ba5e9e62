#pragma once

#include <span>

#include "shared/base/text.hpp"

namespace fleet {

struct SourceToken {
  /// A word takes in its dots, as "session.run" and "3.30.4" do. An f-string is a symbol, since its text is unknown.
  enum class Kind : std::uint8_t { word, string, symbol };

  Kind kind = Kind::symbol;
  std::string text;
  bool starts_line = false;
  bool is_unindented = false;

  /// Whether it is this word or symbol.
  bool is(std::string_view code) const { return kind != Kind::string && text == code; }
  bool is_string() const { return kind == Kind::string; }
};

using SourceTokens = std::span<const SourceToken>;

enum class SourceSyntax : std::uint8_t { python, cuda, cmake };

/// Without comments. That is enough to find names and literals in code that must not be run.
std::vector<SourceToken> tokenize_source(std::string_view text, SourceSyntax syntax);

/// What stands inside the bracket that `tokens` begin with; nothing if they begin with none.
SourceTokens inside_brackets(SourceTokens tokens);
/// Split at the commas that lie in no bracket.
std::vector<SourceTokens> split_at_commas(SourceTokens tokens);
Strings strings_among(SourceTokens tokens);

}  // namespace fleet
