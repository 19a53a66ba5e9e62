#include "coordinator/store/dealer.hpp"

#include <algorithm>

#include "coordinator/db/counters.hpp"
#include "coordinator/db/events.hpp"
#include "coordinator/db/json_columns.hpp"
#include "coordinator/schedule/policy.hpp"
#include "coordinator/schedule/teams.hpp"
#include "coordinator/store/quarantines.hpp"
#include "shared/base/digest.hpp"

namespace fleet {
namespace {

/// A build holds no slot, but it does take the machine's cores.
constexpr int kMostBuildsPerDevice = 2;

int count_shards(const Asker& asker, const Device& device, ShardPhase phase,
                 std::optional<std::int64_t> run = std::nullopt) {
  return static_cast<int>(std::ranges::count_if(asker.shards, [&](const OpenShard& shard) {
    return shard.is_on(device.id) && shard.phase == phase && run.value_or(shard.run) == shard.run;
  }));
}

using Team = std::vector<const Device*>;

Team find_team(const Asker& asker, const AgentProfile& agent, const WaitingQueue& queue,
               const std::vector<Candidate>& candidates) {
  const int size = queue.demand.requirements.gpus;
  if (size < 2 || queue.cells == 0 || queue.at_limit() || queue.pool != asker.pool) return {};
  return choose_team(agent, candidates, size, [&](const Device& device) {
    int load = 0;
    // Another team's cell is likely to take longest.
    for (const OpenShard& shard : asker.shards)
      load += shard.is_on(device.id) ? 1 + (100 * static_cast<int>(shard.companions.size())) : 0;
    return load;
  });
}

bool is_free(const Asker& asker, const Team& team) {
  return std::ranges::none_of(asker.shards, [&](const OpenShard& shard) {
    return shard.is_alone || std::ranges::any_of(team, [&](const Device* device) { return shard.is_on(device->id); });
  });
}

/// While a team's environment or build is being made, its devices are of use to others.
bool is_kept_for_team(const Asker& asker, const Device& device) {
  return contains(asker.reserved, device.id) || std::ranges::any_of(asker.shards, [&](const OpenShard& shard) {
           return !shard.companions.empty() && shard.phase == ShardPhase::running && shard.is_on(device.id);
         });
}

struct ChosenCell {
  std::int64_t id = 0;
  int queue = 0;
  double estimate = 0;
  bool runs_alone = false;
};

}  // namespace

/// One try at granting a shard of a run to a device.
class Dealer::Grant {
 public:
  Grant(Dealer& dealer, Transaction& transaction, Asker& asker, const Device& device)
      : dealer_(dealer), transaction_(transaction), asker_(asker), device_(device), here_{asker.name, device.id} {}

  /// Leaves the run's offers as they stand afterwards.
  std::vector<UsedShare> make(std::int64_t run_id, std::optional<int> team_queue, std::vector<Offer>& offers) {
    agent_ = hold_agent(transaction_, asker_.key);
    transaction_.run("agents.take_turn", {agent_.id});
    asker_.shards = load_open_shards(transaction_, agent_.id);
    const auto roster = load_roster(transaction_);
    const LockedRun run(transaction_, run_id);
    offers.clear();
    for (WaitingQueue& queue : load_waiting_queues(transaction_, run_id)) {
      auto candidates = roster->candidates(queue.pool, queue.demand);
      offers.push_back({std::move(queue), std::move(candidates)});
    }
    const AgentStatus* status = roster->find(agent_.pool, agent_.name);
    if (agent_.is_resting || status == nullptr) return {};
    card_ = key_of_card(status->profile, device_);
    if (run.builds() && count_shards(asker_, device_, ShardPhase::building) >= kMostBuildsPerDevice) return {};

    for (const std::vector<Offer*>& group :
         team_queue ? group_for_team(offers, *team_queue, status->profile) : group_offers(offers)) {
      if (const auto cells = choose_cells(group); !cells.empty())
        return open_shard(run, cells, group.front()->queue.snapshot, offers);
    }
    return {};
  }

