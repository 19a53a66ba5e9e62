#include <algorithm>
#include <numeric>

#include "coordinator/schedule/disputes.hpp"
#include "coordinator/schedule/faults.hpp"
#include "coordinator/schedule/policy.hpp"
#include "coordinator/schedule/waiting.hpp"
#include "tests/unit/support.hpp"

namespace fleet {
namespace {

AgentStatus hopper(const std::string& name, bool connected, int shards = 0) {
  return {{.name = name, .devices = {describe_device("cuda:0", "sm_90", "NVIDIA H100")}},
          connected,
          "noon",
          {{"cuda:0", shards}}};
}

std::string explain(const WaitingQueue& queue, const Fleet& fleet) {
  return explain_wait(queue, fleet, find_candidates(queue.demand, fleet), 300);
}

TEST(ShardSize, ShrinksAsTheQueueDrainsAndIsNeverEmpty) {
  const std::vector<double> seconds(40, 0.5);
  EXPECT_EQ(shard_size(seconds, 20, 2), 10);
  EXPECT_EQ(shard_size(seconds, 4, 2), 2);
  EXPECT_EQ(shard_size(seconds, 1000, 1), 20);
  EXPECT_EQ(shard_size(std::vector{300.0, 1.0}, 301, 8), 1);
  EXPECT_EQ(shard_size({}, 0, 1), 0);
  EXPECT_EQ(shard_size(seconds, 20, 2000), 4) << "so many lanes would wait for shorter ones";
}

TEST(ShardSize, LetsDevicesOfUnequalSpeedFinishTogether) {
  std::vector<double> waiting;
  for (int i = 200; i > 0; --i) waiting.push_back(0.01 * i);
  const std::array slowness{1.0, 1.0, 2.0};
  std::array<double, 3> finish{};
  int shards = 0;
  for (; !waiting.empty(); ++shards) {
    const auto device = static_cast<std::size_t>(std::ranges::min_element(finish) - finish.begin());
    const auto end = waiting.begin() +
                     static_cast<std::ptrdiff_t>(shard_size(waiting, std::reduce(waiting.begin(), waiting.end()), 3));
    finish.at(device) += slowness.at(device) * std::reduce(waiting.begin(), end);
    waiting.erase(waiting.begin(), end);
  }
  EXPECT_LT(std::ranges::max(finish) / std::ranges::min(finish), 1.01);
  EXPECT_LT(shards, 60);
}

TEST(Lanes, ADeviceLooksAheadOnlyWhenNoOtherIsIdle) {
  const Device device{.slots = 1, .lookahead = 1};
  const Site here{"a", "cuda:0"};
  const Site there{"b", "cuda:0"};
  EXPECT_TRUE(has_room(device, 0, here, {{there, 2, true}}));
  EXPECT_FALSE(has_room(device, 1, here, {{there, 2, true}}));
  EXPECT_TRUE(has_room(device, 1, here, {{there, 2, false}}));
  EXPECT_FALSE(has_room(device, 2, here, {}));
  EXPECT_EQ(count_lanes({{here, 2}, {there, 2}}, 3), 3);
}

TEST(Retry, PrefersAnotherMachineThenAnotherDeviceThenAnything) {
  const Site faulty{"a", "cuda:0"};
  const Site sibling{"a", "cuda:1"};
  const Site other{"b", "cuda:0"};
  const Fault fault{"a", "cuda:0"};
  EXPECT_FALSE(should_try(sibling, {fault}, {{faulty}, {sibling}, {other}}));
  EXPECT_TRUE(should_try(other, {fault}, {{faulty}, {sibling}, {other}}));
  EXPECT_FALSE(should_try(faulty, {fault}, {{faulty}, {sibling}}));
  EXPECT_TRUE(should_try(sibling, {fault}, {{faulty}, {sibling}}));
  EXPECT_TRUE(should_try(faulty, {fault, fault}, {{faulty}}));
}

TEST(Fate, ACellIsBlamedOnlyForHarmInMoreThanOnePlaceAndOnceItHasRunAlone) {
  const auto fate_of = [](const Faults& own) { return decide_fate({own}, {{{"z", "cuda:0"}}}); };
  const auto lost = [](const char* agent, bool alone = true) { return Fault{agent, "cuda:0", Harm::agent, alone}; };
  const Fault spoilt{"a", "cuda:0"};
  EXPECT_EQ(fate_of({lost("a"), lost("b"), spoilt, spoilt}), Fate::retry);
  EXPECT_EQ(fate_of({spoilt, spoilt, spoilt}), Fate::error);
  EXPECT_EQ(fate_of({lost("a"), {"a", "cuda:0", Harm::device}, lost("a")}), Fate::error);
  EXPECT_EQ(fate_of({lost("a", false), lost("b", false), lost("a")}), Fate::blame);
  EXPECT_EQ(fate_of({lost("a"), lost("b"), lost("c", false)}), Fate::retry);
}

TEST(Fate, TheCellsOfAnOpShareTheBlameForDevices) {
  const std::vector<Candidate> spare{{{"z", "cuda:0"}}};
  const auto broke = [](const char* agent, bool alone = true) { return Fault{agent, "cuda:0", Harm::device, alone}; };
  const Faults one{broke("a")};
  const Faults two{broke("a"), broke("b")};
  const Faults three{broke("a"), broke("b"), broke("c")};
  const Faults shared{broke("a"), broke("b", false), broke("c", false)};
  EXPECT_EQ(decide_fate({one, one, one}, {}), Fate::retry);
  EXPECT_EQ(decide_fate({one, two, three}, spare), Fate::retry);
  EXPECT_EQ(decide_fate({one, three, three}, spare), Fate::blame);
  EXPECT_EQ(decide_fate({one, shared, shared}, spare), Fate::retry);
  EXPECT_EQ(decide_fate({one, two, two}, {}), Fate::blame);
  EXPECT_EQ(decide_fate({one, one, two}, {}), Fate::suspicion);
}

/// Plays a dispute to its end; `fails` is told whether it is the suspect's turn.
Ruling play_dispute(const std::function<bool(bool)>& fails) {
  Dispute dispute;
  for (;;) {
    const CellResult result{fails(dispute.is_suspects_turn) ? CellStatus::failed : CellStatus::passed};
    if (const Ruling ruling = advance(dispute, result, {}); ruling != Ruling::goes_on) return ruling;
  }
}

TEST(Dispute, ConvictsACardThatAloneFailsAndSeldomOneWhoseCodeFailsAtRandom) {
  EXPECT_EQ(play_dispute([](bool is_suspect) { return is_suspect; }), Ruling::card_is_at_fault);
  EXPECT_EQ(play_dispute([](bool) { return true; }), Ruling::shared);
  EXPECT_EQ(play_dispute([](bool) { return false; }), Ruling::did_not_recur);
  int convictions = 0;
  for (unsigned tosses = 0; tosses < 4096; ++tosses) {
    unsigned turn = 0;
    const auto toss = [&](bool) { return ((tosses >> turn++) & 1U) != 0; };
    convictions += play_dispute(toss) == Ruling::card_is_at_fault ? 1 : 0;
  }
  EXPECT_EQ(convictions, 4);
}

TEST(Dispute, StrikesCountAgainstACardOnlyBeyondItsShareOfTheWork) {
  EXPECT_TRUE(are_too_many_strikes(5, 5, 0.125, 8));
  EXPECT_FALSE(are_too_many_strikes(4, 4, 0.125, 8));
  EXPECT_FALSE(are_too_many_strikes(5, 40, 0.125, 8));
  EXPECT_FALSE(are_too_many_strikes(20, 20, 0.9, 2));
}

/// How many of `shards` shards of ten seconds each claimant is given, if all of them always wait.
std::vector<int> share_out(const std::vector<Claimant>& claimants, int shards) {
  std::vector<UsedShare> usage;
  usage.reserve(claimants.size());
  std::vector<const Claimant*> waiting;
  std::vector<const UsedShare*> used;
  for (const Claimant& claimant : claimants) {
    waiting.push_back(&claimant);
    used.push_back(&usage.emplace_back(UsedShare{claimant}));
  }
  std::vector<int> given(claimants.size());
  for (int shard = 0; shard < shards; ++shard) {
    const std::size_t chosen = choose_claimant(waiting, used);
    usage[chosen].seconds += 10;
    ++given[chosen];
  }
  return given;
}

TEST(Shares, GoToPrioritiesByWeightThenToProjectsThenToPeople) {
  EXPECT_THAT(share_out({{Priority::nightly}, {Priority::pull_request}, {Priority::merge_queue}}, 730),
              ElementsAre(10, 80, 640));
  const Priority same = Priority::pull_request;
  EXPECT_THAT(share_out({{same, "big", "a"}, {same, "big", "a"}, {same, "big", "b"}, {same, "small", "a"}}, 400),
              ElementsAre(100, 0, 100, 200));
}

TEST(Waiting, SaysWhy) {
  WaitingQueue queue{.demand = {"hopper"}};
  EXPECT_EQ(explain(queue, {}), "no hopper device is enrolled (no_agent after 300 s)");
  EXPECT_THAT(explain(queue, {hopper("a", false)}), HasSubstr("a was last seen at noon"));
  EXPECT_EQ(explain(queue, {hopper("a", true, 1)}), "every hopper device is busy (1 connected)");
  EXPECT_THAT(explain({.pool = "defualt"}, {}), HasSubstr("no agent is enrolled in pool 'defualt'"));
  queue.parallel_jobs = queue.open_shards = 2;
  EXPECT_THAT(explain(queue, {hopper("a", true)}), HasSubstr("parallel_jobs = 2"));
  queue.demand.requirements.labels = {"nvlink"};
  EXPECT_THAT(explain(queue, {hopper("a", true)}), HasSubstr("agent a lacks the label 'nvlink'"));
}

TEST(Waiting, TheGracePeriodIsTheRunsOwnAndEndsWithItsRequiredCells) {
  EXPECT_EQ(grace_left({.unserved_for = 100}, 300), 200);
  EXPECT_EQ(grace_left({.unserved_for = 100, .no_agent_timeout = 60}, 300), 0);
  EXPECT_EQ(grace_left({.only_optional_left = true}, 300), 0);
}

}  // namespace
}  // namespace fleet
