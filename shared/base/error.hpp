#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

namespace fleet {

/// Bad usage, config or request: the person asking can fix it. Exit code 2, HTTP 400.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Unwinds work whose stop token fired.
class Stopped : public std::runtime_error {
 public:
  Stopped() : std::runtime_error("interrupted") {}
};

[[noreturn]] inline void throw_errno(const std::string& action) {
  throw std::system_error(errno, std::generic_category(), action);
}

}  // namespace fleet