 private:
  /// Offers whose cells can share a shard.
  using Groups = std::vector<std::vector<Offer*>>;

  Groups group_offers(std::vector<Offer>& offers) {
    Groups comparisons;
    Groups groups;
    const auto files_of = [](const Offer* offer) {
      return std::tie(offer->queue.snapshot, offer->queue.demand.declared_environment);
    };
    for (Offer& offer : offers) {
      if (!dealer_.suits(offer, asker_, device_, &transaction_)) continue;
      const auto alike =
          std::ranges::find(groups, files_of(&offer), [&](const auto& group) { return files_of(group.front()); });
      // A comparison is not timed, so it shares no shard with other work.
      if (offer.queue.demand.witness) {
        comparisons.push_back({&offer});
      } else {
        (alike != groups.end() ? *alike : groups.emplace_back()).push_back(&offer);
      }
    }
    groups.insert(groups.begin(), comparisons.begin(), comparisons.end());
    return groups;
  }

  Groups group_for_team(std::vector<Offer>& offers, int queue, const AgentProfile& agent) {
    const auto offer = std::ranges::find(offers, queue, [](const Offer& each) { return each.queue.number; });
    const Team team = offer != offers.end() ? find_team(asker_, agent, offer->queue, *offer->candidates) : Team{};
    if (team.empty() || team.front()->id != device_.id || !is_free(asker_, team)) return {};
    for (const Device* device : std::span(team).subspan(1)) {
      companions_.push_back(device->id);
      companion_cards_.push_back(key_of_card(agent, *device));
    }
    return {{&*offer}};
  }

  std::vector<ChosenCell> choose_cells(const std::vector<Offer*>& offers) {
    if (offers.empty()) return {};
    const WaitingQueue& first = offers.front()->queue;
    std::map<int, const std::vector<Candidate>*> candidates;
    double waiting_seconds = 0;
    int waiting_cells = 0;
    int lanes = 0;
    Json ranks = Json::array();
    for (const Offer* offer : offers) {
      candidates[offer->queue.number] = offer->candidates.get();
      waiting_seconds += offer->queue.seconds * first.pace;
      waiting_cells += offer->queue.cells;
      lanes = std::max(lanes, count_lanes(*offer->candidates, first.parallel_jobs));
      // Work that few devices can do comes first.
      ranks.push_back({{"number", offer->queue.number}, {"rank", offer->candidates->size()}});
    }

    std::vector<ChosenCell> cells;
    std::vector<double> estimates;
    const std::size_t most = count_cells_to_consider(waiting_seconds, waiting_cells, lanes);
    for (const Row& row : transaction_.run("cells.waiting", {first.run, dump_json(ranks), most})) {
      const Faults faults = row.field("faults") ? json_column<Faults>(row, "faults") : Faults{};
      const ChosenCell cell{row.integer("id"), row.count("queue"), row.real("estimate"),
                            count_harms(faults) >= kHarmsBeforeSolitude};
      const std::vector<Candidate>& able = *candidates.at(cell.queue);
      if (companions_.empty() ? !should_try(here_, faults, able) : !should_try_machine(here_.agent, faults, able))
        continue;
      if (cell.runs_alone) {
        asker_.is_making_room = !asker_.shards.empty();
        return asker_.is_making_room ? std::vector<ChosenCell>{} : std::vector{cell};
      }
      if (count_harms(faults) == 0) {
        cells.push_back(cell);
        estimates.push_back(cell.estimate * first.pace);
      } else if (transaction_.run("cells.holds_suspect", {agent_.id}).empty()) {
        return {cell};  // Apart from other suspects, so that the next harm has one cause.
      }
    }
    cells.resize(shard_size(estimates, waiting_seconds, lanes));
    return cells;
  }

