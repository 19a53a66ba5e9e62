#include <fmt/core.h>

#include "agent/devices/backend.hpp"
#include "agent/devices/discovery.hpp"
#include "agent/stages/tools/sanitizer_log.hpp"
#include "agent/system/machine.hpp"
#include "shared/kernels/compiler.hpp"
#include "shared/snapshot/fault_location.hpp"
#include "tests/unit/support.hpp"

namespace fleet {
namespace {

Config with_kernel(const Strings& changes) {
  Strings overrides;
  for (const auto& change : changes) overrides.push_back("kernels.k." + change);
  return parse_config(R"(
      [[kernels]]
      name = 'k'
      source = 'k.cu'
      reference = 'r:k'
      inputs = { x = [64, 256] }
      outputs = { y = [1] }
      args = ['m', 'y']
      grid = 6
      block = 1
      tensor_maps.m = { base = 'x', global_shape = [256, 64], global_strides = [1024], box_shape = [32, 8] })",
                      "fleet.toml", overrides);
}

std::string refusal_of_map(const Strings& changes) {
  Strings prefixed;
  for (const auto& change : changes) prefixed.push_back("tensor_maps.m." + change);
  return refusal_of([&] { with_kernel(prefixed); });
}

Strings as_im2col(const std::string& corners, const std::string& more = "swizzle='none'") {
  return {"global_shape=[32, 8, 8, 4]", "global_strides=[128, 1024, 8192]", "im2col=" + corners, more};
}

TEST(TensorMap, WhatTheDriverWouldRefuseIsRefusedByName) {
  const std::vector<std::pair<Strings, const char*>> cases{
      {{"swizzle='128B'", "fill_mode='nan'", "tma_dtype='tf32'"}, "nothing was refused"},
      {{"global_strides=[1000]"}, "multiple of 16 bytes"},
      {{"global_strides=[1024, 16]"}, "'global_strides' needs 1 stride"},
      {{"global_shape=[256, 65]"}, "it spans 66560 bytes, but its base has 65536"},
      {{"box_shape=[512, 1]"}, "must lie from 1 to 256"},
      {{"box_shape=[3, 8]"}, "innermost extent is 12 bytes"},
      {{"element_strides=[1, 9]"}, "must lie from 1 to 8"},
      {{"swizzle='64B'"}, "128 bytes, but the swizzle spans 64"},
      {{"interleave='16B'"}, "3 to 5 dimensions"},
      {{"interleave='32B'"}, "needs the swizzle 32B"},
      {{"tma_dtype='uint6'"}, "needs uint8 storage"},
      {{"dtype='int32'", "fill_mode='nan'"}, "needs floats"},
      {{"dtype='uint8'", "fp4_shared_layout='align16_padded'"}, "innermost extent must be 128"},
      {{"base='z'"}, "no input or output is called 'z'"},
      {as_im2col("{lower_corner=[-1, -1], upper_corner=[-1, -1]}"), "nothing was refused"},
      {as_im2col("{lower_corner=[-1], upper_corner=[-1]}"), "each corner needs 2 offsets"},
      {as_im2col("{lower_corner=[-129, 0], upper_corner=[0, 0]}"), "from -128 to 127"},
      {as_im2col("{lower_corner=[4, 0], upper_corner=[-4, 0]}"), "enclose no pixel"},
      {as_im2col("{lower_corner=[0], upper_corner=[0], wide=true}"), "a wide map needs the swizzle"}};
  for (const auto& [changes, cause] : cases) EXPECT_THAT(refusal_of_map(changes), HasSubstr(cause)) << join(changes);
}

TEST(TensorMap, ALaunchAsksForTheHardwareThatItUses) {
  using enum Capability;
  EXPECT_THAT(with_kernel({"cluster=2"}).subjects[0].requirements.capabilities, ElementsAre(clusters, tma));
  EXPECT_THAT(with_kernel({"tensor_maps.m.swizzle='128B_atom_32B'"}).subjects[0].requirements.capabilities,
              ElementsAre(tma, blackwell_tma));
}

TEST(Launch, WhatCannotBeLaunchedIsRefusedWhenTheConfigLoads) {
  const std::vector<std::pair<std::string, const char*>> cases{
      {"cluster=4", "no multiple of the cluster's"},
      {"block=0", "'block' cannot have the size 0"},
      {"args=['m']", "the output 'y' is not among 'args'"},
      {"args=['y', 'xx']", "did you mean 'x'"},
      {"args=['y', '65536 * 65536']", "which int32 cannot hold"},
      {"args=['y: int64']", "takes no type"},
      {"outputs.x=[1]", "in_place"},
      {"source={intel='k.cu'}", "cannot be built for intel"},
      {"flags='-arch=sm_80'", "for the matrix to say"},
      {"flags='-rdc=true'", "must be linked"},
      {"source='k.metal'", "kind of source"}};
  for (const auto& [change, cause] : cases) {
    const Strings changes{change};
    EXPECT_THAT(refusal_of([&] { with_kernel(changes); }), HasSubstr(cause));
  }
}

TEST(ArtifactChecks, PatternsThatNoSourceWouldBeHeldToAreRefused) {
  EXPECT_THAT(refusal_of([] { with_kernel({"source='k.hip'", "artifact_checks.required_patterns=['v_mfma']"}); }),
              HasSubstr("artifact_checks.amd"));
}

TEST(Compiler, OneThatIsMissingIsTheMachinesFault) {
  try {
    run_compiler({}, {"no-such-compiler"}, {"sm_90"});
    ADD_FAILURE();
  } catch (const BuildFailure& error) {
    EXPECT_EQ(error.as_result().status, CellStatus::error);
    EXPECT_STREQ(error.what(), "no-such-compiler is not installed, so nothing can be built for sm_90");
  }
}

TEST(Resources, AChangeLeavesOutWhatIsUnknown) {
  EXPECT_EQ(describe_change({32, 0, 0, 16}, {96, 8, std::nullopt, 16}), "32 \u2192 96 registers, now spills");
  EXPECT_EQ(describe_change({32, 8}, {32, 0}), "no longer spills");
}

TEST(Discovery, ACardThatTwoApisSeeIsThereOnce) {
  const auto card = [](Api api, const std::string& arch, const std::string& pci) {
    Device device = describe_gpu(api, name_of(api) + " " + pci, arch, "card");
    device.pci = pci;
    return device;
  };
  std::vector<Device> devices{card(Api::cuda, "sm_90", "b"), card(Api::level_zero, "pvc", "c"), describe_cpu()};
  for (const auto& [arch, pci] : {std::pair{"sm_90", "a"}, {"sm_90", "b"}, {"pvc", "c"}, {"dg2", "d"}, {"cpu", ""}})
    add_opencl(card(Api::opencl, arch, pci), devices);
  Strings found;
  for (const Device& device : devices) found.push_back(fmt::format("{} has {}", device.id, device.apis.size()));
  EXPECT_THAT(found, ElementsAre("cuda b has 2", "level_zero c has 2", "opencl d has 1", "cpu has 1"));
}

SanitizerLog read_log(const Strings& lines) {
  return read_sanitizer_log("========= COMPUTE-SANITIZER\n========= " + join(lines, "\n========= ") + '\n');
}

TEST(SanitizerLog, AFindingIsAtTheInnermostLineOfTheProject) {
  const Manifest manifest{{{"src/k.cu"}}};
  const SanitizerLog stray =
      read_log({"Invalid __global__ write of size 4 bytes", "    at store(float *)+0x70 in /usr/include/x.h:3",
                "    by thread (1,0,0) in block (0,0,0)",
                "        Device Frame: k(float *)+0x70 in /state/workspaces/a1/./src/k.cu:9",
                "        Host Frame: main [0x1] in src/k.cu:50", "", "Target application returned an error",
                "ERROR SUMMARY: 1 error"});
  EXPECT_THAT(stray.finding, HasSubstr("Invalid __global__ write"));
  EXPECT_EQ(locate_fault(stray.details, manifest, "/elsewhere", ""), Location("src/k.cu", 9));
  const SanitizerLog race = read_log({"Error: Race reported between Write access at k+0x10 in k.cu:5",
                                      "    and Read access at k+0x20 in k.cu:6 [8 hazards]",
                                      "RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)"});
  EXPECT_EQ(locate_fault(race.details, manifest, "/elsewhere", ""), Location("src/k.cu", 5));
  EXPECT_EQ(race.trouble + stray.trouble, "");
}

TEST(SanitizerLog, OnlyASummaryOfNoErrorsIsClean) {
  const SanitizerLog clean = read_log({"Warning: a remark", "ERROR SUMMARY: 0 errors"});
  EXPECT_EQ(clean.finding + clean.trouble, "");
  EXPECT_EQ(read_sanitizer_log("").trouble, "it wrote no summary");
  const SanitizerLog refused = read_log({"Error: Device not supported.", "ERROR SUMMARY: 1 error"});
  EXPECT_EQ(refused.finding, "");
  EXPECT_THAT(refused.trouble, HasSubstr("not supported"));
}

TEST(SanitizerLog, AProgramWithoutCudaIsTroubleOnlyIfCudaWasRequired) {
  const std::string words = "Target application terminated before first instrumented API call";
  EXPECT_EQ(read_log({words}).trouble, "");
  EXPECT_TRUE(read_log({words}).saw_no_cuda);
  EXPECT_EQ(read_log({"Error: " + words}).trouble, "Error: " + words);
}

}  // namespace
}  // namespace fleet
