#pragma once

#include <stop_token>
#include <string>

#include "shared/base/files.hpp"

namespace fleet::github {

struct SetupOptions {
  std::string folder = ".";
  std::string public_url;
  std::string url = "https://github.com";
  /// Empty: the App belongs to whoever is signed in.
  std::string organization;
  /// For the page that the browser starts from and returns to.
  std::string listen = "127.0.0.1:7421";
};

/// Registers a GitHub App from a manifest, by way of its owner's browser, and writes its settings and secrets to a
/// folder.
void set_up_app(const SetupOptions& options, const std::stop_token& stop);

}  // namespace fleet::github