  std::vector<UsedShare> open_shard(const LockedRun& run, const std::vector<ChosenCell>& cells,
                                    const std::string& snapshot, std::vector<Offer>& offers) {
    const Whereabouts where{asker_.name,  device_.id,      device_.arch,  device_.family,
                            device_.card, device_.product, device_.driver};
    const OpenShard shard{.token = random_hex(16),
                          .run = run.id(),
                          .device = device_.id,
                          .phase = run.builds() ? ShardPhase::building : ShardPhase::running,
                          .is_alone = cells.front().runs_alone,
                          .companions = companions_};
    std::vector<std::int64_t> ids(cells.size());
    std::ranges::transform(cells, ids.begin(), &ChosenCell::id);
    transaction_.run("shards.open", {shard.token, run.id(), agent_.id, device_.id, json_param(where), shard.phase, ids,
                                     card_, shard.is_alone, run.revision(), run_topic(run.id()), snapshot,
                                     json_param(companions_), json_param(companion_cards_)});
    asker_.shards.push_back(shard);

    std::vector<UsedShare> charges;
    for (Offer& offer : offers) {
      WaitingQueue& queue = offer.queue;
      const int before = queue.cells;
      UsedShare charge{queue.claimant, queue.demand.target};
      for (const ChosenCell& cell : cells) {
        if (cell.queue != queue.number) continue;
        charge.seconds += cell.estimate * queue.pace * static_cast<double>(1 + companions_.size());
        --queue.cells;
      }
      ++queue.open_shards;
      if (queue.cells == before) continue;
      const Row charged = transaction_.run("queues.charge", {run.id(), queue.number, charge.seconds}).at(0);
      if (charged.field("waited"))
        count_on_commit(transaction_, "fleet_queue_wait_seconds", charged.real("waited"), {{"arch", charge.target}});
      charges.push_back(std::move(charge));
    }
    return charges;
  }

