#include "cli/report/terminal.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <boost/locale/encoding_utf.hpp>
#include <clocale>
#include <cwchar>

#include "cli/report/actions.hpp"
#include "shared/base/environment.hpp"

namespace fleet {

Tone tone_of(CellStatus status) {
  if (is_pass(status)) return Tone::good;
  if (is_failure(status)) return Tone::bad;
  return !is_final(status) || status == CellStatus::unsupported ? Tone::faint : Tone::doubtful;
}

Tone tone_of(RunStatus status) {
  if (!is_final(status)) return Tone::strong;
  if (status == RunStatus::incomplete) return Tone::doubtful;
  return status == RunStatus::passed ? Tone::good : Tone::bad;
}

Painter Painter::for_descriptor(int fd) {
  return Painter(is_terminal(fd) && !get_env("NO_COLOR"));
}

std::string Painter::operator()(const Styled& piece) const {
  constexpr std::array kCodes{"", "2", "1", "32", "1;31", "33"};
  if (!colour_ || piece.tone == Tone::plain) return printable(piece.text);
  return fmt::format("\033[{}m{}\033[0m", kCodes.at(static_cast<std::size_t>(piece.tone)), printable(piece.text));
}

std::string Painter::table(const std::vector<TableRow>& rows) const {
  std::vector<std::size_t> widths;
  for (const TableRow& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i + 1 < row.size(); ++i)
      widths[i] = std::max(widths[i], display_width(printable(row[i].text)));
  }
  std::string text;
  for (const TableRow& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      text += (*this)(row[i]);
      if (i + 1 < row.size()) text.append(widths[i] + 2 - display_width(printable(row[i].text)), ' ');
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

bool is_terminal(int fd) {
  return isatty(fd) != 0 && get_env("TERM") != "dumb";
}

std::size_t display_width(std::string_view text) {
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(utf8);
  std::size_t width = 0;
  for (const wchar_t character : boost::locale::conv::utf_to_utf<wchar_t>(storable(text)))
    width += static_cast<std::size_t>(std::max(0, wcwidth(character)));
  uselocale(before);
  return width;
}

void emit(int fd, std::string_view text) {
  is_in_actions() ? emit_verbatim(fd, without_workflow_commands(text)) : emit_verbatim(fd, text);
}

void emit_verbatim(int fd, std::string_view text) {
  try {
    write_all(fd, text);
  } catch (const std::system_error& error) {
    if (fd == STDOUT_FILENO && error.code() != std::errc::broken_pipe && error.code() != std::errc::io_error) throw;
  }
}

void warn(const std::string& message) {
  const Painter paint = Painter::for_descriptor(STDERR_FILENO);
  emit(STDERR_FILENO, paint({"warning: ", Tone::doubtful}) + paint(message) + '\n');
}

}  // namespace fleet
