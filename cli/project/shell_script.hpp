#pragma once

#include "shared/base/environment.hpp"
#include "shared/base/text.hpp"

namespace fleet {

/// Stands in a word for what only running the script would tell.
constexpr char kUnknownText = '\x01';

inline bool is_known(std::string_view word) {
  return word.find(kUnknownText) == std::string_view::npos;
}

struct ShellCommand {
  Strings words;
  /// Those that it is started with.
  Variables variables;
  /// From the top of the tree.
  std::string folder;
  /// What it runs is listed after it.
  bool is_followed = false;
};

using ShellCommands = std::vector<ShellCommand>;

/// The programs that a script names, whatever conditions they stand under. It starts as `start` does.
ShellCommands read_shell_script(std::string_view script, const ShellCommand& start = {});

/// A line that the shell reads as these words. A `*` in a path is left for it to expand.
std::string shell_line(const Strings& words);

/// Words for a notice, with "..." for what is unknown or secret.
std::string shown_line(Strings words);

}  // namespace fleet
