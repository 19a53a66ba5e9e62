#pragma once

#include <set>

#include "cli/project/shell_script.hpp"

namespace fleet {

/// Rules and variables, as far as they can be known without make, which would run `$(shell ...)` even in a dry run.
class Makefile {
 public:
  explicit Makefile(std::string text);

  /// In the order written.
  const Strings& targets() const { return targets_; }
  /// With those of its prerequisites, and of the targets that it makes in turn.
  ShellCommands commands(const std::string& target) const;

 private:
  struct Rule {
    Strings prerequisites;
    Strings recipe;
    /// Those that hold only for this target.
    Strings assignments;
  };

  bool read_assignment(std::string_view line, bool is_conditional);
  Strings read_rule(const std::string& line);
  std::string expand(std::string_view text, int depth = 0) const;
  std::string value_of(const std::string& name, int depth) const;
  void collect(const std::string& target, std::set<std::string>& seen, ShellCommands& commands) const;

  Variables values_{{"MAKE", "make"}, {"CURDIR", "."}, {"PWD", "."}, {"shell pwd", "."}};
  bool includes_others_ = false;
  Strings exported_;
  Strings targets_;
  std::map<std::string, Rule> rules_;
};

/// The targets that a command asks of the Makefile at the top of the tree.
Strings targets_made_by(const ShellCommand& command);

}  // namespace fleet
