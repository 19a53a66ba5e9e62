#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/github/settings.hpp"
#include "coordinator/store/tokens.hpp"
#include "shared/base/json_fwd.hpp"
#include "shared/daemon/http/message.hpp"
#include "shared/daemon/http/target.hpp"

namespace fleet {

struct ApiSettings {
  double lease_seconds = 10;
  double no_agent_timeout = 300;
  /// The hash of an admin's token that the database does not hold; empty if there is none.
  std::string bootstrap_credential;
  std::optional<github::Settings> github;
  bool anonymous_read = false;
  /// Where reruns go that name no pool; empty for that of their run.
  std::string rerun_pool;
  /// Requests a second, for each token that is no agent's, and for each address without one.
  double rate_limit = 200;
  /// The file of the key that secrets are encrypted with.
  std::string secrets_key;
};

class Dispatcher;

std::int64_t parse_id(const std::string& text, const char* what);
/// For routes under /runs/{id}.
std::int64_t run_in(const Strings& path_values);

/// One request, admitted.
struct Call {
  Database& database;
  Dispatcher& dispatcher;
  const ApiSettings& settings;
  const Principal& caller;
  /// What stood for the route's braces.
  const Strings& path_values;
  const Target& target;
  const RequestHead& head;
  const std::string& body;
  /// The request has been held, and is being asked again.
  bool again = false;

  Actor actor() const { return {caller.name, head.peer}; }
  /// Makes a change, and enters it in the audit log.
  void change(const char* action, const std::string& subject, const std::function<void(Transaction&)>& work) const;
  /// An empty body reads as an empty object.
  Json json() const;
  /// Throws InputError, about `what`, unless that value of the path is a whole number.
  std::int64_t path_number(std::size_t index, const char* what) const { return parse_id(path_values.at(index), what); }
  std::int64_t run() const { return run_in(path_values); }
  std::optional<std::string> query(const std::string& name) const;
  /// Throws InputError if the parameter is missing.
  std::string needed_query(const std::string& name) const;
  /// Throws InputError unless the parameter is missing, or a whole number from 0 to `most`.
  std::int64_t query_number(const std::string& name, std::int64_t fallback, std::int64_t most) const;
  /// The same, for a parameter without a default or a limit.
  std::optional<std::int64_t> query_id(const std::string& name) const;
};

struct Route {
  std::string method;
  std::string path;
  /// Unset: open to anyone.
  std::optional<Role> role;
  Response (*handle)(const Call&) = nullptr;
  std::size_t body_limit = std::size_t{1} << 20U;
  /// For a route that holds requests: what they wait for, given the path's values and the body.
  std::string (*topic)(const Strings&, const std::string&) = nullptr;
  /// Closed to anonymous readers.
  bool is_private = false;
};

using Routes = std::vector<Route>;

Response json_response(const Json& body, int status = 200);
/// The column "document" of a statement that writes the whole reply.
Response document_response(const Call& call, std::string_view statement, std::initializer_list<Param> parameters = {});
std::string topic_of_run(const Strings& path_values, const std::string& body);

Routes agent_routes();
Routes artifact_routes();
Routes flaky_routes();
Routes fleet_routes();
Routes github_routes();
Routes history_routes();
Routes reuse_routes();
Routes run_routes();
Routes secret_routes();
Routes session_routes();
Routes snapshot_routes();
Routes view_routes();
/// These lie at the top, and not below /api/v1.
Routes operations_routes();

}  // namespace fleet
