#include <gmock/gmock.h>

#include <numeric>
#include <set>

#include "shared/base/random.hpp"
#include "shared/cases/structures.hpp"
#include "shared/judge/bets.hpp"
#include "shared/judge/distribution.hpp"
#include "shared/tensor/convert.hpp"
#include "shared/tensor/packing.hpp"

namespace fleet {
namespace {

using Reals = std::vector<double>;

TensorView holding(const Reals& values, DType dtype, const Shape& shape, TensorStore& room) {
  const TensorView tensor = room.allocate("output", dtype, shape);
  store(values, tensor, 0);
  return tensor;
}

TEST(Codes, RoundToNearestEvenAndSaturate) {
  const auto rounded = [](DType dtype, const Reals& values) {
    TensorStore room;
    return values_of(holding(values, dtype, {std::ssize(values)}, room));
  };
  EXPECT_EQ(rounded(DType::float4_e2m1fn, {0.25, 0.26, 0.75, 1.25, 1.75, 2.5, 3.5, 5, 5.1, -100}),
            (Reals{0, 0.5, 1, 1, 2, 2, 4, 4, 6, -6}));
  EXPECT_EQ(rounded(DType::float8_e8m0fnu, {1, 1.49, 1.5, 0.2, 0}), (Reals{1, 1, 2, 0.25, 0x1p-127}));
  EXPECT_EQ(rounded(DType::int4, {-9, -8, -1, 2.5, 7, 8}), (Reals{-8, -8, -1, 2, 7, 7}));
  EXPECT_EQ(rounded(DType::uint4, {-1, 8, 15, 16}), (Reals{0, 8, 15, 15}));
  EXPECT_EQ(rounded(DType::float8_e4m3fnuz, {240, 0x1p-10}), (Reals{240, 0x1p-10}));
  EXPECT_EQ(traits(DType::float8_e5m2fnuz).highest, 57344);
}

TEST(Codes, ArePackedFromTheLowestBitsAlongAnyAxis) {
  TensorStore room;
  const TensorView codes = holding({1, -2, 3, 4, 5, 6}, DType::int4, {2, 3}, room);
  EXPECT_EQ(values_of(pack(codes, DType::uint8, -1, room)), (Reals{0xE1, 0x03, 0x54, 0x06}));
  const TensorView words = pack(codes, DType::int32, 0, room);
  EXPECT_EQ(values_of(words), (Reals{0x41, 0x5E, 0x63}));
  EXPECT_EQ(values_of(unpack(words, DType::int4, 0, 2, room)), values_of(codes));
}

void expect_structure(const InputSpec& input, const Case& which) {
  TensorStore room;
  const TensorView tensor = room.allocate("x", input.dtype.value_or(DType::float64), shape_of(input, which.dims));
  fill_structure(input, which, tensor);
  const Reals values = values_of(tensor);
  const auto things = static_cast<double>(which.dims.at("N"));
  SCOPED_TRACE(name_of(input.fill) + " " + which.id());
  EXPECT_GE(std::ranges::min(values), 0);
  if (input.fill == Fill::probabilities) {
    EXPECT_NEAR(std::accumulate(values.begin(), values.end(), 0.0), 1, 1e-12);
  } else if (input.fill == Fill::cu_seqlens) {
    const std::vector<Padding> paddings = paddings_of({.inputs = {input}}, which);
    EXPECT_TRUE(values.front() == 0 && std::ranges::is_sorted(values));
    EXPECT_EQ(values.back(), paddings.empty() ? things : static_cast<double>(paddings.front().used));
  } else {
    EXPECT_LT(std::ranges::max(values), things);
    EXPECT_EQ(std::set(values.begin(), values.end()).size(), values.size());
  }
}

TEST(Structures, HoldUnderEveryKindOfValuesAndAnyDims) {
  Random random(1, "structures");
  const std::vector<InputSpec> inputs{
      {.shape = {"B + 1"}, .dtype = DType::int32, .fill = Fill::cu_seqlens, .of = "N"},
      {.shape = {"min(B, N)"}, .dtype = DType::int32, .fill = Fill::routing, .of = "N"},
      {.shape = {"min(B, N)", "N / min(B, N)"}, .dtype = DType::int32, .fill = Fill::block_table, .of = "N"},
      {.shape = {"N"}, .dtype = DType::int64, .fill = Fill::permutation},
      {.shape = {"N"}, .fill = Fill::probabilities}};
  for (std::uint32_t seed = 0; seed < 60; ++seed) {
    const DimValues dims{{"B", random.between(1, 12)}, {"N", random.between(1, 30)}};
    for (const auto& kind : all_names<ValueKind>()) {
      for (const InputSpec& input : inputs) expect_structure(input, {seed, dims, parse_name<ValueKind>("kind", kind)});
    }
  }
}

TEST(Bets, AreFairWhateverTheSizesAre) {
  const Reals sizes{0.1, 5, 5, 0, 300, 1, 1, 2, 0.01, 7};
  double total = 0;
  for (unsigned signs = 0; signs < 1U << sizes.size(); ++signs) {
    Bets bets;
    for (std::size_t i = 0; i < sizes.size(); ++i) bets.add((signs >> i) % 2 == 0 ? sizes[i] : -sizes[i]);
    total += bets.wealth();
  }
  EXPECT_NEAR(total / (1U << sizes.size()), 1, 1e-9);
}

CellStatus judge_noise(std::uint64_t seed, const std::function<double(Random&, double)>& draw_of_op) {
  constexpr std::int64_t kElements = 48;
  Random random(seed, "noise");
  TensorStore room;
  const auto call = [&](DType dtype, const auto& draw) {
    Reals values;
    for (std::int64_t i = 0; i < kElements; ++i) values.push_back(draw(random, values.empty() ? 0.5 : values.back()));
    return holding(values, dtype, {kElements}, room);
  };
  const auto uniform = [](Random& own, double /*before*/) { return own.uniform(); };
  std::vector<Samples> outputs{{{}, DType::float16, {}, call(DType::float64, uniform), DType::float16, {}}};
  for (std::size_t turn = 0; turn < count_turns(kElements, true); ++turn)
    outputs.front().add(call(DType::float16, draw_of_op), call(DType::float64, uniform));
  return judge_distribution(outputs).status;
}

TEST(Distribution, OfContinuousValuesIsToldByItsShapeAndItsDependence) {
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    EXPECT_EQ(judge_noise(seed, [](Random& own, double) { return 1 - own.uniform(); }), CellStatus::passed);
    EXPECT_EQ(judge_noise(seed, [](Random& own, double) { return 0.8 * own.uniform(); }), CellStatus::failed);
    EXPECT_EQ(judge_noise(seed, [](Random& own, double) { return (own.uniform() + own.uniform()) / 2; }),
              CellStatus::failed);
    EXPECT_EQ(
        judge_noise(seed, [](Random& own, double before) { return own.next() % 3 == 0 ? before : own.uniform(); }),
        CellStatus::failed);
  }
}

}  // namespace
}  // namespace fleet
