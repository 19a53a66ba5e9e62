#include "coordinator/github/inbox.hpp"

#include <spdlog/spdlog.h>

#include "coordinator/db/json_columns.hpp"
#include "coordinator/github/handlers.hpp"

namespace fleet::github {
namespace {

/// Some hours' worth, which outlasts an outage of GitHub.
constexpr int kMostDeliveryFailures = 16;
/// A refusal, such as a 404, is seldom taken back, unless it is for want of a permission.
constexpr int kMostRefusals = 3;
/// Nearly two minutes' worth.
constexpr int kMostLooks = 3;

void handle(const Context& context, const Row& delivery) {
  auto event = json_column<Event>(delivery, "event");
  if (event.kind == Event::Kind::nightly) event.repository = context.client.look_up(event.repository);
  const int looks = delivery.count("looks");
  const bool is_last_look = looks >= kMostLooks;
  const Rules* rules = context.settings.rules_for(event.repository.name);
  const Reaction react = rules != nullptr ? prepare_reaction(context, *rules, event, is_last_look) : Reaction();
  const Handling handling = context.database.transact([&](Transaction& transaction) {
    save_repository(transaction, event.repository);
    Handling done = react ? react(transaction) : Handling{"the repository is not served"};
    if (done.waits || (done.look_again && !is_last_look)) {
      transaction.run("deliveries.postpone",
                      {delivery.integer("id"), 0, done.waits ? 0 : 1, context.settings.backoff(looks).count()});
    } else {
      transaction.run("deliveries.finish", {delivery.integer("id"), storable(done.outcome), false});
    }
    return done;
  });
  spdlog::info("delivery {}: {} in {}: {}", printable(delivery.text("guid")), name_of(event.kind),
               event.repository.name, printable(handling.outcome));
}

void record_failed_delivery(const Context& context, const Row& delivery, const std::exception& error) {
  const auto* call = dynamic_cast<const CallError*>(&error);
  const Retry retry = plan_retry(context.settings, error, delivery.count("attempts"));
  const bool is_final = call != nullptr && !call->is_transient() && call->status() != 401 && call->status() != 403;
  const bool gives_up =
      delivery.count("attempts") + retry.failures >= (is_final ? kMostRefusals : kMostDeliveryFailures);
  spdlog::warn("delivery {} {}: {}", printable(delivery.text("guid")), gives_up ? "is given up" : "waits",
               printable(error.what()));
  context.database.transact([&](Transaction& transaction) {
    gives_up ? transaction.run("deliveries.finish", {delivery.integer("id"), storable(error.what()), true})
             : transaction.run("deliveries.postpone", {delivery.integer("id"), retry.failures, 0, retry.delay.count()});
  });
}

}  // namespace

bool store_delivery(Database& database, const std::string& guid, const std::optional<Event>& event) {
  const std::optional<std::string> stored = event ? std::optional(json_param(*event)) : std::nullopt;
  return !database.run("deliveries.add", {guid, stored}).empty();
}

std::optional<Event> read_delivery(const Settings& settings, std::string_view event, const Json& payload) {
  std::optional<Event> parsed = parse_event(event, payload);
  if (!parsed || settings.rules_for(parsed->repository.name) != nullptr) return parsed;
  spdlog::info("{} in {} is ignored, since no [[repositories]] table matches that name", name_of(parsed->kind),
               parsed->repository.name);
  return std::nullopt;
}

bool handle_next_delivery(const Context& context) {
  return try_exclusively(context.database, "inbox", [&] {
    const Rows due = context.database.run("deliveries.next");
    try {
      if (!due.empty()) handle(context, due.front());
    } catch (const Stopped&) {
      throw;
    } catch (const std::exception& error) {
      record_failed_delivery(context, due.front(), error);
    }
    return !due.empty();
  });
}

}  // namespace fleet::github
