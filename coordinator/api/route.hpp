#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/github/settings.hpp"
#include "coordinator/http/message.hpp"
#include "coordinator/http/target.hpp"
#include "coordinator/store/tokens.hpp"
#include "shared/base/json_fwd.hpp"

namespace fleet {

struct ApiSettings {
  double lease_seconds = 10;
  double no_agent_timeout = 300;
  /// The hash of an admin's token that the database does not hold; empty if there is none.
  std::string bootstrap_credential;
  std::optional<github::Settings> github;
};

std::int64_t parse_id(const std::string& text, const char* what);

/// One request, admitted.
struct Call {
  Database& database;
  const ApiSettings& settings;
  const Principal& caller;
  /// What stood for the route's braces.
  const Strings& path_values;
  const Target& target;
  const RequestHead& head;
  const std::string& body;
  /// The request has been held, and is being asked again.
  bool again = false;

  /// An empty body reads as an empty object.
  Json json() const;
  /// Empty if there is none. `name` is in lower case.
  std::string header(const std::string& name) const { return head.headers.contains(name) ? head.headers.at(name) : ""; }
  /// Throws InputError, about `what`, unless that value of the path is a whole number.
  std::int64_t path_number(std::size_t index, const char* what) const { return parse_id(path_values.at(index), what); }
  std::optional<std::string> query(const std::string& name) const;
  /// Throws InputError unless the parameter is missing, or a whole number from 0 to `most`.
  std::int64_t query_number(const std::string& name, std::int64_t fallback, std::int64_t most) const;
};

struct Route {
  std::string method;
  /// Below /api/v1.
  std::string path;
  /// Unset: open to anyone.
  std::optional<Role> role;
  Response (*handle)(const Call&) = nullptr;
  std::size_t body_limit = std::size_t{1} << 20U;
  /// For a route that holds requests: what they wait for, given the path's values.
  std::string (*topic)(const Strings&) = nullptr;
};

using Routes = std::vector<Route>;

Response json_response(const Json& body, int status = 200);

Routes agent_routes();
Routes artifact_routes();
Routes github_routes();
Routes history_routes();
Routes run_routes();
Routes snapshot_routes();

}  // namespace fleet
