// Seeded properties of the generator and the shrinker, over random configs.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "shared/base/random.hpp"
#include "shared/cases/layouts.hpp"
#include "shared/cases/shrink.hpp"
#include "shared/cases/survey.hpp"
#include "shared/cases/values.hpp"
#include "shared/cases/variations.hpp"
#include "tests/unit/support.hpp"

namespace fleet {
namespace {

constexpr std::uint32_t kSeeds = 200;

std::string draw_dim(Random& random) {
  const std::int64_t least = random.between(1, 40);
  const std::int64_t step = std::int64_t{1} << random.between(0, 5);
  switch (random.between(0, 3)) {
    case 0: return fmt::format("[{}, {}, {}]", least, least + step, least + random.between(33, 300));
    case 1: return fmt::format("{{ min = {}, max = {}, multiple_of = {} }}", least, random.between(80, 3000), step);
    case 2: return fmt::format("{{ max = {} }}", least + 1);
    default: return fmt::format("{{ multiple_of = {} }}", step);
  }
}

OpSpec draw_op(std::uint32_t seed) {
  Random random(seed, "op");
  const std::string rows = draw_dim(random);
  return op_with(
      fmt::format("seed = {}\ninputs = {{ x = ['m', 'n'], y = ['h'] }}\n"
                  "dims = {{ m = {}, n = {}, h = 'cdiv(n, 2)' }}",
                  seed, rows, draw_dim(random)));
}

bool keeps_to(const DimSpec& dim, std::int64_t size) {
  if (!dim.values.empty()) return std::ranges::count(dim.values, size) > 0;
  return size % dim.multiple_of == 0 && size <= dim.max.value_or(size) && (!dim.has_min || size >= dim.min);
}

void expect_valid(const OpSpec& op, const Case& which) {
  for (const DimSpec& dim : op.space.dims) EXPECT_TRUE(keeps_to(dim, which.dims.at(dim.name))) << which.id();
  EXPECT_EQ(which.dims.at("h"), (which.dims.at("n") + 1) / 2) << which.id();
  EXPECT_EQ(parse_case(op, which.id()), which) << which.id();
}

TEST(GeneratorProperty, CasesAreDistinctKeepToTheirDimsAndComeBackFromTheirIds) {
  for (std::uint32_t seed = 0; seed < kSeeds; ++seed) {
    const OpSpec op = draw_op(seed);
    const std::vector<Case> cases = make_agenda(op, DType::float16).cases;
    std::set<std::string> ids;
    for (const Case& which : cases) {
      expect_valid(op, which);
      EXPECT_TRUE(ids.insert(which.id()).second) << which.id();
    }
    EXPECT_EQ(make_agenda(draw_op(seed), DType::float16).cases, cases);
    EXPECT_GE(cases.size(), generate_cases(op).size() + 6);
  }
}

TEST(GeneratorProperty, AnEarlierFailureComesFirstAndTheUsualOrderFollowsWhole) {
  for (std::uint32_t seed = 0; seed < kSeeds; ++seed) {
    const OpSpec op = draw_op(seed);
    const std::vector<Case> usual = make_agenda(op, DType::float32).cases;
    const Case& failed = usual[Random(seed, "failed").next() % usual.size()];
    const Agenda agenda = make_agenda(op, DType::float32, {"g1:0:gone=1", failed.id(), failed.id()});
    EXPECT_EQ(std::pair(agenda.cases.front(), agenda.recalled), std::pair(failed, std::size_t{1}));
    EXPECT_TRUE(std::ranges::equal(std::span(agenda.cases).subspan(1), usual));
  }
}

TEST(GeneratorProperty, EveryKindOfVariationRunsHoweverLargeTheOp) {
  const OpSpec op = op_with(
      "inputs = { x = ['m', 'n'], y = ['n'], at = { shape = [2], fill = 'cu_seqlens', of = 'm' } }\n"
      "dims = { m = [4096], n = [4096] }");
  std::set<ValueKind> values;
  std::set<Layout> layouts;
  for (const Case& which : make_agenda(op, DType::float32).cases) {
    values.insert(which.values);
    layouts.insert(which.layout);
  }
  EXPECT_EQ(values.size(), enum_names(ValueKind{}).size() - 2);  // All but the special ones, and a task's.
  EXPECT_EQ(layouts.size(), enum_names(Layout{}).size() - 2);    // All but vast, and channels last at this rank.
}

TEST(GeneratorProperty, SomeCaseIsAMultipleOfATileAndNoPowerOfTwoInEveryDim) {
  const OpSpec op = op_with("inputs = { x = ['m', 'n'] }\ndims = { n = { max = 1000, multiple_of = 8 } }");
  EXPECT_TRUE(std::ranges::any_of(make_agenda(op, DType::float32).cases, [](const Case& which) {
    return which.dims == DimValues{{"m", 192}, {"n", 384}} || which.dims == DimValues{{"m", 160}, {"n", 768}};
  }));
}

TEST(SurveyProperty, TheSuggestedDimsGiveOnlySizesThatTheOpTakes) {
  const std::string inputs = "inputs = { x = ['m', 'n'] }\n";
  const OpSpec op = op_with(inputs);
  const std::vector<Case> plain = generate_cases(op);
  using Takes = std::function<bool(std::int64_t, std::int64_t)>;
  const std::vector<std::pair<Takes, std::string>> wishes{
      {[](auto, auto n) { return n % 16 == 0; }, "dims = { n = { multiple_of = 16 } }"},
      {[](auto m, auto) { return m >= 2 && m <= 128; }, "dims = { m = { min = 2, max = 128 } }"},
      {[](auto, auto n) { return n == 32 || n == 64 || n == 128; }, "dims = { n = [32, 64, 128] }"},
      {[](auto m, auto n) { return m == n; }, "dims = { m = [64], n = [64] }"}};
  for (const auto& [takes, line] : wishes) {
    const auto turns_down = [&](const Case& which) { return !takes(which.dims.at("m"), which.dims.at("n")); };
    EXPECT_EQ(suggest_dims(op.space, *std::ranges::find_if(plain, turns_down), turns_down), line);
    EXPECT_TRUE(std::ranges::none_of(generate_cases(op_with(inputs + line)), turns_down)) << line;
  }
}

TEST(GeneratorProperty, ValuesAreFiniteAndDependOnlyOnTheCase) {
  for (std::uint32_t seed = 0; seed < kSeeds; ++seed) {
    constexpr std::array kDTypes{DType::float32, DType::float16, DType::bfloat16, DType::float8_e4m3fn};
    const Case which{.seed = seed, .values = static_cast<ValueKind>(seed / 4 % 13)};
    TensorMaker store;
    const Tensors twice{store.make(kDTypes.at(seed % 4), {1500}), store.make(kDTypes.at(seed % 4), {1500})};
    for (const TensorView& tensor : twice) fill_input({.name = "x"}, which, tensor);
    const std::vector<double> values = values_of(twice[0]);
    EXPECT_EQ(values, values_of(twice[1]));
    EXPECT_TRUE(std::ranges::all_of(values, [](double x) { return std::isfinite(x); })) << which.id();
  }
}

TEST(GeneratorProperty, ALayoutGivesEachElementAPlaceOfItsOwnInItsBuffer) {
  for (std::uint32_t seed = 0; seed < 5 * kSeeds; ++seed) {
    Random random(seed, "shape");
    Shape shape(static_cast<std::size_t>(random.between(1, 5)));
    for (std::int64_t& extent : shape) extent = random.between(1, 4);
    const auto layout = static_cast<Layout>(seed % enum_names(Layout{}).size());
    if (!can_have(layout, shape.size())) continue;
    const Arrangement place = arrange(layout, shape, seed);
    std::set<std::int64_t> taken;
    for (std::size_t i = 0; i < element_count(shape); ++i) {
      const Shape index = unravel(i, shape);
      taken.insert(std::inner_product(index.begin(), index.end(), place.strides.begin(), place.start));
    }
    EXPECT_EQ(std::ssize(taken) * (layout == Layout::broadcast ? shape[0] : 1), element_count(shape)) << seed;
    EXPECT_EQ(*taken.rbegin(), place.span - 1) << seed;
  }
}

TEST(GeneratorProperty, AHugeCaseIsJustPastTwoToThe31) {
  const OpSpec op = op_with("inputs = { x = ['m', 'n'] }\ndims = { m = { multiple_of = 8 }, n = [1000] }\nhuge = true");
  const Agenda agenda = make_agenda(op, DType::int8);
  const DimValues& dims = agenda.cases.at(agenda.required - 1).dims;
  EXPECT_THAT(input_elements(op.space, dims) / 0x1p31, testing::AllOf(testing::Gt(1), testing::Lt(1.02)));
  EXPECT_EQ(dims.at("m") % 8, 0);
}

TEST(ShrinkerProperty, WhateverFailsTheResultFailsIsValidAndIsNoLarger) {
  for (std::uint32_t seed = 0; seed < kSeeds; ++seed) {
    const OpSpec op = draw_op(seed);
    const Case first = generate_cases(op).back();
    const auto fails = [&](const Case& which) { return which == first || Random(seed, which.id()).next() % 3 == 0; };
    std::uint32_t tries = seed % 20;
    const Case smallest = shrink(op.space, first, [&](const Case& which) {
      expect_valid(op, which);
      return tries-- == 0 ? std::nullopt : std::optional(fails(which));
    });
    EXPECT_TRUE(fails(smallest)) << seed;
    for (const auto& [name, size] : smallest.dims) EXPECT_LE(size, first.dims.at(name)) << seed;
  }
}

TEST(ShrinkerProperty, AThresholdIsFoundExactlyAndOnlyTheLayoutThatMattersStays) {
  const OpSpec op = op_with("inputs = { x = ['m', 'n'] }\ndims = { m = { max = 4096 }, n = { max = 4096 } }");
  for (std::uint32_t seed = 0; seed < kSeeds; ++seed) {
    Random random(seed, "thresholds");
    const DimValues least{{"m", random.between(1, 2000)}, {"n", random.between(1, 2000)}};
    const Layout needed = seed % 2 == 0 ? Layout::sliced : Layout::contiguous;
    const Case first{seed, {{"m", 2000 + seed}, {"n", 4096}}, ValueKind::wide, Layout::sliced};
    const Case smallest = shrink(op.space, first, [&](const Case& which) {
      return which.dims.at("m") >= least.at("m") && which.dims.at("n") >= least.at("n") &&
             (needed == Layout::contiguous || which.layout == needed);
    });
    EXPECT_EQ(smallest.id(), (Case{seed, least, ValueKind::normal, needed}.id()));
  }
}

TEST(ShrinkerProperty, TheTileOfAFaultIsNamed) {
  for (std::int64_t tile = 2; tile <= 256; tile *= 2) {
    std::vector<TriedCase> seen;
    for (std::int64_t n = 1; n < 1100; ++n) {
      const Case which{0, {{"M", n % 7}, {"N", n}}};
      seen.push_back({which, n % tile != 0});
    }
    EXPECT_EQ(find_condition(seen), fmt::format("only when N is not a multiple of {}", tile));
    for (TriedCase& each : seen) each.failed = Random(1, each.which.id()).next() % 2 == 0;
    EXPECT_EQ(find_condition(seen), "");
  }
}

}  // namespace
}  // namespace fleet
