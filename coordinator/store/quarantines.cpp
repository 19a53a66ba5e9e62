#include "coordinator/store/quarantines.hpp"

#include <fmt/core.h>

#include "coordinator/db/counters.hpp"
#include "coordinator/db/json_columns.hpp"
#include "coordinator/store/agents.hpp"
#include "coordinator/store/harms.hpp"

namespace fleet {
namespace {

constexpr std::size_t kLongestEvidence = 2000;

CardIdentity identify_card(const AgentProfile& agent, const Device& device) {
  return {agent.name, device.id, device.uuid, agent.host, agent.ephemeral, device.product, device.driver};
}

/// NVIDIA's ids and AMD's serial numbers are unique beyond their machine. Like machines share all others.
bool has_unique_id(const CardIdentity& card) {
  return card.device.starts_with("cuda:") || (card.device.starts_with("hip:") && card.uuid.starts_with("GPU-"));
}

std::string key_of(const std::string& pool, const CardIdentity& card) {
  if (!card.ephemeral || card.uuid.empty())
    return join({pool, "agent " + card.agent, card.uuid.empty() ? card.device : card.uuid}, "\n");
  // A scheduler's agents get new names.
  if (has_unique_id(card) || card.host.empty()) return pool + '\n' + card.uuid;
  return join({pool, "host " + card.host, card.uuid}, "\n");
}

std::string_view api_of(const CardIdentity& card) {
  return std::string_view(card.device).substr(0, card.device.find(':'));
}

void take_back_work(Transaction& transaction, std::int64_t agent, const Quarantine& quarantine, Suspects suspects) {
  const std::string why = "its device was quarantined: " + abridged(quarantine.evidence, 300);
  const Site site{quarantine.card.agent, quarantine.card.device};
  const std::string card = key_of(quarantine.pool, quarantine.card);
  const bool was_alone = runs_one_op(transaction, agent, site.device);
  const std::vector<OpenShard> shards = load_open_shards(transaction, agent);
  for (const Row& row :
       transaction.run("quarantines.runs_of_device", {quarantine.pool, site.agent, site.device, card})) {
    LockedRun run(transaction, row.integer("id"));
    if (run.finished()) continue;
    for (const OpenShard& shard : shards) {
      if (shard.run != run.id() || !shard.is_on(site.device)) continue;
      for (const OpenAttempt& attempt : run.open_attempts(shard.id)) {
        if (attempt.started && suspects == Suspects::running_cells && !attempt.dispute) {
          run.fault(attempt, {.reason = why}, Harm::device, was_alone);
        } else {
          run.release(attempt, why);
        }
      }
    }
    run.discard_work_of(site, card, why);
    run.publish();
  }
}

void tell_of_releases(Transaction& transaction, const Rows& released, const Actor& actor, const std::string& why) {
  for (const Row& row : released) {
    const std::string subject = fmt::format("{}/{} {}{}", row.text("pool"), row.text("agent"), row.text("device"), why);
    audit(transaction, actor, "device.release", subject);
    log_on_commit(transaction, {}, "released " + subject);
  }
}

}  // namespace

std::string key_of_card(const AgentProfile& agent, const Device& device) {
  return key_of(agent.pool, identify_card(agent, device));
}

bool Quarantine::covers(const AgentProfile& agent, const Device& device) const {
  // Where a card's host or address is unknown, any may be the one.
  constexpr std::string_view kNoAddress = "PCI-";
  CardIdentity seen = identify_card(agent, device);
  if (card.host.empty()) seen.host.clear();
  if (card.uuid == kNoAddress && seen.uuid.starts_with(kNoAddress) && api_of(seen) == api_of(card))
    seen.uuid = kNoAddress;
  return seen.uuid == card.uuid && key_of(agent.pool, seen) == key_of(pool, card);
}

std::vector<Quarantine> load_quarantines(Transaction& transaction) {
  std::vector<Quarantine> quarantines;
  for (const Row& row : transaction.run("quarantines.active")) {
    quarantines.push_back({row.integer("id"), row.text("pool"), json_column<CardIdentity>(row, "card"),
                           row.text("evidence"), row.text("since")});
  }
  return quarantines;
}

void quarantine_device(Transaction& transaction, std::int64_t agent, const AgentProfile& profile,
                       const Ailment& ailment, Suspects suspects, const Actor& actor) {
  const auto device = std::ranges::find(profile.devices, ailment.device, &Device::id);
  if (device == profile.devices.end())
    throw InputError(fmt::format("agent '{}' has no device '{}'", profile.name, abridged(ailment.device, 80)));
  if (trim(ailment.evidence).empty()) throw InputError("a quarantine needs evidence");
  // One that holds for several cards does not count, so that it can be replaced without a gap.
  const std::string key = key_of_card(profile, *device);
  const auto is_its_own = [&](const Quarantine& other) { return key_of(other.pool, other.card) == key; };
  if (std::ranges::any_of(load_quarantines(transaction), is_its_own)) return;

  const std::string evidence = abridged(trim(ailment.evidence), kLongestEvidence);
  const CardIdentity card = identify_card(profile, *device);
  transaction.run("quarantines.add", {profile.pool, json_param(card), evidence,
                                      suspects == Suspects::running_cells ? std::optional(agent) : std::nullopt, key});
  const std::string subject = fmt::format("{}/{} {}: {}", profile.pool, profile.name, device->id, evidence);
  audit(transaction, actor, "device.quarantine", subject);
  log_on_commit(transaction, {}, "quarantined " + subject);
  take_back_work(transaction, agent, {.pool = profile.pool, .card = card, .evidence = evidence}, suspects);
}

void release_quarantine(Transaction& transaction, std::int64_t id, const Actor& actor) {
  const Rows released = transaction.run("quarantines.release", {id, std::nullopt});
  if (released.empty()) throw HttpError(404, fmt::format("no quarantine {} is in force", id));
  tell_of_releases(transaction, released, actor, "");
}

void release_victims(Transaction& transaction, std::int64_t run, const std::vector<std::int64_t>& cells) {
  tell_of_releases(transaction, transaction.run("quarantines.release", {std::nullopt, cells}), {"coordinator"},
                   fmt::format(", since run {} was the cause", run));
}

}  // namespace fleet
