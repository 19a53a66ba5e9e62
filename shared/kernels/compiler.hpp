#pragma once

#include <functional>

#include "shared/base/process.hpp"
#include "shared/protocol/build_failure.hpp"
#include "shared/spec/kernel_spec.hpp"

namespace fleet {

/// Where a compiler runs. Paths have no links in them.
struct Workbench {
  /// The snapshot, and the config's folder in it.
  fs::path root;
  fs::path directory;
  /// Empty, and writable by what `run` starts.
  fs::path scratch;
  fs::path cache;
  Variables variables;
  /// fleet-agent, which compiles through an OpenCL driver.
  fs::path agent;
  /// Returns stdout and stderr together, in `out`.
  std::function<Captured(const Strings& argv, const fs::path& directory)> run;
  /// Makes a file in the scratch folder, with no more rights than `run` has.
  std::function<void(const fs::path& path, std::string_view content)> write;
  std::stop_token stop;
  /// As `run`, for the Python whose PyTorch an extension is built against. Unset: `python3`, through `run`.
  std::function<Captured(const Strings& arguments)> run_python;
};

struct Parameter {
  enum class Kind : std::uint8_t { unknown, address, integer, real };

  /// 0 if unknown.
  std::size_t bytes = 0;
  Kind kind = Kind::unknown;
  FLEET_MEMBERS(bytes, kind);
};
constexpr auto enum_names(Parameter::Kind /*tag*/) {
  return std::array{"unknown", "address", "integer", "real"};
}

struct CompiledFunction {
  std::string symbol;
  Resources resources;
  /// Unset if even their number is unknown.
  std::optional<std::vector<Parameter>> parameters;
  /// With the functions that it calls, and without comments and names. Unset if there is none to be had.
  std::optional<std::string> assembly;
  FLEET_MEMBERS(symbol, resources, parameters, assembly);
};

struct Module {
  /// What a driver loads.
  std::string image;
  std::vector<CompiledFunction> functions;
};

struct CompileRequest {
  Arch arch;
  /// A file in the scratch folder, or for SPIR-V, the source itself.
  fs::path input;
  bool is_spirv = false;
  /// With those for include folders.
  Strings flags;
  bool wants_assembly = false;
};

/// Both throw BuildFailure.
struct Compiler {
  std::string (*version)(const Workbench&, const Arch&);
  Module (*compile)(const Workbench&, const CompileRequest&);
};

Compiler nvcc();
Compiler hipcc();
Compiler ocloc();
/// The OpenCL driver of a device of the arch, which must be present.
Compiler opencl_driver();

// For the compilers' own use.

/// Runs a tool in the config's folder, and returns what it printed. If it fails and prints one of `refusals`, the tool
/// does not know the arch.
std::string run_compiler(const Workbench& bench, Strings argv, const Arch& arch, const Strings& refusals = {},
                         const fs::path& directory = {});
/// Throws BuildFailure if the tool left no such file.
std::string read_product(const Workbench& bench, const std::string& name);
/// The line, or part of one, that tells a version in what `--version` printed.
std::string find_version(std::string_view printed);
/// Empty if the ELF file has no such section.
std::string_view find_elf_section(std::string_view elf, std::string_view name);
/// Nothing unless it is from 0 to 2^31 - 1, so that sums and products of counts cannot overflow.
std::optional<std::int64_t> parse_count(std::string_view text);
/// The count that stands just before `label` in a line, or with `after`, just after it.
std::optional<std::int64_t> number_beside(std::string_view line, std::string_view label, bool after = false);
/// From a type such as "float*", as OpenCL names it.
Parameter::Kind kind_of_opencl_type(const std::string& type);
/// OpenCL takes its options as one string.
std::string join_options(const Strings& flags);

}  // namespace fleet
