#pragma once

#include <cstdint>

namespace fleet {

/// Logs to stderr, as lines of text or of JSON.
void start_logging(bool as_json);

struct LogIds {
  std::int64_t run = 0;
  std::int64_t attempt = 0;
};

/// While it lives, what its thread logs carries these ids.
class LogContext {
 public:
  explicit LogContext(LogIds ids);
  LogContext(const LogContext&) = delete;
  LogContext& operator=(const LogContext&) = delete;
  ~LogContext();

 private:
  LogIds outer_;
};

}  // namespace fleet
