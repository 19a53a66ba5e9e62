#include <fmt/core.h>

#include "coordinator/api/route.hpp"
#include "coordinator/store/run_reports.hpp"
#include "coordinator/store/snapshots.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

constexpr int kMostPerAttempt = 512;
constexpr std::int64_t kMostBytesPerAttempt = std::int64_t{1} << 30U;

Response upload_artifact(const Call& call) {
  const std::string name = call.query("name").value_or("");
  require_name("an artifact's name", name);
  const std::int64_t attempt = call.path_number(0, "an attempt's id");
  call.database.transact([&](Transaction& transaction) {
    const Rows held =
        transaction.run("artifacts.count_if_held", {attempt, call.query("token").value_or(""), call.caller.credential});
    if (held.empty()) throw HttpError(409, "the agent holds no such attempt");
    if (held.front().count("artifacts") >= kMostPerAttempt)
      throw InputError(fmt::format("an attempt may have {} artifacts at most", kMostPerAttempt));
    if (held.front().integer("bytes") + std::ssize(call.body) > kMostBytesPerAttempt)
      throw InputError("an attempt's artifacts may be 1 GiB at most");
    transaction.run("snapshots.keep_all");
    store_blob(transaction, call.body);
    transaction.run("artifacts.add", {attempt, name, sha256(call.body)});
  });
  return json_response(Json::object());
}

Rows find_artifacts(Transaction& transaction, const Call& call, std::optional<std::int64_t> id) {
  require_run(transaction, call.run());
  return transaction.run("artifacts.of_run", {call.run(), id});
}

Response show_artifacts(const Call& call) {
  std::vector<Artifact> artifacts;
  for (const Row& row : call.database.transact(find_artifacts, call, std::nullopt))
    artifacts.push_back({row.integer("id"), row.text("op"), row.text("dtype"), row.text("arch"), row.text("name"),
                         row.integer("size")});
  return json_response({{"artifacts", artifacts}});
}

Response download_artifact(const Call& call) {
  return call.database.transact([&](Transaction& transaction) {
    const Rows found = find_artifacts(transaction, call, call.path_number(1, "an artifact's id"));
    if (found.empty()) throw HttpError(404, "the run has no such artifact");
    return Response{
        200, load_blob(transaction, {.digest = found.front().text("digest"), .size = found.front().integer("size")}),
        "application/octet-stream"};
  });
}

}  // namespace

Routes artifact_routes() {
  return {{"POST", "/agent/attempts/{id}/artifacts", Role::agent, upload_artifact, kMaxFileBytes},
          {"GET", "/runs/{id}/artifacts", Role::reader, show_artifacts},
          {"GET", "/runs/{id}/artifacts/{artifact}", Role::reader, download_artifact}};
}

}  // namespace fleet
