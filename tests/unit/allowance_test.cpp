// The `auto` rule, on draws that the tests make themselves.
#include <cmath>

#include "shared/base/random.hpp"
#include "shared/judge/judge.hpp"
#include "shared/judge/rule.hpp"
#include "tests/unit/support.hpp"

namespace fleet {
namespace {

using enum DType;
using enum CellStatus;
using Numbers = std::vector<double>;

/// Gives a draw's value of an element.
using Drawing = std::function<double(const Draws&, std::size_t)>;

class AutoRule : public testing::Test {
 protected:
  void expect(const Numbers& values, DType dtype = float64) { expected = {store.of(dtype, values)}; }

  void draw_once(const Drawing& drawing, Draw draw = {}) {
    Numbers values(expected.front().size());
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = drawing(draws, i);
    draw.outputs = {store.of(expected.front().dtype, values)};
    draws.add(expected, draw);
  }

  void draw_all(const Drawing& drawing, const Draw& draw = {}) {
    while (!draws.is_complete()) draw_once(drawing, draw);
  }

  Judgement of(const Numbers& actual, DType dtype = float32) {
    return judge(checks, float32, inputs, {store.of(dtype, actual)}, expected, draws, circumstances);
  }

  /// Around 1, by a thousandth to either side, each element by itself.
  Drawing scattered = [this](const Draws& /*so_far*/, std::size_t /*offset*/) {
    return random.next() % 2 == 0 ? 1.001 : 0.999;
  };
  Random random{1, "draws"};
  TensorMaker store;
  Checks checks;
  Circumstances circumstances;
  Tensors inputs;
  Tensors expected;
  Draws draws;
};

TEST_F(AutoRule, ARoundedResultNeedsNoDrawsAndAnyOtherAsksForThem) {
  expect({0.1, -3.3});
  EXPECT_EQ(of({0.1, -3.3}).status, passed);
  EXPECT_TRUE(of({0.1001, -3.3}).wants_draws);
}

TEST_F(AutoRule, OneElementMayErrByTenUnitsAndWhatTheDrawsReached) {
  Numbers actual(1000, 1.0);
  expect(actual);
  draw_all(scattered);
  actual[7] = 1.0109;
  EXPECT_EQ(of(actual).status, passed);
  actual[7] = 1.0111;
  const Mismatch worst = of(actual).mismatch.value_or(Mismatch{});
  EXPECT_THAT(worst.index, ElementsAre(7));
  EXPECT_NEAR(worst.atol, 0.011, 1e-8);
  EXPECT_THAT(worst.allowance, HasSubstr("10 units of 0.001, plus the 0.001 that the draws reached"));
}

TEST_F(AutoRule, AllElementsTogetherMayErrByTwoUnits) {
  expect(Numbers(1000, 1.0));
  draw_all(scattered);
  EXPECT_EQ(of(Numbers(1000, 1.0019)).status, passed);
  EXPECT_THAT(describe(of(Numbers(1000, 1.0021))),
              HasSubstr("root mean square is 2.1 units, outside the tolerance of 2"));
}

TEST_F(AutoRule, ErrorsThatMoveAsOneCountAsOne) {
  expect(Numbers(1000, 1.0));
  draw_all([](const Draws& so_far, std::size_t) { return 1 + (so_far.count() % 3 == 0 ? 0.0017 : 0.0002); });
  EXPECT_EQ(of(Numbers(1000, 1.005)).status, passed);
  EXPECT_EQ(of(Numbers(1000, 1.009)).status, failed);
}

TEST_F(AutoRule, AJumpThatACoarseDrawFoundIsAllowedThereAlone) {
  expect({5, 5});
  draw_all([](const Draws& so_far, std::size_t i) { return i == 0 && so_far.count() == kFineDraws ? 6 : 5; });
  EXPECT_EQ(of({6, 5}).status, passed);
  EXPECT_EQ(of({7, 5}).status, failed);
  EXPECT_EQ(of({5, 6}).status, failed);
}

TEST_F(AutoRule, WhereAFineDrawGivesNoNumberNothingIsJudged) {
  circumstances.is_hostile = true;
  expect({1, 2});
  draw_all([](const Draws& so_far, std::size_t i) { return i == 1 ? 2 : so_far.count() == 3 ? NAN : 1; });
  EXPECT_EQ(of({99, 2}).status, passed);
  EXPECT_EQ(of({1, NAN}).status, failed);
}

TEST_F(AutoRule, AnOverflowInTheReferencesStepsExcusesANanButNoWrongNumber) {
  circumstances.is_hostile = true;
  expect({1, 1});
  draw_all(scattered, {.overflows = true});
  EXPECT_EQ(of({NAN, 1}).status, passed);
  EXPECT_EQ(of({0, 1}).status, failed);
}

TEST_F(AutoRule, AFewElementsNearAPoleMayOverflowButNotMany) {
  Numbers values(200, 1.0);
  values[3] = 1e39;
  expect(values);
  EXPECT_EQ(of(values).status, passed);
  std::fill_n(values.begin(), 3, 1e39);
  expect(values);
  EXPECT_THAT(describe(of(values)), HasSubstr("check_inf"));
}

TEST_F(AutoRule, NoGradientIsJudgedWhereTheOutputOverflows) {
  circumstances.is_hostile = true;
  checks.gradients = {"x"};
  draws = Draws::impossible();
  for (const auto& [output, status] : {std::pair(1e39, passed), std::pair(1e30, failed)}) {
    const Tensors wanted{store.of(float64, {output}), store.of(float64, {1}, "grad.x")};
    const Tensors got{store.of(float32, {output}), store.of(float32, {0}, "grad.x")};
    EXPECT_EQ(judge(checks, float32, {}, got, wanted, draws, circumstances).status, status);
  }
}

TEST_F(AutoRule, AGivenToleranceTakesNoDrawsOnAPlainCase) {
  checks.tolerances = {{float32, 1e-4, 0}};
  expect({1});
  draw_all(scattered);
  EXPECT_EQ(of({1.001}).status, failed);
  circumstances.is_hostile = true;
  EXPECT_EQ(of({1.001}).status, passed);
}

TEST_F(AutoRule, APromisedNarrowOutputIsRoundedOnlyOnce) {
  checks.output_dtype = float8_e4m3fn;
  expect({1.06});
  draw_all([](const Draws&, std::size_t) { return 1.06; });
  EXPECT_EQ(of({1}, float8_e4m3fn).status, passed);
  EXPECT_EQ(of({1.125}, float8_e4m3fn).status, failed);
}

TEST_F(AutoRule, AnIndexMayBeAnyOfATieButNoLosersAndNoneTwice) {
  expect({0, 2}, int64);
  const Draw draw{.keys = {store.of(float64, {9, 1, 9, 9, 8, 9}, "keys.0")}};
  draw_all([](const Draws&, std::size_t i) { return i == 0 ? 5 : 0; }, draw);
  EXPECT_EQ(of({3, 5}, int64).status, passed);
  EXPECT_EQ(of({2, 0}, int64).status, passed);
  for (const Numbers& wrong : std::vector<Numbers>{{0, 4}, {0, 0}, {3, 3}, {0, 6}, {0, -1}})
    EXPECT_EQ(of(wrong, int64).status, failed) << wrong[0] << " " << wrong[1];
}

TEST_F(AutoRule, AnotherIntegerMustLieWithinWhatTheDrawsGave) {
  expect({10, 20}, int64);
  draw_all([](const Draws&, std::size_t i) { return i == 0 ? 11 : 20; });
  EXPECT_EQ(of({11, 20}, int8).status, passed);
  EXPECT_EQ(of({9, 20}, int8).status, failed);
  EXPECT_EQ(of({10, 21}, int8).status, failed);
}

// That is why the agent may stop drawing at the first pass.
TEST_F(AutoRule, WhatPassesWithSomeDrawsPassesWithAll) {
  int early_passes = 0;
  int failures = 0;
  for (int round = 0; round < 300; ++round) {
    draws = {};
    Numbers actual(static_cast<std::size_t>(random.between(1, 40)), 1.0);
    expect(actual);
    const double size = 0.008 * random.uniform();
    for (double& x : actual) x += size * ((2 * random.uniform()) - 1);
    bool has_passed = false;
    while (!draws.is_complete()) {
      has_passed = has_passed || of(actual).status == passed;
      draw_once([&](const Draws&, std::size_t) { return 1 + (0.002 * (random.uniform() - 0.5)); });
    }
    EXPECT_TRUE(!has_passed || of(actual).status == passed) << round;
    early_passes += has_passed ? 1 : 0;
    failures += of(actual).status == failed ? 1 : 0;
  }
  EXPECT_GT(std::min(early_passes, failures), 50);
}

}  // namespace
}  // namespace fleet
