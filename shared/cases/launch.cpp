#include "shared/cases/launch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"
#include "shared/cases/benchmarks.hpp"
#include "shared/tensor/convert.hpp"
#include "shared/tensor/packing.hpp"

namespace fleet {
namespace {

constexpr std::size_t kTensorMapBytes = 128;

class Resolver {
 public:
  Resolver(const KernelSpec& kernel, DType cell, DimValues dims, Tensors inputs, const std::vector<Scalar>& scalars)
      : kernel_(kernel), cell_(cell), integers_(std::move(dims)), tensors_(std::move(inputs)) {
    add_value(kItemSize, std::to_string(traits(cell).bytes));
    for (const Scalar& scalar : scalars) add_value(scalar.name, scalar.literal);
    for (const Variables* values : {&kernel.buildtime, &kernel.runtime}) {
      for (const auto& [name, literal] : *values) add_value(name, literal);
    }
  }

  Launch resolve() {
    Launch launch{sizes_of(kernel_.grid, "grid", 0), sizes_of(kernel_.block, "block", 1)};
    launch.shared_memory = sizes_of({kernel_.shared_memory, "1", "1"}, "shared_memory", 0).front();
    if (!kernel_.cluster.empty()) launch.cluster = resolve_cluster(launch.grid);
    for (const OutputSpec& output : kernel_.outputs) launch.outputs.push_back(add_output(output));
    for (const ArgumentSpec& argument : kernel_.arguments) launch.arguments.push_back(resolve_argument(argument));
    for (const Output& output : launch.outputs) {
      if (std::ranges::count(launch.arguments, output.name, &Argument::tensor) == 0)
        throw InputError(
            fmt::format("the output '{}' is not among 'args', so the kernel could not write it", output.name));
    }
    return launch;
  }

 private:
  void add_value(const std::string& name, const std::string& literal) {
    if (integers_.contains(name) || !literals_.emplace(name, literal).second)
      throw InputError(fmt::format("the name '{}' stands for two things", name));
    if (const auto integer = parse_integer(literal)) integers_[name] = *integer;
  }

  Sizes sizes_of(const Strings& expressions, const char* key, std::int64_t least) const {
    Sizes sizes{};
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      const std::int64_t size = evaluate(expressions.at(i), integers_);
      if (size < least || size > std::numeric_limits<std::int32_t>::max())
        throw InputError(fmt::format("'{}' cannot have the size {}", key, size));
      sizes.at(i) = static_cast<std::uint32_t>(size);
    }
    return sizes;
  }

  Sizes resolve_cluster(const Sizes& grid) const {
    const Sizes cluster = sizes_of(kernel_.cluster, "cluster", 1);
    double blocks = 1;
    for (std::size_t i = 0; i < cluster.size(); ++i) {
      blocks *= cluster.at(i);
      if (grid.at(i) % cluster.at(i) != 0)
        throw InputError(
            fmt::format("the grid's size {} is no multiple of the cluster's, {}", grid.at(i), cluster.at(i)));
    }
    if (blocks > 16) throw InputError(fmt::format("a cluster may have 16 blocks at most, not {}", blocks));
    return cluster;
  }

  Output add_output(const OutputSpec& spec) {
    const TensorView* input = find_tensor(tensors_, spec.name);
    if (spec.in_place != (input != nullptr)) {
      throw InputError(fmt::format(
          fmt::runtime(spec.in_place
                           ? "the output '{}' is \"in_place\", but no input has that name"
                           : "the output '{}' has an input's name; if it is that input, give it as \"in_place\""),
          spec.name));
    }
    if (input == nullptr)
      input = &tensors_.emplace_back(spec.name, spec.dtype.value_or(cell_), evaluate_all(spec.shape, integers_));
    element_count(input->shape);
    return {input->name, input->dtype, input->shape, spec.zeroed, spec.in_place};
  }

  Argument resolve_argument(const ArgumentSpec& spec) const {
    const auto map = std::ranges::find(kernel_.tensor_maps, spec.text, &TensorMapSpec::name);
    const bool is_map = map != kernel_.tensor_maps.end();
    const TensorView* tensor = find_tensor(tensors_, is_map ? map->base : spec.text);
    if (is_map && tensor == nullptr)
      throw InputError(fmt::format("tensor map '{}': no input or output is called '{}'", map->name, map->base));
    if (tensor == nullptr) return encode_value(spec);
    if (spec.dtype || spec.in_cell_dtype)
      throw InputError(fmt::format("the argument '{}' is no value, so it takes no type", spec.text));
    return {tensor->name, is_map ? std::optional(resolve_tensor_map(*map, integers_, *tensor)) : std::nullopt};
  }

