#include <cmath>
#include <cstring>
#include <fstream>

#include "shared/base/json.hpp"
#include "shared/base/random.hpp"
#include "tests/unit/support.hpp"

namespace fleet {
namespace {

using enum DType;

/// The value of a bit pattern, straight from the format's definition.
double decode(unsigned bits, int exponent_bits, int fraction_bits) {
  const auto fraction = static_cast<int>(bits % (1U << fraction_bits));
  const auto exponent = static_cast<int>(bits >> fraction_bits);
  const int bias = (1 << (exponent_bits - 1)) - 1;
  return std::ldexp(fraction + (exponent > 0 ? 1 << fraction_bits : 0), std::max(exponent, 1) - bias - fraction_bits);
}

struct Format {
  DType dtype;
  int exponent_bits;
  int fraction_bits;
  unsigned largest;
};

std::ostream& operator<<(std::ostream& out, const Format& format) {
  return out << name_of(format.dtype);
}

class NarrowFloat : public testing::TestWithParam<Format> {};

TEST_P(NarrowFloat, EveryFiniteValueLoadsAndTiesRoundToEven) {
  const auto [dtype, exponent_bits, fraction_bits, largest] = GetParam();
  TensorMaker store;
  const TensorView one = store.make(dtype, {1});
  for (unsigned bits = 0; bits < largest; ++bits) {
    const double low = decode(bits, exponent_bits, fraction_bits);
    const double high = decode(bits + 1, exponent_bits, fraction_bits);
    const double middle = (low + high) / 2;
    std::memcpy(one.data, &bits, one.bytes());
    ASSERT_EQ(values_of(one)[0], low);
    ASSERT_EQ(round_to(dtype, middle), bits % 2 == 0 ? low : high);
    // Rounding by way of float32 would get these two wrong.
    ASSERT_EQ(round_to(dtype, std::nextafter(middle, 0.0)), low);
    ASSERT_EQ(round_to(dtype, -std::nextafter(middle, INFINITY)), -high);
  }
  EXPECT_EQ(traits(dtype).highest, decode(largest, exponent_bits, fraction_bits));
  EXPECT_EQ(traits(dtype).smallest_positive, decode(1, exponent_bits, fraction_bits));
  EXPECT_TRUE(std::isnan(round_to(dtype, NAN)));
}

/// All bit patterns of a dtype of 8 or 16 bits, in order.
TensorView every_pattern(TensorMaker& store, DType dtype) {
  const std::size_t bytes = traits(dtype).bytes;
  TensorView all = store.make(dtype, {std::int64_t{1} << (8 * bytes)});
  for (std::size_t bits = 0; bits < all.size(); ++bits) std::memcpy(all.data + (bits * bytes), &bits, bytes);
  return all;
}

TEST_P(NarrowFloat, EveryBitPatternLoadsInBlocksAndSurvivesATripThroughWiderTypes) {
  const auto [dtype, exponent_bits, fraction_bits, largest] = GetParam();
  TensorMaker store;
  const TensorView all = every_pattern(store, dtype);
  const auto sign = static_cast<unsigned>(all.size() / 2);
  for (const DType wider : {float32, float64}) {
    const TensorView wide = store.make(wider, all.shape);
    const TensorView back = store.make(dtype, all.shape);
    convert(all, wide);
    convert(wide, back);
    for (const std::vector<double>& values : {values_of(wide), values_of(back)}) {
      for (unsigned bits = 0; bits < all.size(); ++bits) {
        const unsigned size = bits % sign;
        const bool is_nan = size > largest + (dtype == float8_e4m3fn ? 0 : 1);
        ASSERT_EQ(std::isnan(values[bits]), is_nan) << bits;
        if (is_nan) continue;
        ASSERT_EQ(std::fabs(values[bits]), size > largest ? INFINITY : decode(size, exponent_bits, fraction_bits));
        ASSERT_EQ(std::signbit(values[bits]), bits >= sign) << bits;
      }
    }
  }
}

TEST_P(NarrowFloat, ARandomValueRoundsToItsNearestNeighbour) {
  const auto [dtype, exponent_bits, fraction_bits, largest] = GetParam();
  Random random(1, name_of(dtype));
  std::vector<double> given;
  std::vector<double> nearest;
  while (given.size() < 50'000) {
    const auto bits = static_cast<unsigned>(random.next() % largest);
    const double low = decode(bits, exponent_bits, fraction_bits);
    const double high = decode(bits + 1, exponent_bits, fraction_bits);
    given.push_back(low + (random.uniform() * (high - low)));
    nearest.push_back(given.back() - low < high - given.back() ? low : high);
  }
  TensorMaker store;
  EXPECT_EQ(values_of(store.of(dtype, given)), nearest);
}

TEST(Convert, EverySmallIntegerLoadsAndStores) {
  for (const DType dtype : {int8, uint8, int16, uint16}) {
    TensorMaker store;
    const TensorView all = every_pattern(store, dtype);
    const std::vector<double> values = values_of(all);
    const auto count = static_cast<int>(all.size());
    const int first_negative = dtype == int8 || dtype == int16 ? count / 2 : count;
    for (int bits = 0; bits < count; ++bits)
      ASSERT_EQ(values[static_cast<std::size_t>(bits)], bits < first_negative ? bits : bits - count);
    EXPECT_EQ(std::memcmp(store.of(dtype, values).data, all.data, all.bytes()), 0);
  }
}

INSTANTIATE_TEST_SUITE_P(All, NarrowFloat,
                         testing::Values(Format{float16, 5, 10, 0x7BFF}, Format{bfloat16, 8, 7, 0x7F7F},
                                         Format{float8_e4m3fn, 4, 3, 0x7E}, Format{float8_e5m2, 5, 2, 0x7B}));

TEST(Convert, OverflowIsInfiniteExceptWhereTheFormatHasNoInfinity) {
  EXPECT_EQ(round_to(float16, 65519), 65504);
  EXPECT_EQ(round_to(float16, 65520), INFINITY);
  EXPECT_EQ(round_to(float8_e5m2, -1e6), -INFINITY);
  EXPECT_TRUE(std::isnan(round_to(float8_e4m3fn, 1000)));
  EXPECT_EQ(round_to(int8, 1000), 127);
  EXPECT_EQ(round_to(uint8, -3), 0);
}

TEST(Convert, LargeIntegersStayExact) {
  TensorMaker store;
  const TensorView from = store.make(uint64, {1});
  const TensorView to = store.make(int64, {1});
  const std::uint64_t odd = (std::uint64_t{1} << 62U) + 1;
  std::memcpy(from.data, &odd, sizeof odd);
  convert(from, to);
  EXPECT_EQ(format_element(to, 0), "4611686018427387905");
}

TEST(DTypes, TheSchemaListsThoseOfTheTable) {
  const Json schema = Json::parse(std::ifstream(FLEET_SCHEMAS "/config.schema.json"));
  EXPECT_EQ(schema.at("$defs").at("dtype_name").at("enum"), Json(enum_names(DType{})));
}

TEST(DTypes, EachNameAndAliasMeansItsOwnRow) {
  EXPECT_EQ(name_of(boolean), "bool");
  for (const DTypeTraits& row : dtype_table()) {
    EXPECT_EQ(is_floating(parse_dtype(row.name)), row.encoding != Encoding::none) << row.name;
    for (const std::string& alias : row.aliases) EXPECT_EQ(name_of(parse_dtype(alias)), row.name);
  }
}

TEST(Shape, RefusesWhatCannotBe) {
  EXPECT_EQ(element_count({}), 1);
  EXPECT_THAT(unravel(7, {2, 3, 2}), ElementsAre(1, 0, 1));
  EXPECT_THROW(element_count({2, -1}), InputError);
  EXPECT_THROW(element_count({std::int64_t{1} << 40U, std::int64_t{1} << 40U}), InputError);
}

}  // namespace
}  // namespace fleet
