#pragma once

#include "coordinator/github/client.hpp"

namespace fleet::github {

/// What each thread of the GitHub service works with.
struct Context {
  const Settings& settings;
  Database& database;
  Client& client;
  double no_agent_timeout = 0;
  std::stop_token stop;
};

/// When to try again, and whether the failure counts towards giving up. A rate limit does not.
struct Retry {
  int failures = 1;
  Seconds delay;
};

inline Retry plan_retry(const Settings& settings, const std::exception& error, int failures_before) {
  const auto* call = dynamic_cast<const CallError*>(&error);
  const std::optional<Seconds> pause = call != nullptr ? call->pause() : std::nullopt;
  return pause ? Retry{0, *pause} : Retry{1, settings.backoff(failures_before)};
}

}  // namespace fleet::github
