#pragma once

#include <map>
#include <optional>

#include "shared/arch/device.hpp"
#include "shared/base/environment.hpp"
#include "shared/base/json_fwd.hpp"
#include "shared/tensor/dtype.hpp"

namespace fleet {

enum class Language : std::uint8_t { cuda, hip, opencl, spirv };
/// As files end.
constexpr auto enum_names(Language /*tag*/) {
  return std::array{".cu", ".hip", ".cl", ".spv"};
}

/// Unset limits are not checked.
struct ArtifactChecks {
  std::optional<std::int64_t> max_registers;
  std::optional<std::int64_t> max_spills;
  std::optional<std::int64_t> max_local_memory;
  Strings required_patterns;
  Strings forbidden_patterns;

  bool operator==(const ArtifactChecks&) const = default;
  FLEET_MEMBERS(max_registers, max_spills, max_local_memory, required_patterns, forbidden_patterns);
};

/// What differs between vendors.
struct KernelSource {
  Vendor vendor = Vendor::nvidia;
  /// Relative to the config file.
  std::string path;
  Language language = Language::cuda;
  Strings flags;
  ArtifactChecks checks;

  /// Those through which it can run.
  std::vector<Api> apis() const;
  /// The device's preferred one among those.
  std::optional<Api> api_on(const Device& device) const;
  FLEET_MEMBERS(vendor, path, language, flags, checks);
};

struct OutputSpec {
  std::string name;
  Strings shape;
  /// Unset: the cell's.
  std::optional<DType> dtype;
  /// Otherwise every byte starts as 0xFF, which in a float is NaN.
  bool zeroed = false;
  /// It is the input of the same name.
  bool in_place = false;
  FLEET_MEMBERS(name, shape, dtype, zeroed, in_place);
};

struct ArgumentSpec {
  /// A tensor, a tensor map, a scalar, or an expression.
  std::string text;
  /// Of a value. Unset: float32, int32 or bool, as the value is.
  std::optional<DType> dtype;
  bool in_cell_dtype = false;
  FLEET_MEMBERS(text, dtype, in_cell_dtype);
};

// These three are in the order of CUDA's own.

enum class Swizzle : std::uint8_t { none, b32, b64, b128, atom32, atom32_flip8, atom64 };
constexpr auto enum_names(Swizzle /*tag*/) {
  return std::array{"none", "32b", "64b", "128b", "128b_atom_32b", "128b_atom_32b_flip_8b", "128b_atom_64b"};
}

enum class Interleave : std::uint8_t { none, b16, b32 };
constexpr auto enum_names(Interleave /*tag*/) {
  return std::array{"none", "16b", "32b"};
}

enum class MapElement : std::uint8_t {
  uint8,
  uint16,
  uint32,
  int32,
  uint64,
  int64,
  float16,
  float32,
  float64,
  bfloat16,
  float32_ftz,
  tf32,
  tf32_ftz,
  fp4_packed,
  fp4_padded,
  uint6,
};
constexpr auto enum_names(MapElement /*tag*/) {
  return std::array{"uint8",    "uint16",        "uint32",         "int32",    "uint64",      "int64",
                    "float16",  "float32",       "float64",        "bfloat16", "float32_ftz", "tf32",
                    "tf32_ftz", "align8_packed", "align16_padded", "uint6"};
}

/// Lists are of expressions, with the innermost dimension first.
struct TensorMapSpec {
  std::string name;
  std::string base;
  Strings global_shape;
  /// In bytes, for all but the innermost.
  Strings global_strides;
  Strings box_shape;
  Strings element_strides;
  /// Unset: the base's.
  std::optional<DType> dtype;
  /// From `tma_dtype` or `fp4_shared_layout`.
  std::optional<MapElement> element;
  Swizzle swizzle = Swizzle::none;
  Interleave interleave = Interleave::none;
  bool fills_nan = false;
  /// Both are empty unless it is an im2col map.
  Strings lower_corner;
  Strings upper_corner;
  bool wide = false;
  FLEET_MEMBERS(name, base, global_shape, global_strides, box_shape, element_strides, dtype, element, swizzle,
                interleave, fills_nan, lower_corner, upper_corner, wide);
};

struct KernelSpec {
  static constexpr const char* kTag = "kernel";
  std::vector<KernelSource> sources;
  /// Empty: the one of the kernel's name, else the only one.
  std::string entry;
  Strings include_dirs;
  /// Hyperparameters, each as C would spell it.
  Variables buildtime;
  Variables runtime;

  std::vector<OutputSpec> outputs;
  std::vector<ArgumentSpec> arguments;
  /// Expressions. The grid counts blocks, and is empty for a kernel that is only compiled.
  Strings grid;
  Strings block;
  Strings cluster;
  std::string shared_memory = "0";
  std::vector<TensorMapSpec> tensor_maps;

  bool can_launch() const { return !grid.empty(); }
  /// Null if it has none.
  const KernelSource* source_for(Vendor vendor) const;
  FLEET_MEMBERS(sources, entry, include_dirs, buildtime, runtime, outputs, arguments, grid, block, cluster,
                shared_memory, tensor_maps);
};

}  // namespace fleet
