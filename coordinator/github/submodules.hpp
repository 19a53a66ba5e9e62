#pragma once

#include <set>

#include "coordinator/github/context.hpp"
#include "coordinator/github/mirror.hpp"

namespace fleet::github {

/// Where a submodule is fetched from, given its URL in a repository at `parent`. Relative and SSH forms become HTTPS.
/// Throws InputError unless that lies on GitHub or under one of `others`.
std::string resolve_submodule_url(const std::string& url, const std::string& parent, const std::string& github,
                                  const Strings& others);

/// Opens the mirrors that one job needs, and decides which may use our credential.
class Remotes {
 public:
  Remotes(const Context& context, const Rules& rules, const Repository& repository)
      : context_(context), rules_(rules), repository_(repository) {}

  Mirror open_repository();
  Mirror open_submodule(const std::string& url, const Mirror& parent);
  /// From here on the credential serves only what it has served already, so that a fork cannot name a private
  /// repository and read it.
  void distrust() { trusts_ = false; }

 private:
  bool may_use_credential(const std::string& url) const;
  Mirror open(const std::string& url);

  const Context& context_;
  const Rules& rules_;
  const Repository& repository_;
  bool trusts_ = true;
  std::set<std::string> authorized_;
};

}  // namespace fleet::github
