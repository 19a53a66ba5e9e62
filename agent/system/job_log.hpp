#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "agent/system/masker.hpp"

namespace fleet {

/// What one attempt's programs print, masked, made storable and capped. Past the cap only the end is kept.
class JobLog {
 public:
  /// Gets each piece with the number of bytes before it.
  using Sink = std::function<void(std::int64_t offset, std::string text)>;

  explicit JobLog(Sink sink, Masker masker = {}) : sink_(std::move(sink)), masker_(std::move(masker)) {}

  void write(std::string_view bytes);
  /// A line of the agent's own.
  void remark(std::string_view text);
  /// Passes on what was held back.
  void finish();

 private:
  void write_masked(std::string_view bytes);
  void emit(std::string text);

  Sink sink_;
  Masker masker_;
  /// What may be the start of a secret.
  std::string undecided_;
  std::int64_t written_ = 0;
  std::int64_t dropped_ = 0;
  bool at_line_start_ = true;
  /// The start of a character that the next write completes, or past the cap, the latest output.
  std::string held_;
};

/// The last of a program's output, for explaining its end.
class OutputTail {
 public:
  void append(std::string_view bytes);
  std::string text() const;
  std::string last_line() const;
  /// With what it has dropped.
  std::int64_t total_bytes() const { return total_bytes_; }

 private:
  std::string bytes_;
  std::int64_t total_bytes_ = 0;
};

/// Moves what a non-blocking pipe holds into a log and a tail. False once the pipe is closed.
bool drain_output(int fd, JobLog& log, OutputTail& tail);

}  // namespace fleet
