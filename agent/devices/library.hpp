#pragma once

#include <string>

#include "shared/base/text.hpp"

namespace fleet {

/// A vendor's runtime. It is never closed, since runtimes keep threads of their own.
class Library {
 public:
  /// Loads the first of `names` that there is. Throws if there is none.
  explicit Library(const Strings& names);

  /// Throws if the runtime is too old to have it.
  void* find(const char* symbol) const;

 private:
  std::string name_;
  void* handle_ = nullptr;
};

}  // namespace fleet

// The function of that name, with the type that the vendor's header gives it. Headers rename functions by macro to pick
// a version, and the second step lets that happen first.
#define FLEET_IMPORT(library, function) FLEET_IMPORT_RENAMED(library, function)
#define FLEET_IMPORT_RENAMED(library, function) reinterpret_cast<decltype(&(function))>((library).find(#function))
