#pragma once

#include "shared/protocol/runs.hpp"

namespace fleet {

/// What a report of a run says besides the run.
struct MarkdownContext {
  /// Empty: no link.
  std::string run_url;
  /// Ops that the change does not touch.
  Strings left_out;
  Strings notices;
  /// It stands where `/fleet` commands are heard.
  bool takes_commands = false;
  /// By dtype, the ops that a quick run did not test in it.
  std::map<std::string, Strings> dtypes_left_out;
};

/// The most that format_markdown() returns, which leaves room within GitHub's limits for a few more lines.
constexpr std::size_t kMarkdownBytes = 60'000;

/// "Failed: 34 passed, 2 failed". It holds none of the user's text.
std::string headline_of(const RunReport& run);

/// A finished run: the verdict, the matrix, new failures with a command for each, regressions, and then the rest.
std::string format_markdown(const RunReport& run, const MarkdownContext& context);

/// A sentence about ops that did not run, or nothing if there are none.
std::string describe_left_out(const Strings& ops);

/// A section, or nothing if there are none.
std::string format_notices(const Strings& notices);

}  // namespace fleet
