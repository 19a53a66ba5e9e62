#include "shared/kernels/call_graph.hpp"

#include <cctype>

namespace fleet {
namespace {

bool is_part_of_name(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$';
}

/// Calls `visit(piece, is_name)` for each stretch. A word beside a dot is part of an instruction.
template <typename Visit>
void for_each_piece(std::string_view text, Visit visit) {
  for (std::size_t start = 0, end = 0; start < text.size(); start = end) {
    const bool is_word = is_part_of_name(text[start]);
    while (end < text.size() && is_part_of_name(text[end]) == is_word) ++end;
    const bool is_dotted = (start > 0 && text[start - 1] == '.') || (end < text.size() && text[end] == '.');
    visit(std::string(text.substr(start, end - start)), is_word && !is_dotted);
  }
}

}  // namespace

Strings find_reachable(const Variables& code, const std::string& root, const Strings& callable,
                       std::string_view indirect_call) {
  Strings reached{root};
  for (std::size_t i = 0; i < reached.size() && code.contains(root); ++i) {
    const std::string& text = code.at(reached[i]);
    bool names_one = false;
    for_each_piece(text, [&](const std::string& piece, bool is_name) {
      if (!is_name || piece == reached[i] || !contains(callable, piece)) return;
      names_one = true;
      append_unique(reached, piece);
    });
    if (names_one || text.find(indirect_call) == std::string::npos) continue;
    for (const auto& any : callable) append_unique(reached, any);
  }
  return reached;
}

std::string without_symbols(std::string_view text, const Variables& code) {
  std::string rest;
  for_each_piece(text, [&](const std::string& piece, bool is_name) {
    if (!is_name || !(piece.starts_with("_Z") || code.contains(piece.substr(0, piece.rfind("_param_"))))) rest += piece;
  });
  return rest;
}

}  // namespace fleet
