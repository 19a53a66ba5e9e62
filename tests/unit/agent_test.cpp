#include <future>
#include <thread>

#include "agent/devices/counters.hpp"
#include "agent/system/job_log.hpp"
#include "agent/system/machine.hpp"
#include "agent/system/processes.hpp"
#include "agent/system/slot_gate.hpp"
#include "agent/system/tree.hpp"
#include "agent/system/watchdog.hpp"
#include "agent/workspace/checkout.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"
#include "shared/base/process.hpp"
#include "tests/unit/support.hpp"

namespace fleet {
namespace {

class Log : public testing::Test {
 protected:
  std::string text;
  JobLog log{[this](std::int64_t offset, const std::string& piece) {
    EXPECT_EQ(offset, std::ssize(text));
    EXPECT_EQ(storable(piece), piece);
    text += piece;
  }};
};

TEST_F(Log, KeepsACharacterThatTwoWritesShare) {
  log.write("a\xE2\x82");
  log.write("\xAC!");
  log.finish();
  EXPECT_EQ(text, "a€!");
}

TEST_F(Log, KeepsTheStartAndTheEndOfAFloodWithinTheLimit) {
  log.write("first");
  log.write(std::string(3 * kMaxLogBytes, '\xFF'));
  log.write("last");
  log.finish();
  EXPECT_TRUE(text.starts_with("first") && text.ends_with("last"));
  EXPECT_NE(text.find("bytes of output are left out"), std::string::npos);
  EXPECT_LE(std::ssize(text), kMaxLogBytes);
}

bool would_wait(SlotGate& gate, bool alone) {
  std::stop_source stopped;
  stopped.request_stop();
  try {
    const SlotGate::Hold hold(gate, alone, stopped.get_token());
    return false;
  } catch (const Stopped&) {
    return true;
  }
}

TEST(SlotGate, AdmitsAsManyAsItHasSlots) {
  SlotGate gate(2);
  const SlotGate::Hold first(gate, false, {});
  EXPECT_TRUE(would_wait(gate, true));
  EXPECT_FALSE(first.was_shared());
  {
    const SlotGate::Hold second(gate, false, {});
    EXPECT_TRUE(would_wait(gate, false));
    EXPECT_TRUE(second.was_shared());
  }
  EXPECT_TRUE(first.was_shared());
  EXPECT_FALSE(would_wait(gate, false));
}

TEST(SlotGate, OneWhoWantsThemAllIsNotOvertaken) {
  SlotGate gate(2);
  std::optional<SlotGate::Hold> first(std::in_place, gate, false, std::stop_token());
  auto alone = std::async(std::launch::async, [&] { return SlotGate::Hold(gate, true, {}).was_shared(); });
  while (!would_wait(gate, false)) std::this_thread::yield();  // A slot is free, so only the line can stop it.
  first.reset();
  EXPECT_FALSE(alone.get());
}

TEST(AgentSettings, AreReadWithPathsRelativeToTheirFile) {
  const AgentSettings settings = parse_agent_settings(
      "labels = ['nvlink']\n[environments.nightly]\npython = 'venv/bin/python'\nvariables = { A = 'b' }",
      "/srv/agent.toml");
  EXPECT_THAT(settings.labels, ElementsAre("nvlink"));
  EXPECT_EQ(settings.environments.at("nightly").python, "/srv/venv/bin/python");
  EXPECT_EQ(settings.environments.at("nightly").variables.at("A"), "b");
  EXPECT_THAT(refusal_of([] { parse_agent_settings("\nlables = []", "agent.toml"); }),
              HasSubstr("agent.toml:2: unknown key 'lables'; did you mean 'labels'?"));
}

TEST(AgentSettings, RefuseLimitsOfNothingAndAHealthCommandThatCannotRun) {
  const auto refusal = [](const char* text) { return refusal_of([&] { parse_agent_settings(text, "agent.toml"); }); };
  EXPECT_EQ(parse_agent_settings("[untrusted_limits]\ndisk_gb = 0.5", "a").untrusted_limits.disk_bytes, 512 << 20);
  EXPECT_THAT(refusal("[untrusted_limits]\nmemory_gb = 0"), HasSubstr("agent.toml:2: 'memory_gb' must be above 0"));
  EXPECT_THAT(refusal("cache_gb = 1e30"), HasSubstr("at most"));
  EXPECT_THAT(refusal("health_command = 'true --quick'"), HasSubstr("as a list"));
}

TEST(AgentSettings, PickDevicesByIdOrUuid) {
  const std::vector<Device> found{{.id = "cuda:0", .arch = "sm_90", .uuid = "GPU-aa"},
                                  {.id = "cuda:1", .arch = "sm_90", .uuid = "GPU-bb"},
                                  {.id = "cpu", .arch = "cpu"}};
  const auto chosen = [&](const Strings& names) {
    Strings ids;
    for (const Device& device : choose_devices(found, {.devices = names}, 8)) ids.push_back(device.id);
    return ids;
  };
  EXPECT_THAT(chosen({}), ElementsAre("cuda:0", "cuda:1", "cpu"));
  EXPECT_THAT(chosen({"gpu"}), ElementsAre("cuda:0", "cuda:1"));
  EXPECT_THAT(chosen({"GPU-bb", "cpu"}), ElementsAre("cuda:1", "cpu"));
  EXPECT_THAT(refusal_of([&] { chosen({"cuda:2"}); }), HasSubstr("it has cuda:0, cuda:1, cpu"));
}

TEST(AgentSettings, PickAmdCardsAsRocminfoOrHipNamesThem) {
  const std::vector<Device> found{{.id = "hip:0", .uuid = "GPU-35663361-3039-6332-6434-316237376530"},
                                  {.id = "hip:1", .uuid = "PCI-0000:03:00.0"},
                                  {.id = "hip:2", .uuid = "PCI-0000:04:00.0"},
                                  {.id = "opencl:0", .uuid = "PCI-0000:05:00.0"}};
  const auto chosen = [&](const std::string& name) {
    Strings ids;
    for (const Device& device : choose_devices(found, {.devices = {name}}, 8)) ids.push_back(device.id);
    return ids;
  };
  EXPECT_THAT(chosen("GPU-5f3a09c2d41b77e0"), ElementsAre("hip:0"));
  EXPECT_THAT(chosen("GPU-35663361-3039-6332-6434-316237376530"), ElementsAre("hip:0"));
  EXPECT_THAT(chosen("GPU-XX"), ElementsAre("hip:1", "hip:2"));
  EXPECT_THAT(chosen("GPU-58580000-0000-0000-0000-000000000000"), ElementsAre("hip:1", "hip:2"));
  EXPECT_THAT(chosen("PCI-0000:04:00.0"), ElementsAre("hip:2"));
}

TEST(ErrorLedger, TellsGrowthOnceAndTakesTheFirstCountAsOld) {
  ErrorLedger ledger;
  EXPECT_EQ(ledger.enter({.uncorrected = 5}), "");
  EXPECT_EQ(ledger.enter({}), "");
  EXPECT_EQ(ledger.enter({.uncorrected = 6}), "uncorrected ECC errors rose from 5 to 6");
  EXPECT_EQ(ledger.enter({.uncorrected = 6}), "");
  EXPECT_EQ(ledger.enter({.uncorrected = 0}), "");
  EXPECT_THAT(ledger.enter({.uncorrected = 1}), HasSubstr("from 0 to 1"));
}

TEST(ErrorLedger, TellsARemapThatWaitsEvenAtTheStartButOnlyOnce) {
  ErrorLedger ledger;
  EXPECT_THAT(ledger.enter({.is_remap_pending = true}), HasSubstr("until the GPU is reset"));
  EXPECT_EQ(ledger.enter({.is_remap_pending = true}), "");
  EXPECT_EQ(ledger.enter({.is_remap_pending = true, .has_remap_failed = true}),
            "remapping a bad memory row has failed");
}

TEST(ErrorLedger, HoldsNoXidAgainstACardThatCodeCanCause) {
  ErrorLedger ledger;
  EXPECT_EQ(ledger.enter({.xids = {8, 13, 31, 32, 43, 45, 63, 68, 69, 109, 999}}), "");
  EXPECT_EQ(ledger.enter({.xids = {45, 48, 48}}), "Xid 48: a double-bit ECC error");
}

TEST(AmdCounters, SumWhatWasNotCorrected) {
  const TempDir ras;
  EXPECT_EQ(read_amd_uncorrected(ras.path()), std::nullopt);
  write_file(ras.path() / "umc_err_count", "ue: 2\nce: 70\nde: 0\n");
  write_file(ras.path() / "gfx_err_count", "ue: 1\nce: 0\n");
  write_file(ras.path() / "features", "ue: 9\n");
  EXPECT_EQ(read_amd_uncorrected(ras.path()), 3U);
}

TEST(Tree, IsMeasuredAndRemovedWithoutFollowingALink) {
  const TempDir temp;
  const fs::path tree = temp.path() / "tree";
  fs::create_directories(tree / "locked");
  fs::create_directory(temp.path() / "outside");
  write_file(temp.path() / "outside/kept", std::string(1 << 20, 'x'));
  write_file(tree / "locked/hidden", std::string(100'000, 'x'));
  fs::permissions(tree / "locked", fs::perms::none);
  fs::create_symlink(temp.path() / "outside", tree / "link");
  EXPECT_THAT(measure_untrusted_tree(tree, 1 << 30).bytes, testing::AllOf(testing::Gt(100'000), testing::Lt(1 << 20)));
  remove_tree(tree);
  EXPECT_FALSE(fs::exists(tree));
  EXPECT_TRUE(fs::exists(temp.path() / "outside/kept"));
}

/// With every blob in the cache, so that nothing is fetched.
std::string refusal_to_check_out(const Manifest& manifest, const std::string& blob = "") {
  const TempDir temp;
  write_file(temp.path() / sha256(blob), blob);
  ApiClient unused({"http://127.0.0.1:0"});
  return refusal_of([&] { check_out(unused, "snapshot", manifest, temp.path(), temp.path() / "tree"); });
}

TEST(Checkout, StaysInItsFolder) {
  EXPECT_THAT(refusal_to_check_out({{{"../out", sha256("")}}}), HasSubstr("not a plain relative path"));
  EXPECT_THAT(refusal_to_check_out({{{.path = "a", .link = ".."}}}), HasSubstr("links outside"));
  EXPECT_THAT(refusal_to_check_out({{{.path = "a/b", .link = ".."}, {"a/b/c", sha256("")}}}), HasSubstr("lies under"));
}

TEST(Manifest, ItsTextIsItsJsonSoThatIdsStayTheSame) {
  const std::string digest(64, 'a');
  const Manifest manifest{{{"a/b c.py", digest, 3, true},
                           {"a\"b\\\t\x7f", digest, 0},
                           {.path = "link", .link = "a"},
                           {"z", digest, 1 << 20},
                           {"\u00e9", digest, 1}}};
  EXPECT_EQ(text_of(manifest), dump_json(manifest));
  EXPECT_EQ(text_of({}), dump_json(Manifest{}));
}

TEST(Checkout, WritesNoMoreThanItsManifestStates) {
  EXPECT_THAT(refusal_to_check_out({{{"a", sha256("large"), 1}}}, "large"), HasSubstr("not of the size"));
  std::string deep;
  while (deep.size() < 2000) deep += "/d";
  Manifest folders;
  for (int i = 1000; i < 1201; ++i) folders.files.push_back({std::to_string(i) + deep, sha256("")});
  EXPECT_THAT(refusal_to_check_out(folders), HasSubstr("200000 folders at most"));
}

/// Whether the child is warned of a parent that has become another program, and ignores these signals.
bool is_warned_past(const std::string& ignored) {
  const TempDir folder;
  const std::string script =
      "(trap ': >warned' TERM; : >ready; sleep 60 & wait) & trap '' " + ignored + "; exec sleep 60";
  const Process parent({.argv = {"/bin/sh", "-c", script}, .directory = folder.path()});
  while (!fs::exists(folder.path() / "ready") || read_proc_file(parent.pid(), "comm") != "sleep\n")
    std::this_thread::sleep_for(Seconds(0.01));
  const auto is_parent = [&](const ProcessFacts& each) { return each.pid == parent.pid(); };
  EXPECT_TRUE(end_processes([&] { return find_trees(list_processes(), is_parent); }, after(Seconds(1))));
  return fs::exists(folder.path() / "warned");
}

TEST(EndingProcesses, LeavesTheWarningToAKeeperThatHasLostItsName) {
  EXPECT_TRUE(is_warned_past("TERM"));
  EXPECT_FALSE(is_warned_past("TERM 16"));
}

TEST(Watchdog, SeesABreachWhoseFilesAnotherSandboxHasClearedAway) {
  const TempDir scope;
  const fs::path box = scope.path() / "box";
  fs::create_directories(box / "home");
  const SandboxLimits limits{.memory_bytes = kGigabyte, .disk_bytes = kMegabyte};
  const auto ignore = [](const std::string& /*breach*/) {};
  Watchdog writers(limits, box, ignore);
  Watchdog neighbours(limits, box, ignore);
  write_file(box / "home/hoard", std::string(2 * kMegabyte, 'x'));
  neighbours.finish();
  ASSERT_FALSE(fs::exists(box / "home/hoard"));
  Watchdog successors(limits, box, ignore);
  writers.finish();
  successors.finish();
  EXPECT_TRUE(writers.has_seen_breach());
  EXPECT_FALSE(successors.has_seen_breach());
}

}  // namespace
}  // namespace fleet