  Argument encode_value(const ArgumentSpec& spec) const {
    const std::string& literal = literals_.contains(spec.text) ? literals_.at(spec.text) : spec.text;
    const bool is_flag = literal == "true" || literal == "false";
    const bool is_real =
        !is_flag && !parse_integer(literal) && (literals_.contains(spec.text) || parse_number(literal));
    DType dtype = is_real ? DType::float32 : DType::int32;
    if (is_flag) dtype = DType::boolean;
    dtype = spec.in_cell_dtype ? cell_ : spec.dtype.value_or(dtype);

    std::int64_t integer = is_flag || is_real ? std::int64_t{literal == "true"} : evaluate_argument(literal);
    double real = is_real ? parse_real(spec.text, literal) : static_cast<double>(integer);
    if (!is_floating(dtype) &&
        (real != std::floor(real) || real < traits(dtype).lowest || real > traits(dtype).highest))
      throw InputError(
          fmt::format("the argument '{}' is {}, which {} cannot hold; give another type, as in \"{}: int64\"",
                      spec.text, real, name_of(dtype), spec.text));
    std::string bytes(traits(dtype).bytes, '\0');
    const TensorView source = is_real ? TensorView{"", DType::float64, {1}, reinterpret_cast<std::byte*>(&real)}
                                      : TensorView{"", DType::int64, {1}, reinterpret_cast<std::byte*>(&integer)};
    convert(source, {"", dtype, {1}, reinterpret_cast<std::byte*>(bytes.data())});
    return {.value = to_hex(bytes), .is_real = is_floating(dtype)};
  }

  std::int64_t evaluate_argument(const std::string& expression) const {
    Strings known;
    for (const auto& [name, value] : integers_) known.push_back(name);
    for (const auto& [name, value] : literals_) known.push_back(name);
    for (const TensorView& tensor : tensors_) known.push_back(tensor.name);
    if (is_identifier(expression) && !contains(known, expression))
      throw InputError(unknown_name("argument", expression, known));
    return evaluate(expression, integers_);
  }

  static double parse_real(const std::string& name, const std::string& literal) {
    char* end = nullptr;
    const double real = std::strtod(literal.c_str(), &end);
    if (literal.empty() || *end != '\0')
      throw InputError(fmt::format("the argument '{}' is {}, which is no number", name, literal));
    return real;
  }

  const KernelSpec& kernel_;
  DType cell_;
  DimValues integers_;
  Variables literals_;
  Tensors tensors_;
};

}  // namespace

FLEET_DEFINE_JSON(Launch);

std::size_t Argument::bytes() const {
  if (map) return kTensorMapBytes;
  return tensor.empty() ? value.size() / 2 : sizeof(std::uint64_t);
}

Launch resolve_launch(const KernelSpec& kernel, DType cell, const DimValues& dims, const Tensors& inputs,
                      const std::vector<Scalar>& scalars) {
  try {
    return Resolver(kernel, cell, dims, inputs, scalars).resolve();
  } catch (const InputError& error) {
    throw InputError(fmt::format("{} (in {}, at {})", error.what(), name_of(cell), format_dims(dims)));
  }
}

Launch resolve_launch(const OpSpec& op, DType cell, const DimValues& dims) {
  Tensors inputs;
  for (const InputSpec& input : op.space.inputs) {
    const TensorView form{input.name, input.dtype.value_or(cell), shape_of(input, dims)};
    inputs.push_back(input.stored_as ? packed_form(form, *input.stored_as, input.pack_axis) : form);
  }
  return resolve_launch(std::get<KernelSpec>(op.body), cell, dims, inputs, resolve_scalars(op.space.scalars, dims));
}

void validate_launches(const OpSpec& op) {
  const std::vector<Case> cases = generate_cases(op);
  for (const DType dtype : op.dtypes) {
    for (const Case& which : cases) resolve_launch(op, dtype, which.dims);
    for (const Benchmark& benchmark : benchmarks_of(op, dtype)) resolve_launch(op, dtype, benchmark.which.dims);
  }
}

}  // namespace fleet
