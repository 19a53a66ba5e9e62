#include "coordinator/github/outbox.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "coordinator/db/json_columns.hpp"
#include "coordinator/github/writes.hpp"
#include "shared/base/json.hpp"

namespace fleet::github {
namespace {

/// About a day of tries, which gives an owner time to grant a permission.
constexpr int kMostFailures = 50;

/// A check's conclusion without what GitHub may have refused, so that the check does not stay open. Nothing for any
/// other write.
std::optional<Write> strip_conclusion(Write write) {
  const Json plain{{"title", "See the run"}, {"summary", "GitHub refused the report; `fleetctl doctor` says why."}};
  Json body = parse_json(write.body);
  if (write.kind != Write::Kind::check || !body.contains("conclusion") || body["output"] == plain) return std::nullopt;
  body["output"] = plain;
  body.erase("actions");
  write.body = dump_json(body);
  return write;
}

void record_failure(const Context& context, const Row& due, int failures, const std::exception& error) {
  const std::int64_t id = due.integer("id");
  const auto* call = dynamic_cast<const CallError*>(&error);
  const int status = call != nullptr ? call->status() : 0;
  const Retry retry = plan_retry(context.settings, error, failures);
  if (status == 400 || status == 410 || status == 422 || failures + retry.failures >= kMostFailures) {
    spdlog::error("a write to GitHub is given up: {}", printable(error.what()));
    context.database.transact([&](Transaction& transaction) {
      transaction.run("outbox.abandon", {id, storable(error.what())});
      if (const auto plain = strip_conclusion(json_column<Write>(due, "write")); plain && status == 422)
        enqueue(transaction, json_column<Repository>(due, "facts"), *plain);
    });
  } else {
    spdlog::warn("a write to GitHub waits {:.0f} s: {}", retry.delay.count(), printable(error.what()));
    context.database.run("outbox.postpone", {id, retry.failures - 1, retry.delay.count(), storable(error.what())});
  }
}

bool send_next(const Context& context) {
  const Rows due = context.database.transact([&](Transaction& transaction) {
    Rows rows = transaction.run("outbox.next");
    if (rows.empty()) return rows;
    const double doubt = context.settings.backoff(rows.front().count("attempts")).count();
    // A newer comment may have taken its place meanwhile.
    return transaction.run("outbox.postpone", {rows.front().integer("id"), 1, doubt, std::nullopt}).empty() ? Rows{}
                                                                                                            : rows;
  });
  if (due.empty()) return false;
  const std::int64_t id = due.front().integer("id");
  const int failures = due.front().count("attempts");
  try {
    const auto held = make_write(context, json_column<Repository>(due.front(), "facts"),
                                 json_column<Write>(due.front(), "write"), failures > 0);
    context.database.transact([&](Transaction& transaction) {
      if (held) transaction.run("outbox.save_object", {held->key, held->id, held->annotations});
      transaction.run("outbox.delete", {id});
    });
  } catch (const Stopped&) {
    throw;
  } catch (const std::exception& error) {
    record_failure(context, due.front(), failures, error);
  }
  sleep_for(context.settings.write_interval, context.stop);
  return true;
}

}  // namespace

void enqueue(Transaction& transaction, const Repository& repository, const Write& write) {
  const std::string lane = fmt::format("{} {} {}", repository.id, name_of(write.kind),
                                       write.target != 0 ? std::to_string(write.target) : write.commit);
  if (write.kind == Write::Kind::comment) transaction.run("outbox.drop_untried", {lane});
  transaction.run("outbox.add", {repository.id, lane, json_param(write)});
}

bool send_next_write(const Context& context) {
  return try_exclusively(context.database, "outbox", [&] { return send_next(context); });
}

}  // namespace fleet::github
