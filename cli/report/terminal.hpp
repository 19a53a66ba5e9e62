#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "shared/protocol/runs.hpp"

namespace fleet {

enum class Tone : std::uint8_t { plain, faint, strong, good, bad, doubtful };

Tone tone_of(CellStatus status);
Tone tone_of(RunStatus status);

struct Styled {
  Styled(std::string content, Tone shade = Tone::plain) : text(std::move(content)), tone(shade) {}
  Styled(const char* content) : text(content) {}

  std::string text;
  Tone tone = Tone::plain;
};

using TableRow = std::vector<Styled>;

/// Makes text safe to show: whatever a user wrote, it cannot move the cursor or change colours.
class Painter {
 public:
  explicit Painter(bool colour = false) : colour_(colour) {}
  /// In colour for a terminal, unless NO_COLOR is set.
  static Painter for_descriptor(int fd);

  std::string operator()(const Styled& piece) const;
  /// Aligned columns, with each line ended.
  std::string table(const std::vector<TableRow>& rows) const;

 private:
  bool colour_;
};

bool is_terminal(int fd);
/// The columns that UTF-8 text takes.
std::size_t display_width(std::string_view text);
/// Writes at once. A closed pipe is no error: the exit code still has to be right.
void emit(int fd, std::string_view text);
/// The same, but a runner of GitHub Actions may take the text as commands.
void emit_verbatim(int fd, std::string_view text);
void warn(const std::string& message);

}  // namespace fleet
