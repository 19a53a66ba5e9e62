#include "coordinator/github/catch_up.hpp"

#include <fmt/chrono.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>

#include "coordinator/github/inbox.hpp"
#include "shared/base/json.hpp"

namespace fleet::github {
namespace {

/// GitHub keeps deliveries for 3 days, and Enterprise Server for 7.
constexpr Seconds kLongestMemory{7 * 24 * 3600};
/// A delivery can enter the log late.
constexpr Seconds kOverlap{3600};

std::time_t seconds_since_epoch(Seconds from_now) {
  return std::chrono::system_clock::to_time_t(std::chrono::system_clock::now()) +
         static_cast<std::time_t>(from_now.count());
}

bool is_stored(const Context& context, const std::string& guid) {
  return !context.database.run("deliveries.find", {guid}).empty();
}

/// The log is read unfiltered, since its filter for failures leaves out those that got no reply.
void recover_from(const Context& context, const std::string& webhook) {
  const std::string mark = "recovered " + webhook;
  const Clock::time_point start = Clock::now();
  const Seconds reach = time_until(context.database, mark).value_or(-kLongestMemory) - kOverlap;
  const std::string oldest = fmt::format("{:%FT%T}", fmt::gmtime(seconds_since_epoch(reach)));
  std::set<std::string> seen;
  std::vector<Json> missed;
  context.client.for_each(nullptr, webhook + "/deliveries", [&](const Json& entry) {
    const bool is_latest_try = seen.insert(text_at(entry, "/guid")).second;
    if (is_latest_try && number_at(entry, "/status_code") / 100 != 2 &&
        is_of_interest(text_at(entry, "/event"), text_at(entry, "/action")))
      missed.push_back(entry);
    return text_at(entry, "/delivered_at") >= oldest;
  });
  std::ranges::reverse(missed);
  for (const Json& entry : missed) {
    const std::string guid = text_at(entry, "/guid");
    if (is_stored(context, guid)) continue;
    const Json delivery =
        context.client.find(nullptr, fmt::format("{}/deliveries/{}", webhook, number_at(entry, "/id")));
    std::optional<Event> event;
    try {
      if (!delivery.is_null())
        event = read_delivery(context.settings, text_at(entry, "/event"),
                              delivery.value("/request/payload"_json_pointer, Json()));
    } catch (const InputError& error) {
      spdlog::warn("delivery {} cannot be read: {}", printable(guid), printable(error.what()));
    }
    if (store_delivery(context.database, guid, event) && event)
      spdlog::info("delivery {} was missed, and is recovered", printable(guid));
  }
  set_time(context.database, mark, -since(start));
}

void recover_all(const Context& context) {
  if (context.settings.is_app()) return recover_from(context, "/app/hook");
  for (const Repository& repository : list_repositories(context.database, context.settings)) {
    try {
      const std::string webhook = find_webhook(context.client, context.settings, repository);
      if (!webhook.empty()) recover_from(context, webhook);
    } catch (const CallError& error) {
      spdlog::warn("cannot look for missed deliveries of {}: {}", repository.name, printable(error.what()));
    }
  }
}

}  // namespace

void recover_deliveries(const Context& context) {
  try_exclusively(context.database, "recovery", [&] {
    if (time_until(context.database, "next recovery").value_or(Seconds(0)).count() > 0) return false;
    set_time(context.database, "next recovery", context.settings.recovery_interval);
    recover_all(context);
    return true;
  });
}

void schedule_nightly_runs(const Context& context) {
  for (const Repository& repository : list_repositories(context.database, context.settings)) {
    const Rules* rules = context.settings.rules_for(repository.name);
    if (rules == nullptr || !rules->nightly) continue;
    const std::string guid = fmt::format("nightly {} {:%F}", lower(repository.name),
                                         fmt::gmtime(seconds_since_epoch(-Seconds(*rules->nightly))));
    if (!is_stored(context, guid)) store_delivery(context.database, guid, Event{Event::Kind::nightly, repository});
  }
}

std::string find_webhook(Client& client, const Settings& settings, const Repository& repository) {
  std::string path;
  client.for_each(nullptr, repository.path("/hooks"), [&](const Json& hook) {
    if (text_at(hook, "/config/url") == settings.webhook_url())
      path = repository.path(fmt::format("/hooks/{}", number_at(hook, "/id")));
    return path.empty();
  });
  return path;
}

}  // namespace fleet::github