  Dealer& dealer_;
  Transaction& transaction_;
  Asker& asker_;
  const Device& device_;
  Site here_;
  HeldAgent agent_;
  std::string card_;
  Strings companions_;
  Strings companion_cards_;
};

void Dealer::refresh() {
  refreshed_ = Clock::now();
  usage_.clear();
  loads_.clear();
  database_.transact([&](Transaction& transaction) {
    offers_.clear();
    for (WaitingQueue& queue : load_waiting_queues(transaction)) {
      if (offers_.empty()) roster_ = load_roster(transaction);
      auto candidates = roster_->candidates(queue.pool, queue.demand);
      offers_.push_back({std::move(queue), std::move(candidates)});
    }
  });
}

bool Dealer::deal(Asker& asker) {
  const AgentStatus* agent = has_work() ? roster_->find(asker.pool, asker.name) : nullptr;
  if (agent == nullptr) return false;
  asker.is_making_room = false;
  asker.reserved.clear();
  if (deal_to_team(asker, agent->profile)) return true;
  std::vector<const Device*> devices;
  for (const Device& device : agent->profile.devices) devices.push_back(&device);
  std::ranges::stable_sort(devices, {},
                           [&](const Device* device) { return count_shards(asker, *device, ShardPhase::running); });
  for (const Device* device : devices) {
    std::set<std::int64_t> tried;
    while (const std::int64_t run = choose_run(asker, *device, tried)) {
      if (deal_from(run, asker, *device)) return true;
      tried.insert(run);
    }
  }
  return false;
}

bool Dealer::deal_to_team(Asker& asker, const AgentProfile& agent) {
  // A grant replaces its run's offers.
  for (std::size_t place = 0; place < offers_.size(); ++place) {  // NOLINT(modernize-loop-convert)
    const Offer& offer = offers_[place];
    const Team team = find_team(asker, agent, offer.queue, *offer.candidates);
    if (team.empty() || !has_turn(offer, asker, *team.front())) continue;
    if (!is_free(asker, team)) {
      for (const Device* device : team) asker.reserved.push_back(device->id);
      return false;
    }
    if (deal_from(offer.queue.run, asker, *team.front(), offer.queue.number)) return true;
  }
  return false;
}

/// In a tie it has, so that within its own run and share it goes first.
bool Dealer::has_turn(const Offer& offer, const Asker& asker, const Device& device) {
  std::vector<const Claimant*> claimants{&offer.queue.claimant};
  for (const Offer& other : offers_) {
    const bool wants_device =
        other.queue.cells > 0 && !other.queue.at_limit() && other.queue.pool == asker.pool &&
        std::ranges::binary_search(*other.candidates, Site{asker.name, device.id}, {}, &Candidate::site);
    if (wants_device) claimants.push_back(&other.queue.claimant);
  }
  return choose_among(claimants, asker, device) == 0;
}

bool Dealer::suits(const Offer& offer, const Asker& asker, const Device& device, Transaction* transaction) {
  const WaitingQueue& queue = offer.queue;
  const int shards = count_shards(asker, device, ShardPhase::running);
  if (queue.cells == 0 || queue.at_limit() || shards >= device.slots + device.lookahead || queue.pool != asker.pool ||
      count_shards(asker, device, ShardPhase::building, queue.run) > 0)
    return false;
  if (asker.is_making_room || std::ranges::any_of(asker.shards, &OpenShard::is_alone)) return false;
  if (queue.demand.requirements.gpus > 1 || is_kept_for_team(asker, device)) return false;
  const Site here{asker.name, device.id};
  if (!std::ranges::binary_search(*offer.candidates, here, {}, &Candidate::site)) return false;
  // Looking ahead takes nothing from an idle device while there is enough for all.
  if (shards < device.slots || (!queue.parallel_jobs && queue.cells >= count_lanes(*offer.candidates, std::nullopt)))
    return true;
  if (!loads_.contains(queue.pool)) {
    loads_[queue.pool] =
        transaction != nullptr ? load_loads(*transaction, queue.pool) : database_.transact(load_loads, queue.pool);
  }
  return has_room(device, shards, here, with_loads(*offer.candidates, loads_[queue.pool]));
}

std::vector<UsedShare>& Dealer::usage_in(const std::string& pool) {
  if (!usage_.contains(pool)) usage_[pool] = database_.transact(load_usage, pool);
  return usage_[pool];
}

std::int64_t Dealer::choose_run(const Asker& asker, const Device& device, const std::set<std::int64_t>& tried) {
  std::vector<const Claimant*> claimants;
  std::vector<std::int64_t> runs;
  for (const Offer& offer : offers_) {
    const std::int64_t run = offer.queue.run;
    if (tried.contains(run) || (!runs.empty() && runs.back() == run) || !suits(offer, asker, device)) continue;
    claimants.push_back(&offer.queue.claimant);
    runs.push_back(run);
  }
  if (runs.size() < 2) return runs.empty() ? 0 : runs.front();
  return runs.at(choose_among(claimants, asker, device));
}

std::size_t Dealer::choose_among(const std::vector<const Claimant*>& claimants, const Asker& asker,
                                 const Device& device) {
  // What a claimant has had of other kinds of device is not held against it here.
  std::vector<const UsedShare*> usage;
  for (const UsedShare& used : usage_in(asker.pool)) {
    if (answers_to({used.target}, device)) usage.push_back(&used);
  }
  return choose_claimant(claimants, usage);
}

bool Dealer::deal_from(std::int64_t run, Asker& asker, const Device& device, std::optional<int> team_queue) {
  std::vector<Offer> offers;
  const std::vector<UsedShare> charges = database_.transact(
      [&](Transaction& transaction) { return Grant(*this, transaction, asker, device).make(run, team_queue, offers); });
  const auto old = std::ranges::equal_range(offers_, run, {}, [](const Offer& offer) { return offer.queue.run; });
  offers_.insert(offers_.erase(old.begin(), old.end()), offers.begin(), offers.end());
  if (charges.empty()) return false;
  if (const auto usage = usage_.find(asker.pool); usage != usage_.end())
    usage->second.insert(usage->second.end(), charges.begin(), charges.end());
  if (const auto loads = loads_.find(asker.pool); loads != loads_.end())
    loads->second[{asker.name, device.id}] = count_shards(asker, device, ShardPhase::running);
  return true;
}

}  // namespace fleet
