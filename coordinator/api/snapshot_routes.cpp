#include <fmt/core.h>

#include "coordinator/api/route.hpp"
#include "coordinator/store/snapshots.hpp"
#include "shared/base/json.hpp"
#include "shared/snapshot/pack.hpp"

namespace fleet {
namespace {

constexpr std::size_t kMaxPackBytes = kMaxFileBytes + (1U << 20U);

Response offer(const Call& call) {
  const auto manifest = call.json().get<Manifest>();
  const SnapshotOffer offered = call.database.transact(offer_snapshot, manifest, call.caller.scope.project);
  return json_response({{"id", offered.id}, {"missing", offered.missing}});
}

Response upload_blobs(const Call& call) {
  const std::vector<std::string_view> contents = unpack(call.body);
  call.database.transact([&](Transaction& transaction) {
    for (const std::string_view content : contents) store_blob(transaction, content, call.caller.scope.project);
  });
  return json_response({{"stored", contents.size()}});
}

Response show_receipt(const Call& call) {
  const std::string& snapshot = call.path_values.at(0);
  call.database.transact(require_fresh_snapshot, snapshot, call.caller.scope.project);
  return json_response({{"id", snapshot}});
}

std::shared_ptr<const Manifest> leased_manifest(Transaction& transaction, const Call& call) {
  const std::string& snapshot = call.path_values.at(0);
  if (call.caller.role != Role::admin && !is_leased_to(transaction, snapshot, call.caller.credential)) {
    throw HttpError(403, "an agent may read only a snapshot of which it holds a shard");
  }
  return load_manifest(transaction, snapshot);
}

Response show_snapshot(const Call& call) {
  return {.body = text_of(*call.database.transact(leased_manifest, call))};
}

Response download_files(const Call& call) {
  Strings paths;
  read_member(call.json(), "paths", paths);
  return call.database.transact([&](Transaction& transaction) {
    const auto manifest = leased_manifest(transaction, call);
    Response response{.content_type = kPackType};
    for (const auto& path : paths) {
      const SnapshotFile* file = manifest->resolve(path);
      if (file == nullptr) throw HttpError(404, fmt::format("the snapshot has no file '{}'", abridged(path, 300)));
      if (response.body.size() + static_cast<std::size_t>(file->size) > kMaxPackBytes)
        throw InputError("ask for fewer files at once");
      append_to_pack(response.body, load_blob(transaction, *file));
    }
    return response;
  });
}

}  // namespace

Routes snapshot_routes() {
  return {{"POST", "/snapshots", Role::submitter, offer, std::size_t{128} << 20U},
          {"POST", "/blobs", Role::submitter, upload_blobs, kMaxPackBytes},
          {"GET", "/snapshots/{id}/receipt", Role::submitter, show_receipt},
          {"GET", "/snapshots/{id}", Role::agent, show_snapshot},
          {"POST", "/snapshots/{id}/files", Role::agent, download_files, std::size_t{4} << 20U}};
}

}  // namespace fleet
