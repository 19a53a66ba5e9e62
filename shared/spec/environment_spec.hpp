#pragma once

#include "shared/base/environment.hpp"
#include "shared/base/members.hpp"
#include "shared/base/text.hpp"

namespace fleet {

/// The one that serves subjects which name none.
constexpr const char* kDefaultEnvironment = "default";

/// An environment that the config declares. Its parts are made in this order. Paths are from the config's folder.
struct EnvironmentSpec {
  std::string image;
  std::string pixi;
  std::string pixi_environment = kDefaultEnvironment;
  std::string conda;
  /// A version. Empty: the image's Python, or else the agent's.
  std::string python;
  /// That Python's own packages show through.
  bool system_packages = false;
  std::string pyproject;
  Strings extras;
  Strings groups;
  Strings requirements;
  Strings packages;
  Strings setup;
  /// Globs of further files that making it reads.
  Strings files;
  Variables variables;
  /// Only for making it.
  Strings secrets;
  double timeout = 3600;

  bool uses_pixi() const { return !pixi.empty() || !conda.empty(); }
  bool uses_uv() const { return !python.empty() || !pyproject.empty() || !requirements.empty() || !packages.empty(); }

  FLEET_MEMBERS(image, pixi, pixi_environment, conda, python, system_packages, pyproject, extras, groups, requirements,
                packages, setup, files, variables, secrets, timeout);
};

}  // namespace fleet
