#include "agent/devices/library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <stdexcept>

namespace fleet {

Library::Library(const Strings& names) {
  for (const auto& name : names) {
    handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    name_ = name;
    if (handle_ != nullptr) return;
  }
  throw std::runtime_error(fmt::format("no driver is installed: {} cannot be loaded", join(names, " or ")));
}

void* Library::find(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) throw std::runtime_error(fmt::format("{} is too old: it has no {}", name_, symbol));
  return address;
}

}  // namespace fleet
