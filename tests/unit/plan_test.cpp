#include "shared/plan/plan.hpp"

#include "shared/arch/selector.hpp"
#include "shared/plan/verdict.hpp"
#include "tests/unit/support.hpp"

namespace fleet {
namespace {

using testing::Contains;
using testing::Not;

/// "dtype arch", and after it the reason if the cell will not run.
Strings plan(const std::string& text, const Selection& selection = {}, const std::vector<Device>& devices = {}) {
  const PlanContext context{devices, [](const std::string& /*path*/) { return true; }};
  Strings cells;
  for (const PlannedCell& cell : make_plan(parse_config(text, "fleet.toml"), selection, context).cells) {
    cells.push_back(name_of(cell.dtype) + " " + cell.demand.target + (cell.optional ? "?" : "") +
                    (cell.reason.empty() ? "" : ": " + cell.reason));
  }
  return cells;
}

Device gpu(const std::string& arch, const std::string& product, double gigabytes = 80) {
  Device device = describe_device("cuda:0", arch, product);
  device.memory_bytes = static_cast<std::int64_t>(gigabytes * 1e9);
  return device;
}

TEST(Arch, SelectorsNameAFamilyAnArchOrOneCard) {
  const Device a100 = gpu("sm_80", "NVIDIA A100-SXM4-80GB");
  const Device a10 = gpu("sm_86", "NVIDIA A10");
  EXPECT_TRUE(answers_to({"ampere"}, a100) && answers_to({"ampere"}, a10) && answers_to({"A100"}, a100));
  EXPECT_FALSE(answers_to({"sm_80"}, a10) || answers_to({"A10"}, a100) ||
               answers_to({"A100"}, gpu("sm_80", "NVIDIA A30")));
  EXPECT_FALSE(answers_to({"native"}, describe_device("cpu", "cpu", "any")));
}

TEST(Arch, Gtx16HasNoTensorCores) {
  EXPECT_THAT(gpu("sm_75", "NVIDIA GeForce GTX 1660 Ti").capabilities, Not(Contains(Capability::tensor_cores)));
  EXPECT_THAT(gpu("sm_75", "Tesla T4").capabilities, Contains(Capability::tensor_cores));
}

TEST(Arch, ACardThatTheTableLacksEnrolsByItsComputeCapability) {
  const Device future = gpu("sm_130", "NVIDIA X1");
  EXPECT_THAT(future.capabilities, Contains(Capability::fp8));
  EXPECT_THAT(plan(with_op(), {}, {future}), ElementsAre("float32 sm_130"));
  EXPECT_EQ(gpu("sm_88", "NVIDIA Y1").family, "ampere");
}

TEST(Arch, AnUnlistedAmdOrIntelCardTakesAfterItsGeneration) {
  EXPECT_EQ(gpu("gfx1101", "RX 7800").capabilities, gpu("gfx1100", "RX 7900").capabilities);
  EXPECT_EQ(gpu("gfx906", "MI50").capabilities, Capabilities{Capability::fp64});
  EXPECT_EQ(find_intel_arch(0xe20c), canonical_selector("Intel_E20C"));
  EXPECT_EQ(gpu(find_intel_arch(0xe20c), "B570").family, "battlemage");
  EXPECT_THAT(gpu(find_intel_arch(0x9a49), "Iris").capabilities, IsEmpty());
}

TEST(Arch, EveryVendorsTargetsAreKnown) {
  for (const char* name :
       {"maxwell", "pascal", "volta",  "turing", "ampere",  "ada",     "hopper",  "blackwell", "sm_100",
        "sm_121",  "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201", "dg2",       "bmg",
        "b60",     "b70",    "pvc",    "lnl",    "mtl",     "arl",     "rpl",     "ptl",       "cpu"}) {
    EXPECT_THAT(arches_of(canonical_selector(name)), Not(IsEmpty())) << name;
  }
}

TEST(Plan, TheDefaultIsEveryEnrolledGpuArchOrElseTheCpu) {
  const Device cpu = describe_device("cpu", "cpu", "any");
  EXPECT_THAT(plan(with_op(), {}, {cpu}), ElementsAre("float32 cpu"));
  EXPECT_THAT(plan(with_op(), {}, {cpu, gpu("sm_100", "B200"), gpu("sm_90", "H100"), gpu("sm_90", "H200")}),
              ElementsAre("float32 sm_90", "float32 sm_100"));
}

TEST(Plan, SaysWhyACellIsUnsupported) {
  EXPECT_THAT(plan(with_op("dtypes = ['bf16', 'e4m3']", "[matrix]\narchs = ['turing', 'sm_80', 'ada']")),
              ElementsAre("bfloat16 turing: turing has no bf16", "bfloat16 sm_80", "bfloat16 ada",
                          "float8_e4m3fn turing: turing has no fp8", "float8_e4m3fn sm_80: sm_80 has no fp8",
                          "float8_e4m3fn ada"));
  EXPECT_THAT(plan(with_op("requires.archs = ['hopper']"), {.archs = {"H100", "cpu"}}),
              ElementsAre("float32 H100", "float32 cpu: the op requires hopper"));
  EXPECT_THAT(plan(with_op("requires.compute_capability = 8.6"), {.archs = {"sm_80", "ampere"}}),
              ElementsAre("float32 sm_80: the op requires compute capability 8.6", "float32 ampere"));
}

TEST(Plan, MemoryIsLackingOnlyIfEveryEnrolledCardLacksIt) {
  const std::string config = with_op("requires.memory_gb = 50");
  EXPECT_THAT(plan(config, {}, {gpu("sm_80", "A100", 40)}), ElementsAre(HasSubstr("requires 50 GB of memory")));
  EXPECT_THAT(plan(config, {}, {gpu("sm_80", "A100", 40), gpu("sm_80", "A100", 80)}), ElementsAre("float32 sm_80"));
}

TEST(Plan, QuickNarrowsTheDtypesButNeverToNone) {
  EXPECT_THAT(plan(with_op("", "[validation]\ndtypes = ['f16', 'f32']"), {.quick = true}), ElementsAre("float32 cpu"));
  EXPECT_THAT(plan(with_op("", "[ci]\nquick_dtypes = ['f16']"), {.quick = true}), ElementsAre("float16 cpu"));
  EXPECT_THAT(plan(with_op("dtypes = ['i8', 'i32']"), {.quick = true}), ElementsAre("int8 cpu"));
}

TEST(Plan, ASelectionOfNothingIsRefused) {
  EXPECT_THAT(refusal_of([] { plan(""); }), HasSubstr("declares no ops"));
  EXPECT_THAT(refusal_of([] { plan(with_op(), {.ops = {"b"}}); }), HasSubstr("unknown op 'b'"));
  EXPECT_THAT(refusal_of([] { plan(with_op("dtypes = ['i8']"), {.dtypes = {"f16"}}); }), HasSubstr("nothing to test"));
  EXPECT_THAT(refusal_of([] { plan(with_op("", "[matrix]\narchs = ['cpu']\noptional_archs = ['cpu']")); }),
              HasSubstr("every arch is optional"));
}

TEST(Plan, NoticesAModuleThatTheSnapshotLacks) {
  const PlanContext context{.has_file = [](const std::string& path) { return path == "src/ops.py"; }};
  const auto notices = [&](const std::string& text) {
    return make_plan(parse_config(text, "fleet.toml"), {}, context).notices;
  };
  EXPECT_THAT(notices(with_op()), ElementsAre(HasSubstr("fleet.toml:2: the snapshot has no source for module 'ops'")));
  EXPECT_THAT(notices(with_op("", "project.python_path = ['src']")), IsEmpty());
  EXPECT_THAT(notices(with_op("external = true")), IsEmpty());
}

CellReport cell_with(const std::string& op, CellStatus status, bool optional = false) {
  return {.op = op, .optional = optional, .result = {status}};
}

TEST(Verdict, EachStatusHasItsEffect) {
  using enum CellStatus;
  const std::vector<std::pair<CellStatus, RunStatus>> effects{
      {passed, RunStatus::passed},    {xfailed, RunStatus::passed},        {unsupported, RunStatus::passed},
      {failed, RunStatus::failed},    {timed_out, RunStatus::failed},      {no_agent, RunStatus::incomplete},
      {error, RunStatus::incomplete}, {not_tested, RunStatus::incomplete}, {cancelled, RunStatus::incomplete}};
  for (const auto& [status, effect] : effects) {
    EXPECT_EQ(decide_verdict({cell_with("a", passed), cell_with("a", status)}).status, effect) << name_of(status);
    EXPECT_EQ(decide_verdict({cell_with("a", passed), cell_with("a", status, true)}).status, RunStatus::passed)
        << name_of(status);
    EXPECT_EQ(decide_verdict({cell_with("a", failed), cell_with("a", status)}).status, RunStatus::failed)
        << name_of(status);
  }
}

TEST(Verdict, AnOpThatRanNowhereIsIncomplete) {
  const Verdict verdict = decide_verdict({cell_with("a", CellStatus::passed), cell_with("b", CellStatus::unsupported)});
  EXPECT_EQ(verdict.status, RunStatus::incomplete);
  EXPECT_EQ(verdict.reason, "no required arch can run b");
  EXPECT_EQ(decide_verdict({}).status, RunStatus::incomplete);
}

}  // namespace
}  // namespace fleet
