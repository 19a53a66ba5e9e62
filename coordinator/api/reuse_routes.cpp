// Routes by which an agent gets what earlier runs have left: verdicts, and compiled results.

#include "coordinator/api/route.hpp"
#include "coordinator/store/reuse.hpp"
#include "coordinator/store/snapshots.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"
#include "shared/snapshot/pack.hpp"

namespace fleet {
namespace {

/// For each project and arch. An agent that is new fetches it all.
constexpr std::int64_t kMostCompiledBytes = std::int64_t{2} << 30U;
constexpr int kMostCompiledEntries = 20'000;
constexpr std::size_t kLargestBatch = 3 * kLargestCompiledEntry;

template <typename Work>
Response for_held_run(const Call& call, Work work) {
  return call.database.transact([&](Transaction& transaction) {
    return work(transaction, require_held_run(transaction, call.run(), call.caller.credential));
  });
}

Response show_precedents(const Call& call) {
  const auto question = call.json().get<PrecedentQuestion>();
  return for_held_run(call, [&](Transaction& transaction, const HeldRun& run) {
    return json_response(find_precedents(transaction, run, question));
  });
}

Response show_differences(const Call& call) {
  const auto from = member_or<std::string>(call.json(), "from", "");
  const auto to = member_or<std::string>(call.json(), "to", "");
  return for_held_run(call, [&](Transaction& transaction, const HeldRun& run) {
    if (!is_leased_to(transaction, to, call.caller.credential))
      throw HttpError(403, "an agent may read only a snapshot of which it holds a shard");
    return json_response(find_differences(transaction, run, from, to));
  });
}

Response show_recipes(const Call& call) {
  const auto cell = call.json().get<PrecedentQuestion>();
  return for_held_run(call, [&](Transaction& transaction, const HeldRun& run) {
    const Rows rows = transaction.run("compiled.recipes", {run.realm, cell.arch, cell.op, name_of(cell.dtype)});
    return Response{.body = rows.at(0).text("document")};
  });
}

Response show_compiled(const Call& call) {
  return for_held_run(call, [&](Transaction& transaction, const HeldRun& run) {
    const Rows rows = transaction.run("compiled.stock", {run.realm, call.needed_query("arch")});
    return Response{.body = rows.at(0).text("document")};
  });
}

Response download_compiled(const Call& call) {
  const auto names = member_or<Strings>(call.json(), "names", {});
  const std::string arch = call.needed_query("arch");
  return for_held_run(call, [&](Transaction& transaction, const HeldRun& run) {
    Response response{.content_type = kPackType};
    for (const auto& name : names) {
      if (response.body.size() > kLargestBatch) throw InputError("ask for fewer entries at once");
      transaction.run("compiled.drop", {run.realm, arch, name});
      const Rows found = transaction.run("compiled.content", {run.realm, arch, name});
      append_to_pack(response.body, found.empty() ? "" : from_hex(found.front().text("content")));
    }
    return response;
  });
}

Response upload_compiled(const Call& call) {
  const std::vector<std::string_view> parts = unpack(call.body);
  const std::string arch = call.needed_query("arch");
  if (parts.size() % 2 != 0) throw InputError("each entry needs a name and a content");
  return for_held_run(call, [&](Transaction& transaction, const HeldRun& run) {
    if (!run.trusted) throw HttpError(403, "what an untrusted run has compiled is not shared");
    transaction.run("compiled.take_turn", {run.realm});
    for (std::size_t i = 0; i < parts.size(); i += 2) {
      const std::string name(parts[i]);
      const std::string_view content = parts[i + 1];
      require_name("an entry's name", name);
      transaction.run("compiled.add", {run.realm, arch, name, sha256(content), content.size(), to_hex(content)});
    }
    transaction.run("compiled.trim", {run.realm, arch, kMostCompiledBytes, kMostCompiledEntries});
    return json_response({{"stored", parts.size() / 2}});
  });
}

}  // namespace

Routes reuse_routes() {
  return {{"POST", "/agent/runs/{id}/precedents", Role::agent, show_precedents},
          {"POST", "/agent/runs/{id}/differences", Role::agent, show_differences},
          {"POST", "/agent/runs/{id}/recipes", Role::agent, show_recipes},
          {"GET", "/agent/runs/{id}/compiled", Role::agent, show_compiled},
          {"POST", "/agent/runs/{id}/compiled", Role::agent, upload_compiled, kLargestBatch},
          {"POST", "/agent/runs/{id}/compiled/fetch", Role::agent, download_compiled}};
}

}  // namespace fleet
