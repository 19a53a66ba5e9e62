#pragma once

#include "shared/cases/tensor_map.hpp"
#include "shared/spec/op_spec.hpp"

namespace fleet {

constexpr const char* kNoLaunch =
    "it is only compiled and checked, since it has no 'grid', 'block', 'args' and 'outputs'";

struct Argument {
  /// The tensor whose address, or whose map, is passed. Empty for a value.
  std::string tensor;
  std::optional<TensorMap> map;
  /// A value's bytes, in hex.
  std::string value;
  bool is_real = false;

  std::size_t bytes() const;
  FLEET_MEMBERS(tensor, map, value, is_real);
};

struct Output {
  std::string name;
  DType dtype = DType::float32;
  Shape shape;
  bool zeroed = false;
  bool in_place = false;
  FLEET_MEMBERS(name, dtype, shape, zeroed, in_place);
};

using Sizes = std::array<std::uint32_t, 3>;

/// One call of a kernel, with every expression worked out.
struct Launch {
  Sizes grid{};
  Sizes block{};
  std::optional<Sizes> cluster;
  std::uint32_t shared_memory = 0;
  std::vector<Argument> arguments;
  std::vector<Output> outputs;
  FLEET_MEMBERS(grid, block, cluster, shared_memory, arguments, outputs);
};
FLEET_DECLARE_JSON(Launch);

/// Only the names, dtypes and shapes of `inputs` are read. Throws InputError for a launch that cannot be.
Launch resolve_launch(const KernelSpec& kernel, DType cell, const DimValues& dims, const Tensors& inputs,
                      const std::vector<Scalar>& scalars);
/// The same for the inputs that the config declares.
Launch resolve_launch(const OpSpec& op, DType cell, const DimValues& dims);

/// Resolves the launch of each case and benchmark in each of the op's dtypes.
void validate_launches(const OpSpec& op);

}  // namespace fleet
