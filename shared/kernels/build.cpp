#include "shared/kernels/build.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"
#include "shared/kernels/entry_point.hpp"
#include "shared/kernels/includes.hpp"
#include "shared/kernels/torch_headers.hpp"

namespace fleet {
namespace {

/// Goes up when the cache's entries would be read or made otherwise.
constexpr int kCacheVersion = 2;

enum class Dialect : std::uint8_t { cuda, hip, opencl };

Dialect dialect_of(const KernelSource& source) {
  if (source.language == Language::opencl || source.language == Language::spirv) return Dialect::opencl;
  return source.vendor == Vendor::nvidia ? Dialect::cuda : Dialect::hip;
}

Compiler compiler_for(const KernelSource& source) {
  if (dialect_of(source) == Dialect::opencl) return source.vendor == Vendor::intel ? ocloc() : opencl_driver();
  return source.vendor == Vendor::nvidia ? nvcc() : hipcc();
}

/// Definitions reach the compiler in a file, since compilers pass their command lines through a shell and split them at
/// commas.
std::string write_preamble(const KernelSpec& kernel, const KernelSource& source, DType dtype) {
  const auto& types = traits(dtype).c_types;
  const auto [type, needs] = types.at(types.size() == 1 ? 0 : static_cast<std::size_t>(dialect_of(source)));
  std::string upper = name_of(dtype);
  std::ranges::transform(upper, upper.begin(), [](unsigned char c) { return std::toupper(c); });
  std::string text = dialect_of(source) == Dialect::hip ? "#include <hip/hip_runtime.h>\n" : "";
  text += fmt::format("{}\n#define FLEET_DTYPE {}\n#define FLEET_{} 1\n", needs, type, upper);
  for (const auto& [name, value] : kernel.buildtime) text += fmt::format("#define {} {}\n", name, value);
  return text + fmt::format("#include \"{}\"\n", source.path);
}

/// Those that compilers take flags from.
Strings read_compiler_variables(const Variables& variables) {
  Strings values;
  for (const char* name :
       {"NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS", "NVCC_CCBIN", "HIPCC_COMPILE_FLAGS_APPEND", "CPATH"})
    values.push_back(variables.contains(name) ? variables.at(name) : "");
  return values;
}

BuiltKernel build_with(const OpSpec& op, DType dtype, const Arch& arch, const Workbench& bench,
                       const TorchHeaders* torch) {
  const auto& kernel = std::get<KernelSpec>(op.body);
  const KernelSource* source = kernel.source_for(arch.vendor);
  if (source == nullptr)
    throw BuildFailure(CellStatus::unsupported, "the kernel has no source for " + name_of(arch.vendor));
  const Compiler compiler = compiler_for(*source);
  const bool is_spirv = source->language == Language::spirv;
  constexpr std::array kEndings{".cu", ".hip", ".cl"};
  CompileRequest request{
      .arch = arch,
      .input =
          is_spirv
              ? bench.directory / source->path
              : (bench.scratch / "fleet_kernel").concat(kEndings.at(static_cast<std::size_t>(dialect_of(*source)))),
      .is_spirv = is_spirv,
      .flags = {"-I", "."},
      .wants_assembly = source->checks.required_patterns.size() + source->checks.forbidden_patterns.size() > 0};
  for (const auto& folder : kernel.include_dirs) request.flags.insert(request.flags.end(), {"-I", folder});
  request.flags.insert(request.flags.end(), source->flags.begin(), source->flags.end());
  const std::string preamble = is_spirv ? "" : write_preamble(kernel, *source, dtype);

  BuiltKernel built{*source, compiler.version(bench, arch)};
  // PyTorch's version stands for its thousands of headers.
  const std::string sources = digest_sources(bench.root, bench.directory, source->path, request.flags);
  if (torch != nullptr) {
    built.compiler += " with PyTorch " + torch->version;
    const auto is_standard = [](const std::string& flag) {
      return flag.starts_with("-std") || flag.starts_with("--std");
    };
    if (std::ranges::none_of(request.flags, is_standard)) request.flags.push_back(torch->standard);
    request.flags.insert(request.flags.begin(), torch->flags.begin(), torch->flags.end());
  }
  const fs::path entry =
      bench.cache /
      sha256(dump_json(Json::array({kCacheVersion, read_compiler_variables(bench.variables), built.compiler, arch.name,
                                    preamble, request.flags, request.wants_assembly, sources})));
  fs::create_directories(bench.cache);
  FileLock building(entry.string() + ".lock");
  building.lock(bench.stop);
  built.cached = fs::exists(entry.string() + ".json");
  if (!built.cached) {
    if (!is_spirv) bench.write(request.input, preamble);
    const Module module = compiler.compile(bench, request);
    replace_file(entry, module.image);
    replace_file(entry.string() + ".json", dump_json(module.functions));
  }
  fs::last_write_time(entry, fs::file_time_type::clock::now());  // An agent evicts what was used longest ago.
  built.image = read_file(entry);
  built.functions = choose_functions(
      op, kernel, parse_json(read_file(entry.string() + ".json")).get<std::vector<CompiledFunction>>());
  if (const auto& parameters = built.functions.front().parameters; parameters && kernel.can_launch())
    check_arguments(op, dtype, *parameters, dialect_of(*source) == Dialect::opencl && kernel.shared_memory != "0");
  return built;
}

}  // namespace

Resources BuiltKernel::resources() const {
  Resources most = functions.front().resources;
  for (const CompiledFunction& function : functions) {
    for (const auto count :
         {&Resources::registers, &Resources::spills, &Resources::local_memory, &Resources::shared_memory})
      most.*count =
          most.*count && function.resources.*count ? std::max(most.*count, function.resources.*count) : std::nullopt;
  }
  return most;
}

BuiltKernel build_kernel(const OpSpec& op, DType dtype, const Arch& arch, const Workbench& bench) {
  try {
    return build_with(op, dtype, arch, bench, nullptr);
  } catch (const BuildFailure& failure) {
    // Only the preprocessor knows whether an #include counts, and PyTorch's definitions would break other sources.
    if (!lacks_torch_header(failure.output())) throw;
  }
  const TorchHeaders torch = find_torch_headers(bench, arch.vendor);
  return build_with(op, dtype, arch, bench, &torch);
}

KernelReport report_on(const BuiltKernel& built, const KernelSpec& kernel) {
  return {built.source.path, built.compiler, "", built.cached, kernel.buildtime, kernel.runtime, built.resources()};
}

}  // namespace fleet
