#include "shared/report/markdown_text.hpp"

#include <algorithm>

#include "shared/base/text.hpp"

namespace fleet {
namespace {

/// Longer than any run of backticks in `text`, and at least `least` long.
std::string fence_for(std::string_view text, std::size_t least) {
  std::size_t run = 0;
  for (const char c : text) {
    run = c == '`' ? run + 1 : 0;
    least = std::max(least, run + 1);
  }
  std::string fence(least, '`');
  return fence;
}

/// GitHub's parser gives up on very long fences, so no run may call for one.
std::string with_short_runs(std::string text) {
  const std::string run(8, '`');
  for (auto at = text.find(run); at != std::string::npos; at = text.find(run, at + run.size()))
    text.insert(at + run.size() - 1, " ");
  return text;
}

}  // namespace

std::string code_span(std::string_view text, std::size_t limit) {
  std::string line;
  // Parsers disagree on how a bar is escaped in a table, so a broken one stands in for it.
  for (const char c : with_short_runs(abridged(printable(text), limit))) {
    line += c == '|' ? "\u00A6" : std::string(1, c == '\n' || c == '\t' ? ' ' : c);
  }
  const std::string fence = fence_for(line, 1);
  const std::string margin = line.empty() || fence.size() > 1 ? " " : "";
  return fence + margin + line + margin + fence;
}

std::string code_block(std::string_view text, std::size_t limit) {
  const std::string lines = with_short_runs(abridged(printable(text), limit));
  const std::string fence = fence_for(lines, 3);
  return fence + "text\n" + lines + '\n' + fence + '\n';
}

}  // namespace fleet
