#pragma once

#include "coordinator/store/agents.hpp"
#include "coordinator/store/queues.hpp"
#include "shared/base/time.hpp"

namespace fleet {

/// An agent that has asked for work.
struct Asker {
  AgentKey key;
  std::string pool;
  std::string name;
  std::vector<OpenShard> shards;
  /// The cell whose turn it is must run alone, so it gets nothing until it holds nothing.
  bool is_making_room = false;
  /// The cell whose turn it is needs all of these devices, so they get nothing else.
  Strings reserved;
};

/// Chooses shards from a picture of what waits, which it keeps so that an agent for which there is nothing costs no
/// query. Each choice is checked under the run's lock. It belongs to one thread.
class Dealer {
 public:
  explicit Dealer(Database& database) : database_(database) {}

  void refresh();
  Seconds age() const { return since(refreshed_); }
  bool has_work() const { return !offers_.empty(); }
  /// Grants one shard, if there is one that the agent should have. Throws a 410 if its session has ended.
  bool deal(Asker& asker);

 private:
  struct Offer {
    WaitingQueue queue;
    std::shared_ptr<const std::vector<Candidate>> candidates;
  };
  class Grant;

  bool suits(const Offer& offer, const Asker& asker, const Device& device, Transaction* transaction = nullptr);
  /// 0 if there is none but those that were tried.
  std::int64_t choose_run(const Asker& asker, const Device& device, const std::set<std::int64_t>& tried);
  /// Grants a cell with several devices, or else keeps them free for it if its turn has come.
  bool deal_to_team(Asker& asker, const AgentProfile& agent);
  bool has_turn(const Offer& offer, const Asker& asker, const Device& device);
  std::size_t choose_among(const std::vector<const Claimant*>& claimants, const Asker& asker, const Device& device);
  /// With `team_queue`, only from that queue, whose cells need several devices.
  bool deal_from(std::int64_t run, Asker& asker, const Device& device, std::optional<int> team_queue = std::nullopt);
  std::vector<UsedShare>& usage_in(const std::string& pool);

  Database& database_;
  Clock::time_point refreshed_;
  std::shared_ptr<const Roster> roster_;
  std::vector<Offer> offers_;
  // These are read when first needed, by pool.
  std::map<std::string, std::vector<UsedShare>> usage_;
  std::map<std::string, Loads> loads_;
};

}  // namespace fleet
