#include <algorithm>
#include <numeric>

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

TEST(ShardSize, ShrinksAsTheQueueDrainsAndIsNeverEmpty) {
  const std::vector<double> seconds(40, 0.5);
  EXPECT_EQ(shard_size(seconds, 20, 2), 10);
  EXPECT_EQ(shard_size(seconds, 4, 2), 2);
  EXPECT_EQ(shard_size(seconds, 1000, 1), 20);
  EXPECT_EQ(shard_size(std::vector{300.0, 1.0}, 301, 8), 1);
  EXPECT_EQ(shard_size({}, 0, 1), 0);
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
  EXPECT_FALSE(should_try(sibling, {faulty}, {{faulty}, {sibling}, {other}}));
  EXPECT_TRUE(should_try(other, {faulty}, {{faulty}, {sibling}, {other}}));
  EXPECT_FALSE(should_try(faulty, {faulty}, {{faulty}, {sibling}}));
  EXPECT_TRUE(should_try(sibling, {faulty}, {{faulty}, {sibling}}));
  EXPECT_TRUE(should_try(faulty, {faulty, faulty}, {{faulty}}));
}

TEST(Waiting, SaysWhy) {
  WaitingQueue queue{.demand = {"hopper"}};
  EXPECT_EQ(explain_wait(queue, {}, 300), "no hopper device is enrolled (no_agent after 300 s)");
  EXPECT_THAT(explain_wait(queue, {hopper("a", false)}, 300), HasSubstr("a was last seen at noon"));
  EXPECT_EQ(explain_wait(queue, {hopper("a", true, 1)}, 300), "every hopper device is busy (1 connected)");
  EXPECT_THAT(explain_wait({.pool = "defualt"}, {}, 300), HasSubstr("no agent is enrolled in pool 'defualt'"));
  queue.parallel_jobs = queue.open_shards = 2;
  EXPECT_THAT(explain_wait(queue, {hopper("a", true)}, 300), HasSubstr("parallel_jobs = 2"));
  queue.demand.requirements.labels = {"nvlink"};
  EXPECT_THAT(explain_wait(queue, {hopper("a", true)}, 300), HasSubstr("agent a lacks the label 'nvlink'"));
}

TEST(Waiting, TheGracePeriodIsTheRunsOwnAndEndsWithItsRequiredCells) {
  EXPECT_EQ(grace_left({.unserved_for = 100}, 300), 200);
  EXPECT_EQ(grace_left({.unserved_for = 100, .no_agent_timeout = 60}, 300), 0);
  EXPECT_EQ(grace_left({.only_optional_left = true}, 300), 0);
}

}  // namespace
}  // namespace fleet
