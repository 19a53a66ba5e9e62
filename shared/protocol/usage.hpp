#pragma once

#include <map>
#include <set>

#include "shared/protocol/suite.hpp"

// What a job has used. Paths go from the snapshot's root. fleet_runner/usage.py gathers it.

namespace fleet {

/// Code that runs though no code of the project's names it.
struct CodeRoot {
  std::string path;
  /// Empty: the whole module.
  std::string name;

  auto operator<=>(const CodeRoot&) const = default;
  FLEET_MEMBERS(path, name);
};

/// It read a `file`, listed a `folder`, got at a `module` by its name as text, or did what cannot be followed.
FLEET_ENUM(TouchKind, file, folder, module, everything);

struct Touch {
  TouchKind kind = TouchKind::everything;
  std::string path;
  /// The project's lines that were under way. Without any, all code in the process rests on it.
  std::vector<Location> places;

  auto operator<=>(const Touch&) const = default;
  FLEET_MEMBERS(kind, path, places);
};

/// A Triton kernel with the types, constants and options that it was compiled for.
struct Specialisation {
  /// The file of the test that asked for it; empty for an op.
  std::string unit;
  /// Those that its source is in.
  Strings files;
  /// Only fleet_runner/specialisations.py reads it.
  std::string text;

  auto operator<=>(const Specialisation&) const = default;
  FLEET_MEMBERS(unit, files, text);
};

/// Something in memory that is otherwise after a file's tests than before them.
struct StateChange {
  std::string file;
  std::string name;
  /// The module that holds it; empty for the state of a library or of the process.
  std::string holder;

  auto operator<=>(const StateChange&) const = default;
  FLEET_MEMBERS(file, name, holder);
};

struct Usage {
  std::set<std::string> modules;
  /// Those of them that pytest's collection did not load.
  std::set<std::string> late_modules;
  std::set<std::string> search_path;
  std::set<CodeRoot> roots;
  std::set<Touch> touches;
  /// Whole paths on the machine. Of one that ends in a slash, only the names in it count.
  std::set<std::string> outside;
  /// How often Python has opened each file.
  std::map<std::string, std::int64_t> opens;
  std::set<Specialisation> specialisations;
  std::set<StateChange> state_changes;
  double compiling_seconds = 0;
  /// Of pytest, which tells all of this at its end.
  int ended_sessions = 0;
  /// Tests of two files have used one file that is written as they run.
  bool has_files_in_common = false;

  /// Past a limit it stops growing, and stands for everything.
  void add(Usage more);
  FLEET_MEMBERS(modules, late_modules, search_path, roots, touches, outside, opens, specialisations, state_changes,
                compiling_seconds, ended_sessions, has_files_in_common);
};
FLEET_DECLARE_JSON(Usage);

}  // namespace fleet
