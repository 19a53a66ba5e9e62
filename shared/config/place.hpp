#pragma once

#include "shared/base/error.hpp"

namespace fleet {

/// Where a part of a config is written.
struct ConfigPlace {
  /// A file's name, or an argument of --set.
  std::string source;
  /// 0 for an argument.
  int line = 0;

  /// "fleet.toml:12"
  std::string text() const { return line > 0 ? source + ':' + std::to_string(line) : source; }
};

struct ConfigError : InputError {
  ConfigError(const ConfigPlace& place, const std::string& message)
      : InputError(place.text() + ": " + message), where(place) {}

  ConfigPlace where;
};

}  // namespace fleet
