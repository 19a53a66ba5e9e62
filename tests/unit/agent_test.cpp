#include <future>

#include "agent/cell/slot_gate.hpp"
#include "agent/host/devices.hpp"
#include "agent/link/cell_log.hpp"
#include "tests/unit/support.hpp"

namespace fleet {
namespace {

class Log : public testing::Test {
 protected:
  std::string text;
  CellLog log{[this](std::int64_t offset, const std::string& piece) {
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

}  // namespace
}  // namespace fleet
