#include <cmath>
#include <numeric>
#include <set>

#include "shared/cases/values.hpp"
#include "tests/unit/support.hpp"

namespace fleet {
namespace {

std::set<std::int64_t> values_taken(const std::vector<Case>& cases, const std::string& dim) {
  std::set<std::int64_t> values;
  for (const Case& each : cases) values.insert(each.dims.at(dim));
  return values;
}

TEST(Expression, FollowsPrecedenceAndRoundsDown) {
  const DimValues dims{{"K", 70}, {"n", 3}};
  EXPECT_EQ(evaluate("2 + n * (K - 60)", dims), 32);
  EXPECT_EQ(evaluate("K / 32", dims), 2);
  EXPECT_EQ(evaluate("cdiv(K, 32) + min(n, 1) + K % 8", dims), 10);
  EXPECT_THAT(refusal_of([&] { evaluate("K / (n - 3)", dims); }), HasSubstr("zero"));
  EXPECT_THROW(evaluate("K *", dims), InputError);
  EXPECT_THROW(evaluate("K*K*K*K*K*K*K*K*K*K*K", dims), InputError);
}

TEST(Cases, ListsGiveEveryCombinationWithTheSmallestFirst) {
  const auto cases = generate_cases(op_with("inputs = { x = ['m', 'n'] }\ndims = { m = [7, 1], n = [3, 100, 5] }"));
  std::vector<std::int64_t> sizes;
  for (const Case& each : cases) sizes.push_back(each.dims.at("m") * each.dims.at("n"));
  EXPECT_THAT(sizes, ElementsAre(3, 5, 21, 35, 100, 700));
}

TEST(Cases, RangesReachBothEndsAndKeepTheirMultiple) {
  const auto cases = generate_cases(op_with(
      "inputs = { x = ['k'], s = ['g'] }\ndims = { k = { min = 10, max = 1000, multiple_of = 32 }, g = 'k / 32' }"));
  EXPECT_EQ(*values_taken(cases, "k").begin(), 32);
  EXPECT_EQ(*values_taken(cases, "k").rbegin(), 992);
  for (const Case& each : cases) EXPECT_EQ(each.dims.at("g") * 32, each.dims.at("k"));
}

TEST(Cases, EveryListedValueIsUsedBesideARange) {
  const auto cases = generate_cases(op_with("inputs = { x = ['m', 'n'] }\ndims = { m = [1, 7, 64] }"));
  EXPECT_THAT(values_taken(cases, "m"), ElementsAre(1, 7, 64));
}

// If this changes, so must kGeneratorVersion: stored ids would name other inputs.
TEST(Cases, AnIdNamesTheSameValuesEverywhere) {
  const OpSpec op = op_with("inputs = { x = ['n'] }\ndims = { n = [3] }\nseed = 42");
  const Case only = generate_cases(op).at(0);
  TensorMaker store;
  const TensorView x = store.make(DType::float16, {3});
  fill_input(op.space.inputs[0], only, x);
  EXPECT_EQ(only.id(), "g1:91d8961c:n=3");
  EXPECT_THAT(values_of(x), ElementsAre(-2045.0 / 1024, -1925.0 / 4096, -1451.0 / 2048));
  EXPECT_NE(generate_cases(op_with("inputs = { x = ['n'] }\ndims = { n = [3] }\nseed = 43")).at(0).id(), only.id());
}

TEST(Values, AreStandardNormalAndDifferBetweenInputs) {
  TensorMaker store;
  const TensorView x = store.make(DType::float32, {100'000});
  const TensorView y = store.make(DType::float32, {100'000});
  fill_input({.name = "x"}, {.seed = 1}, x);
  fill_input({.name = "y"}, {.seed = 1}, y);
  const auto xs = values_of(x);
  const auto ys = values_of(y);
  EXPECT_NEAR(std::reduce(xs.begin(), xs.end()) / 1e5, 0, 0.02);
  EXPECT_NEAR(std::inner_product(xs.begin(), xs.end(), xs.begin(), 0.0) / 1e5, 1, 0.02);
  EXPECT_NEAR(std::inner_product(xs.begin(), xs.end(), ys.begin(), 0.0) / 1e5, 0, 0.02);
}

TEST(Values, StayInTheirRangeAfterRounding) {
  TensorMaker store;
  const TensorView coarse = store.make(DType::float8_e5m2, {1000});
  fill_input({.name = "x", .range = {"0.3", "0.9"}}, {}, coarse);
  EXPECT_THAT(values_of(coarse), testing::Each(testing::AllOf(testing::Ge(0.3), testing::Le(0.9))));

  const TensorView indices = store.make(DType::int32, {1000});
  fill_input({.name = "i", .range = {"0", "n - 1"}}, {.dims = {{"n", 3}}}, indices);
  const auto drawn = values_of(indices);
  EXPECT_THAT(std::set(drawn.begin(), drawn.end()), ElementsAre(0, 1, 2));
  EXPECT_THAT(refusal_of([&] { fill_input({.name = "i", .range = {"0.2", "0.8"}}, {}, indices); }),
              HasSubstr("has no value"));
}

TEST(Values, ACausalMaskIsLowerTriangular) {
  TensorMaker store;
  const TensorView mask = store.make(DType::boolean, {2, 2, 2});
  fill_input({.name = "mask", .fill = Fill::causal}, {}, mask);
  EXPECT_THAT(values_of(mask), ElementsAre(1, 0, 1, 1, 1, 0, 1, 1));
}

}  // namespace
}  // namespace fleet
