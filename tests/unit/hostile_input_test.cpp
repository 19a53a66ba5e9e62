// Inputs that once crashed a parser, or made it misread or swell. tests/fuzz looks for more.

#include <fmt/core.h>

#include "shared/base/json.hpp"
#include "shared/cases/case.hpp"
#include "shared/config/reader.hpp"
#include "shared/config/yaml.hpp"
#include "tests/unit/played_compiler.hpp"
#include "tests/unit/support.hpp"

namespace fleet {
namespace {

std::string repeated(std::string_view piece, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += piece;
  return text;
}

std::string refusal_of_toml(const std::string& text) {
  return refusal_of([&] { parse_document(text, "fleet.toml"); });
}

std::string refusal_of_yaml(const std::string& text) {
  return refusal_of([&] { parse_yaml(text, "config.yaml"); });
}

TEST(HostileJson, ANumberThatAnIntegerCannotHoldIsRefused) {
  for (const char* text : {"1e300", "-1e300", "2147483648", "-2147483649", "4294967297", "2147483648.0"})
    EXPECT_THROW(parse_json(text).get<int>(), InputError) << text;
  for (const char* text : {"[9223372036854775808]", "[9223372036854775808.0]"})
    EXPECT_THROW(parse_json(text).get<std::vector<std::int64_t>>(), InputError) << text;
  for (const char* text : {"-1", "-1.0", "18446744073709551616"})
    EXPECT_THROW(parse_json(text).get<std::uint64_t>(), InputError) << text;
  EXPECT_THAT(parse_json("[-2147483648, 2147483647, 3.0]").get<std::vector<int>>(),
              ElementsAre(INT32_MIN, INT32_MAX, 3));
  EXPECT_EQ(parse_json("18446744073709551615").get<std::uint64_t>(), UINT64_MAX);
}

TEST(HostileConfig, TheLeastIntegerIsNeitherDividedNorNegated) {
  for (const char* text : {"n / -1", "n % -1", "cdiv(n, 2)"})
    EXPECT_THAT(refusal_of([&] { evaluate(text, {{"n", INT64_MIN}}); }), HasSubstr("too large")) << text;
}

TEST(HostileConfig, NoStringHidesAnEndlessKey) {
  const std::string key = repeated("k.", 500'000) + "k";
  for (const std::string text :
       {R"(""" " """)", R"(''' ' ''')", R"("""a"""")", "\"\"\"\n#\"\"\"", R"('\')", R"("\"")", "''"})
    EXPECT_THAT(refusal_of_toml(fmt::format("a = [{}, {{ {} = 1 }}]", text, key)), HasSubstr("more than 32 parts"))
        << text;
  EXPECT_THAT(refusal_of_toml("# \"\"\"\n" + key + " = 1"), HasSubstr("fleet.toml:2: a key has more"));
  EXPECT_NO_THROW(parse_document("a = '''\n" + repeated(".", 40) + "\n'''", "fleet.toml"));
}

TEST(HostileConfig, DottedKeysAndInlineTablesDoNotMultiplyTheDepth) {
  const std::string text = repeated(repeated("k.", 30) + "k = {", 100) + repeated("}", 100);
  EXPECT_THAT(refusal_of_toml(text), HasSubstr("nested too deeply"));
}

TEST(HostileConfig, AKeyCannotHoldNul) {
  EXPECT_THAT(refusal_of_toml(R"("a\u0000" = 1)"), HasSubstr("NUL"));
  EXPECT_THAT(refusal_of_yaml(R"("a\0": 1)"), HasSubstr("NUL"));
}

TEST(HostileConfig, AliasesCannotMultiplyALongText) {
  const std::string anchor = "a: &a " + std::string(50'000, 'x') + "\nb: [";
  EXPECT_THAT(refusal_of_yaml(anchor + repeated("*a, ", 100) + "]"), HasSubstr("too large"));
  EXPECT_THAT(refusal_of_yaml(anchor + repeated("{*a : 1}, ", 100) + "]"), HasSubstr("too large"));
  EXPECT_THAT(refusal_of_yaml(std::string(5U << 20U, '#')), HasSubstr("4 MiB"));
}

TEST(HostileConfig, TheItemsOfAnOverrideDoNotEachHoldAllOfIt) {
  const Node list{.kind = Node::Kind::string, .text = repeated("a,", 1000), .from_command_line = true};
  EXPECT_LT(as_items(list).at(999).text.capacity(), 100U);
}

TEST(HostileConfig, AnOpHasOnlySoManyDims) {
  std::string inputs;
  for (int i = 0; i <= 100; ++i) inputs += fmt::format("inputs.x{0} = ['d{0}']\n", i);
  EXPECT_THAT(refusal_of([&] { op_with(inputs); }), HasSubstr("100 dims at most"));
}

TEST(HostileCaseId, AnInputWithoutALayoutIsRefused) {
  const OpSpec op = op_with("inputs.x = ['n']");
  EXPECT_THAT(refusal_of([&] { parse_case(op, generate_cases(op).front().id() + "@x"); }),
              HasSubstr("follow a layout"));
}

TEST(HostileCompiler, NvccsOddLinesGiveNoCount) {
  const Module module =
      PlayedCompiler().compile(nvcc(),
                               "Compiling entry function\nCompiling entry function 'k'\n: Used -3 registers\n" +
                                   repeated("9223372036854775807 bytes spill stores\n", 2),
                               {{"image.cubin", ""}, {"k.ptx", ".entry k(\n.param .b64 p[9223372036854775807]\n"}});
  const CompiledFunction& kernel = module.functions.at(0);
  EXPECT_EQ(kernel.resources.registers, std::nullopt);
  EXPECT_EQ(kernel.resources.spills, std::nullopt);
  EXPECT_THAT(kernel.parameters, testing::Optional(ElementsAre(testing::Field(&Parameter::bytes, 0U))));
}

TEST(HostileCompiler, MetadataOfAnotherShapeIsABuildFailure) {
  PlayedCompiler played;
  Strings notes{std::string(1'000'000, '\x91')};
  for (const Json& kernel : {Json(1), Json{{".name", 1}}, Json{{".vgpr_count", -1}}, Json{{".args", {"a"}}},
                             Json{{".vgpr_spill_count", INT64_MAX}, {".sgpr_spill_count", 1}}})
    Json::to_msgpack({{"amdhsa.kernels", Json::array({kernel})}}, notes.emplace_back());
  for (const auto& note : notes)
    EXPECT_THROW(played.compile(hipcc(), "", {{"image.hsaco", code_object_with(note)}, {"image.s", ""}}), BuildFailure);
  for (const char* count : {"-1", "9223372036854775807"}) {
    const std::string info = fmt::format("kernels: [{{name: k, execution_env: {{grf_count: {}}}}}]", count);
    EXPECT_THROW(played.compile(ocloc(), "", {{"image", elf_with(".ze_info", info)}}), BuildFailure) << count;
  }
}

}  // namespace
}  // namespace fleet
