#include "shared/cases/benchmarks.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"
#include "shared/base/random.hpp"

namespace fleet {
namespace {

std::optional<double> count_work(const std::string& expression, DimValues dims, DType dtype, std::int64_t least) {
  if (expression.empty()) return std::nullopt;
  dims.emplace(kItemSize, traits(dtype).bytes);
  const std::int64_t count = evaluate(expression, dims);
  if (count < least) throw InputError(fmt::format("'{}' is {}, but must be {} or more", expression, count, least));
  return static_cast<double>(count);
}

}  // namespace

std::vector<Benchmark> benchmarks_of(const OpSpec& op, DType dtype, const BenchmarkChoice& choice) {
  const BenchmarkSpec& spec = op.benchmark;
  if (choice.skip || (!spec.dtypes.empty() && std::ranges::count(spec.dtypes, dtype) == 0)) return {};
  std::vector<Benchmark> benchmarks;
  for (const DimValues& given : spec.cases) {
    const std::string name = given.empty() ? "default" : format_dims(given);
    if (!choice.names.empty() && !contains(choice.names, name)) continue;
    const Case which = make_case(op.space, static_cast<std::uint32_t>(Random(op.space.seed, name).next()), given);
    benchmarks.push_back(
        {name, which, count_work(spec.flops, which.dims, dtype, 0), count_work(spec.bytes, which.dims, dtype, 1)});
  }
  return benchmarks;
}

std::string digest_of_arguments(const OpSpec& op) {
  // By name, since the order in the config makes no difference to the call.
  Json described{{"make_inputs", op.space.make_inputs}, {"framework", frameworks_to_run(op).front()}};
  // What few ops have is left out for the rest, since histories are kept under this digest.
  for (const InputSpec& input : op.space.inputs) {
    Json& own = described["inputs"][input.name] = Json::array({input.shape, input.dtype, input.range, input.fill});
    if (!input.of.empty()) own.push_back(input.of);
    if (input.stored_as) own.push_back(Json::array({input.stored_as, input.pack_axis}));
  }
  for (const Scalar& scalar : op.space.scalars) described["scalars"][scalar.name] = scalar.literal;
  for (const Scalar& scalar : op.space.init) described["init"][scalar.name] = scalar.literal;
  if (!op.space.training) described["training"] = false;
  for (const DimSpec& dim : op.space.dims) described["dims"][dim.name] = dim.expression;
  return sha256(dump_json(described)).substr(0, 16);
}

}  // namespace fleet
