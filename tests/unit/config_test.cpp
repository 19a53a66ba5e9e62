#include "tests/unit/support.hpp"

namespace fleet {
namespace {

using enum DType;

std::string refusal(const std::string& text, const Strings& overrides = {}) {
  return refusal_of([&] { parse_config(text, "fleet.toml", overrides); });
}

TEST(Config, DefaultsDependOnTheFileName) {
  const Config ours = parse_config(with_op(), "fleet.toml");
  EXPECT_EQ(ours.project, "unnamed");
  EXPECT_THAT(ours.dtypes, ElementsAre(float32));
  EXPECT_EQ(ours.parallel_jobs, std::nullopt);
  EXPECT_EQ(ours.run_timeout, 3600);
  EXPECT_EQ(ours.settings.build_timeout, 200);
  EXPECT_EQ(ours.settings.test_timeout, 300);
  EXPECT_EQ(ours.subjects[0].spec.checks.preset, TolerancePreset::automatic);

  const Config theirs = parse_config(with_op(), "sub/gpuemu.toml");
  EXPECT_EQ(theirs.parallel_jobs, 4);
  EXPECT_EQ(theirs.subjects[0].spec.checks.preset, TolerancePreset::gpuemu);
  EXPECT_EQ(theirs.subjects[0].spec.space.inputs.at(0).name, "input");
}

TEST(Config, UnknownNamesAreRefusedWithTheirLineAndTheNearestName) {
  EXPECT_THAT(refusal("[ci]\n\nparalel_jobs = 2"),
              HasSubstr("fleet.toml:3: unknown key 'paralel_jobs'; did you mean 'parallel_jobs'?"));
  EXPECT_THAT(refusal("[validation]\ndtypes = [\n'float32',\n'flaot16']"),
              HasSubstr("fleet.toml:4: unknown dtype 'flaot16'; did you mean 'float16'?"));
  EXPECT_THAT(refusal("[matrix]\narchs = ['hoper']"),
              HasSubstr("fleet.toml:2: unknown arch 'hoper'; did you mean 'hopper'?"));
  EXPECT_THAT(refusal(with_op("invariants = ['no_nans']")), HasSubstr("did you mean 'no_nan'?"));
  EXPECT_THAT(refusal(with_op("inputs = { x = ['rows'] }\ndims = { row = [1] }")), HasSubstr("did you mean 'rows'?"));
}

TEST(Config, ValuesThatWouldTestNothingOrCannotBeAreRefused) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {"[ci\n", "fleet.toml:1"},
      {"[ci]\nparallel_jobs = 0", "at least 1"},
      {"[ci]\ntest_timeout = 'long'", "must be a number"},
      {"[ci]\ntest_timeout = nan", "must be finite"},
      {"[validation]\ndtypes = []", "nothing would be tested"},
      {"[matrix]\narchs = []", "nothing would be tested"},
      {"[validation.tolerances]\nfloat32 = inf", "must be finite"},
      {"[validation.tolerances]\nfloat32 = -1", "cannot be negative"},
      {"[ops]\nname = 'a'", "[[ops]]"},
      {"[[ops]]\nname = 'a'", "needs 'reference'"},
      {with_op() + with_op(), "the name 'a' is taken at fleet.toml:2"},
      {with_op("inputs = { x = ['n'] }\ndims = { n = [] }"), "has no values"},
      {with_op("inputs = { x = ['n'] }\ndims = { n = 'm', m = 'n' }"), "n -> m -> n"},
      {with_op("inputs = { x = ['n - 2'] }\ndims = { n = [1] }"), "input 'x'"},
      {with_op("inputs = { x = ['n'] }\ndims = { n = { min = 3, max = 7, multiple_of = 8 } }"), "no multiple of 8"},
      {with_op("op_script = '/abs/op.py'"), "is absolute"},
  };
  for (const auto& [text, cause] : faults) EXPECT_THAT(refusal(text), HasSubstr(cause)) << text;
}

TEST(Config, AliasesCaseBomAndCrlfReadLikeTheCleanForm) {
  const Config config = parse_config(
      "\xEF\xBB\xBF[validation]\r\ndtypes = ['F16', 'bf16', 'torch.Float32', 'half', 'i8']\r\n"
      "[matrix]\r\narchs = ['Hopper', 'SM90', 'sm_90a', 'a100', 'BMG']\r\n[build]\r\ncommand = '''a\r\nb'''\r\n",
      "fleet.toml");
  EXPECT_THAT(config.dtypes, ElementsAre(float16, bfloat16, float32, int8));
  EXPECT_THAT(config.archs, ElementsAre("hopper", "sm_90", "A100", "b580"));
  EXPECT_EQ(config.settings.build_command.back(), "a\nb");
}

TEST(Config, OverridesReachAnyKey) {
  const Config config = parse_config(
      with_op("invariants = ['no_nan']\ntolerances = { float32 = 0.5 }"), "fleet.toml",
      {"ci.parallel_jobs=3", "project.version=1.10", "validation.dtypes=f16,bf16", "matrix.archs=[cpu, ada]",
       "ops.a.invariants.non_negative=true", "ops[0].seed=7", "ops.a.tolerances.float32.rtol=0.25"});
  const OpSpec& op = config.subjects[0].spec;
  EXPECT_EQ(config.parallel_jobs, 3);
  EXPECT_EQ(config.version, "1.10");
  EXPECT_THAT(config.dtypes, ElementsAre(float16, bfloat16));
  EXPECT_THAT(config.archs, ElementsAre("cpu", "ada"));
  EXPECT_TRUE(op.checks.invariants.no_nan && op.checks.invariants.non_negative);
  EXPECT_EQ(op.space.seed, 7);
  EXPECT_EQ(op.checks.tolerances.back().atol, 0.5);
  EXPECT_EQ(op.checks.tolerances.back().rtol, 0.25);
}

TEST(Config, AFaultyOverrideIsBlamedByItsText) {
  EXPECT_THAT(refusal(with_op(), {"ci.paralel_jobs=3"}), HasSubstr("--set ci.paralel_jobs=3: unknown key"));
  EXPECT_THAT(refusal(with_op(), {"ops.b.seed=3"}), HasSubstr("unknown ops entry 'b'"));
  EXPECT_THAT(refusal(with_op(), {"seed"}), HasSubstr("expected key=value"));
}

TEST(Config, KeysWithoutEffectAreReported) {
  const Config config = parse_config(with_op("execution_mode = 'daemon_side'"), "fleet.toml");
  EXPECT_THAT(config.notices, ElementsAre(HasSubstr("fleet.toml:6: 'execution_mode' is not applied")));
}

TEST(Config, AnOpThatIsItsOwnReferenceCannotBeTested) {
  const Config config = parse_config("[[ops]]\nname = 'a'\nop_script = './s/r.py'\nreference = 's/r.py'", "fleet.toml");
  EXPECT_THAT(config.subjects[0].untestable, HasSubstr("never compared with itself"));
}

TEST(Config, PathsThatClimbWidenTheSnapshot) {
  EXPECT_EQ(
      parse_config("[[ops]]\nname = 'a'\nmodule = '../../k.py:f'\nreference = 'r.py'", "fleet.toml").levels_below_root,
      2);
}

}  // namespace
}  // namespace fleet
