// `scripts/sanitize --short` builds this alone, with the sources that tests/sanitize/CMakeLists.txt lists.

#include <gmock/gmock.h>

#include <atomic>
#include <functional>
#include <latch>
#include <thread>

#include "agent/system/slot_gate.hpp"
#include "shared/base/error.hpp"
#include "shared/base/process.hpp"
#include "shared/daemon/metrics.hpp"

namespace fleet {
namespace {

constexpr int kThreads = 6;

/// Calls `work` with each thread's number, `rounds` times in each.
void in_threads(int rounds, const std::function<void(int)>& work) {
  std::latch ready(kThreads);
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      ready.arrive_and_wait();
      for (int round = 0; round < rounds; ++round) work(thread);
    });
  }
}

TEST(Concurrency, OneWhoHoldsAllSlotsHasNoCompany) {
  SlotGate gate(3);
  std::atomic<int> inside = 0;
  int turns_alone = 0;  // Only the gate guards it.
  in_threads(200, [&](int thread) {
    const bool alone = thread < 2;
    const SlotGate::Hold hold(gate, alone, {});
    EXPECT_LT(inside.fetch_add(1, std::memory_order_relaxed), alone ? 1 : 3);
    if (alone) ++turns_alone;
    std::this_thread::yield();
    EXPECT_FALSE(hold.was_shared() && alone);
    inside.fetch_sub(1, std::memory_order_relaxed);
  });
  EXPECT_EQ(turns_alone, 400);
}

TEST(Concurrency, AStopEmptiesTheLineForSlots) {
  SlotGate gate(2);
  const SlotGate::Hold first(gate, false, {});
  std::stop_source stop;
  const std::jthread stopper([&] {
    sleep_for(Seconds(0.02), {});
    stop.request_stop();
  });
  in_threads(1, [&](int /*thread*/) { EXPECT_THROW(SlotGate::Hold(gate, true, stop.get_token()), Stopped); });
  EXPECT_NO_THROW(SlotGate::Hold(gate, false, stop.get_token()));
}

TEST(Concurrency, AStopWakesEverySleeper) {
  std::stop_source stop;
  in_threads(1, [&](int thread) {
    EXPECT_EQ(sleep_for(Seconds(thread == 0 ? 0.02 : 60), stop.get_token()), thread == 0);
    stop.request_stop();
  });
}

TEST(Concurrency, MetricsLoseNoCountWhileTheyAreRead) {
  Metrics metrics;
  metrics.declare_counter("cells_total", "Cells");
  metrics.declare_histogram("wait_seconds", "Waits", work_buckets());
  in_threads(100, [&](int thread) {
    metrics.add("cells_total", 1, {{"half", std::to_string(thread % 2)}});
    metrics.add("wait_seconds", 2);
    if (thread == 0) {
      EXPECT_THAT(metrics.text(), testing::HasSubstr("wait_seconds_count"));
    }
  });
  EXPECT_THAT(
      split(metrics.text(), '\n'),
      testing::IsSupersetOf({"cells_total{half=\"0\"} 300", "cells_total{half=\"1\"} 300", "wait_seconds_sum 1200"}));
}

TEST(Concurrency, AFileLockExcludesOtherThreads) {
  const TempDir folder;
  const fs::path count = folder.path() / "count";
  write_file(count, "");
  in_threads(10, [&](int /*thread*/) {
    FileLock lock(folder.path() / "lock");
    lock.lock();
    write_file(count, read_file(count) + '.');
  });
  EXPECT_EQ(read_file(count).size(), 10U * kThreads);
}

TEST(Concurrency, AReplacedFileIsNeverSeenInPart) {
  const TempDir folder;
  const fs::path file = folder.path() / "file";
  in_threads(20, [&](int thread) {
    replace_file(file, std::string(100'000, static_cast<char>('a' + thread)));
    const std::string seen = read_file(file);
    EXPECT_TRUE(seen == std::string(100'000, seen[0]));
  });
}

TEST(Concurrency, ChildrenOfSeveralThreadsKeepTheirOwnStreams) {
  in_threads(5, [&](int thread) {
    EXPECT_EQ(capture({.argv = {"cat"}}, std::to_string(thread)).out, std::to_string(thread));
  });
}

}  // namespace
}  // namespace fleet
