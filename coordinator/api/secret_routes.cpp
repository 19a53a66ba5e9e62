#include <fmt/core.h>

#include "coordinator/api/route.hpp"
#include "coordinator/store/secrets.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

std::string own_project(const Call& call) {
  std::string project = call.needed_query("project");
  call.caller.scope.require_project(project);
  return project;
}

Response list_secrets(const Call& call) {
  return document_response(call, "secrets.list", {own_project(call)});
}

Response store_secret(const Call& call) {
  NewSecret secret;
  try {
    secret = call.json().get<NewSecret>();
  } catch (const InputError&) {
    // The parser's message would quote the body.
    throw InputError("the body must be a JSON object of the strings project, name and value");
  }
  call.caller.scope.require_project(secret.project);
  const std::string link = secret.repository.empty() ? "" : ", for " + secret.repository;
  call.change("secret.set", secret.name + " of " + secret.project + link, [&](Transaction& transaction) {
    set_secret(transaction, secret, call.settings.secrets_key, call.caller.name);
  });
  return json_response(Json::object());
}

Response remove_secret(const Call& call) {
  const std::string project = own_project(call);
  const std::string& name = call.path_values.at(0);
  call.change("secret.delete", name + " of " + project, [&](Transaction& transaction) {
    if (transaction.run("secrets.delete", {project, name}).empty())
      throw HttpError(404, fmt::format("project '{}' has no secret '{}'", abridged(project, 200), abridged(name, 100)));
  });
  return json_response(Json::object());
}

}  // namespace

Routes secret_routes() {
  return {{"GET", "/secrets", Role::submitter, list_secrets},
          {"POST", "/secrets", Role::submitter, store_secret},
          {"DELETE", "/secrets/{name}", Role::submitter, remove_secret}};
}

}  // namespace fleet
