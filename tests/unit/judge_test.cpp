#include "shared/judge/judge.hpp"

#include <cmath>
#include <cstring>

#include "shared/judge/tolerance.hpp"
#include "tests/unit/support.hpp"

namespace fleet {
namespace {

using enum DType;
using enum CellStatus;

Draws complete() {
  Draws draws;
  while (!draws.is_complete()) draws.add({}, {.outputs = {TensorView{}}});
  return draws;
}

class Judge : public testing::Test {
 protected:
  Judgement of(DType dtype, const std::vector<double>& actual, const std::vector<double>& expected) {
    return judge(checks, dtype, inputs, {store.of(dtype, actual)},
                 {store.of(is_floating(dtype) ? float64 : int64, expected)}, draws);
  }

  Checks checks;
  TensorMaker store;
  Tensors inputs;
  /// Those of a reference that rounding does not move.
  Draws draws = complete();
};

TEST_F(Judge, NamesTheElementThatIsWorstAgainstItsOwnTolerance) {
  checks.tolerances = {{float32, 0.5, 0.125}};
  const Judgement judgement = of(float32, {1, 130, 3, 4.5}, {1, 100, 0, 4});
  const Mismatch worst = judgement.mismatch.value_or(Mismatch{});
  EXPECT_EQ(judgement.status, failed);
  EXPECT_EQ(judgement.worst_error, 6);
  EXPECT_THAT(worst.index, ElementsAre(2));
  EXPECT_EQ(std::tie(worst.actual, worst.expected, worst.atol, worst.rtol), std::tuple("3", "0", 0.5, 0.125));
  EXPECT_EQ(worst.wrong_elements, 2);
}

TEST_F(Judge, AnErrorOfExactlyTheTolerancePasses) {
  checks.tolerances = {{float32, 0.25, 0}};
  EXPECT_EQ(of(float32, {1.25}, {1}).status, passed);
  EXPECT_EQ(of(float32, {1.2500001}, {1}).status, failed);
}

TEST_F(Judge, FindsOneWrongElementInTheLastBlock) {
  std::vector<double> actual((3 * kBlockSize) + 1, 1.0);
  const std::vector<double> expected = actual;
  actual.back() = 0;
  EXPECT_THAT(of(float16, actual, expected).mismatch.value_or(Mismatch{}).index, ElementsAre(3 * kBlockSize));
}

TEST_F(Judge, AnAllNanReferenceIsNeverAPass) {
  EXPECT_EQ(of(float32, {NAN, NAN}, {NAN, NAN}).status, error);
  EXPECT_EQ(of(float32, {1, 2}, {NAN, NAN}).status, error);
  checks.check_nan = false;
  EXPECT_EQ(of(float32, {NAN, NAN}, {NAN, NAN}).compared, 0);
}

TEST_F(Judge, ATruncatedOutputFails) {
  EXPECT_THAT(describe(of(float32, {1, 2}, {1, 2, 3})), HasSubstr("the shape is [2], but the reference's is [3]"));
}

TEST_F(Judge, AnAllZeroSoftmaxFails) {
  EXPECT_EQ(of(bfloat16, std::vector(4096, 0.0), std::vector(4096, 1.0 / 4096)).status, failed);
}

TEST_F(Judge, LargeValuesDoNotExcuseErrorsInTheRest) {
  std::vector<double> expected(1000, -1e4);
  std::vector<double> zeroed = expected;
  std::fill_n(expected.begin(), 200, 0.75);
  std::fill_n(zeroed.begin(), 200, 0.0);
  inputs = {store.of(float32, std::vector(1000, 0.75))};
  for (const DType dtype : {float32, float16}) {
    EXPECT_EQ(of(dtype, zeroed, expected).status, failed);
    EXPECT_EQ(of(dtype, expected, expected).status, passed);
  }
}

TEST_F(Judge, NanAndInfAreRefusedOrMustMatchByPosition) {
  EXPECT_THAT(describe(of(float32, {1, NAN}, {1, 2})), HasSubstr("check_nan"));
  EXPECT_THAT(describe(of(float32, {1, INFINITY}, {1, INFINITY})), HasSubstr("check_inf"));
  checks.check_nan = checks.check_inf = false;
  EXPECT_EQ(of(float32, {1, NAN, INFINITY}, {1, NAN, INFINITY}).status, passed);
  EXPECT_EQ(of(float32, {NAN, 1}, {1, NAN}).status, failed);
  EXPECT_EQ(of(float32, {1, -INFINITY}, {1, INFINITY}).status, failed);
  EXPECT_EQ(of(float32, {1, 5}, {1, INFINITY}).status, failed);
  checks.invariants.no_inf = true;
  EXPECT_THAT(describe(of(float32, {1, INFINITY}, {1, INFINITY})), HasSubstr("invariant no_inf"));
  checks.invariants.no_nan = true;
  EXPECT_THAT(describe(of(float32, {1, NAN}, {1, NAN})), HasSubstr("invariant no_nan"));
}

TEST_F(Judge, NonNegativeHoldsInEveryDtype) {
  checks.invariants.non_negative = true;
  for (const DType dtype : {float64, float32, float16, bfloat16, float8_e4m3fn, float8_e5m2, int8}) {
    EXPECT_THAT(describe(of(dtype, {1, -2}, {1, -2})), HasSubstr("invariant non_negative")) << name_of(dtype);
    EXPECT_EQ(of(dtype, {1, -0.0}, {1, 0}).status, passed) << name_of(dtype);
  }
}

TEST_F(Judge, ShapePreservedComparesWithTheFirstInput) {
  checks.invariants.shape_preserved = true;
  inputs = {store.of(float32, {1, 2}, "x"), store.of(float32, {1}, "y")};
  EXPECT_EQ(of(float32, {1, 2}, {1, 2}).status, passed);
  EXPECT_THAT(describe(of(float32, {1}, {1})), HasSubstr("invariant shape_preserved"));
}

TEST_F(Judge, IntegersAreExactEvenBeyondADoublesPrecision) {
  EXPECT_EQ(of(int32, {1'000'001}, {1'000'000}).status, failed);
  EXPECT_EQ(of(boolean, {1, 0}, {1, 1}).status, failed);
  const TensorView actual = store.of(int64, {0x1p60});
  const std::int64_t odd = (std::int64_t{1} << 60U) + 1;
  std::memcpy(actual.data, &odd, sizeof odd);
  EXPECT_EQ(judge(checks, int64, {}, {actual}, {store.of(int64, {0x1p60})}, draws).status, failed);
}

TEST_F(Judge, TheCorrectlyRoundedValuePassesAnyTolerance) {
  checks.preset = TolerancePreset::gpuemu;
  EXPECT_EQ(of(bfloat16, {100.3}, {100.3}).status, passed);
  EXPECT_EQ(of(bfloat16, {100}, {100.3}).status, failed);
}

TEST_F(Judge, AnOutputInALowerPrecisionGetsNoCreditUnlessPromised) {
  const Tensors actual{store.of(float16, {0.1})};
  const Tensors expected{store.of(float64, {0.1})};
  EXPECT_EQ(judge(checks, float32, {}, actual, expected, draws).status, failed);
  checks.output_dtype = float16;
  EXPECT_EQ(judge(checks, float32, {}, actual, expected, draws).status, passed);
}

TEST_F(Judge, SeveralOutputsAreMatchedByName) {
  const Tensors expected{store.of(float64, {1}, "mean"), store.of(float64, {2}, "max")};
  const TensorView max = store.of(float32, {2}, "max");
  EXPECT_EQ(judge(checks, float32, {}, {max, store.of(float32, {1}, "mean")}, expected, draws).status, passed);
  EXPECT_THAT(describe(judge(checks, float32, {}, {max, store.of(float32, {9}, "mean")}, expected, draws)),
              HasSubstr("output 'mean'"));
  EXPECT_EQ(judge(checks, float32, {}, {max}, expected, draws).status, failed);
  EXPECT_EQ(judge(checks, float32, {}, {}, {}, draws).status, error);
}

TEST(Tolerance, ANumberIsAbsoluteAndAnOpsOwnWins) {
  const Config config = parse_config(
      with_op("tolerances = { f16 = 0.5 }", "[validation.tolerances]\nfloat16 = 2\nfloat32 = { rtol = 3 }"),
      "gpuemu.toml");
  const auto resolved = [&](DType dtype) {
    const Tolerance tolerance = resolve_tolerance(config.subjects[0].spec.checks, dtype, dtype);
    return std::pair(tolerance.atol, tolerance.rtol);
  };
  EXPECT_EQ(resolved(float16), std::pair(0.5, 0.0));
  EXPECT_EQ(resolved(float32), std::pair(1e-5, 3.0));
  EXPECT_EQ(resolved(bfloat16), std::pair(1e-3, 0.0));
}

}  // namespace
}  // namespace fleet
