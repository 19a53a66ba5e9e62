#include "shared/kernels/build.hpp"

#include <cxxabi.h>
#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"
#include "shared/cases/case.hpp"
#include "shared/kernels/includes.hpp"
#include "shared/kernels/launch.hpp"

namespace fleet {
namespace {

/// Goes up when the cache's entries would be read or made otherwise.
constexpr int kCacheVersion = 1;

enum class Dialect : std::uint8_t { cuda, hip, opencl };

Dialect dialect_of(const KernelSource& source) {
  if (source.language == Language::opencl || source.language == Language::spirv) return Dialect::opencl;
  return source.vendor == Vendor::nvidia ? Dialect::cuda : Dialect::hip;
}

Compiler compiler_for(const KernelSource& source) {
  if (dialect_of(source) == Dialect::opencl) return source.vendor == Vendor::intel ? ocloc() : opencl_driver();
  return source.vendor == Vendor::nvidia ? nvcc() : hipcc();
}

/// A type's name, and a line that it needs. Where a language lacks the type, its bits come as an integer.
std::pair<std::string, std::string> spell(DType dtype, Dialect dialect) {
  using Spelling = std::pair<std::string, std::string>;
  static const std::map<DType, std::array<Spelling, 3>> special{
      {DType::float16,
       {{{"__half", "#include <cuda_fp16.h>"},
         {"__half", "#include <hip/hip_fp16.h>"},
         {"half", "#ifdef cl_khr_fp16\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#endif"}}}},
      {DType::bfloat16,
       {{{"__nv_bfloat16", "#include <cuda_bf16.h>"},
         {"hip_bfloat16", "#include <hip/hip_bfloat16.h>"},
         {"ushort", ""}}}},
      {DType::float8_e4m3fn, {{{"__nv_fp8_e4m3", "#include <cuda_fp8.h>"}, {"unsigned char", ""}, {"uchar", ""}}}},
      {DType::float8_e5m2, {{{"__nv_fp8_e5m2", "#include <cuda_fp8.h>"}, {"unsigned char", ""}, {"uchar", ""}}}},
      {DType::boolean, {{{"bool", ""}, {"bool", ""}, {"uchar", ""}}}}};
  static const std::map<DType, const char*> plain{{DType::float64, "double"},
                                                  {DType::float32, "float"},
                                                  {DType::int64, "long"},
                                                  {DType::int32, "int"},
                                                  {DType::int16, "short"},
                                                  {DType::int8, "signed char"},
                                                  {DType::uint64, "unsigned long"},
                                                  {DType::uint32, "unsigned"},
                                                  {DType::uint16, "unsigned short"},
                                                  {DType::uint8, "unsigned char"}};
  return special.contains(dtype) ? special.at(dtype).at(static_cast<std::size_t>(dialect))
                                 : Spelling(plain.at(dtype), "");
}

/// Definitions reach the compiler in a file, since compilers pass their command lines through a shell and split them at
/// commas.
std::string write_preamble(const KernelSpec& kernel, const KernelSource& source, DType dtype) {
  const auto [type, needs] = spell(dtype, dialect_of(source));
  std::string upper = name_of(dtype);
  std::ranges::transform(upper, upper.begin(), [](unsigned char c) { return std::toupper(c); });
  std::string text = dialect_of(source) == Dialect::hip ? "#include <hip/hip_runtime.h>\n" : "";
  text += fmt::format("{}\n#define FLEET_DTYPE {}\n#define FLEET_{} 1\n", needs, type, upper);
  for (const auto& [name, value] : kernel.buildtime) text += fmt::format("#define {} {}\n", name, value);
  return text + fmt::format("#include \"{}\"\n", source.path);
}

/// "ns::softmax" for "void ns::softmax<float>(float*)".
std::string plain_name(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&free)> readable(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr) : nullptr, free);
  std::string name = readable ? readable.get() : symbol;
  if (name.starts_with("void ")) name.erase(0, 5);
  return name.substr(0, name.find_first_of("<("));
}

std::vector<CompiledFunction> choose_functions(const OpSpec& op, const KernelSpec& kernel,
                                               std::vector<CompiledFunction> all) {
  if (all.empty())
    throw CompileError(CellStatus::failed, "the source holds no kernel; a template must be instantiated");
  const std::string& wanted = kernel.entry.empty() ? op.name : kernel.entry;
  Strings names;
  std::vector<CompiledFunction> named;
  for (const CompiledFunction& function : all) {
    names.push_back(plain_name(function.symbol));
    if (function.symbol == wanted || names.back() == wanted) named.push_back(function);
  }
  if (kernel.entry.empty() && (!kernel.can_launch() || all.size() == 1)) return all;
  if (named.empty()) throw CompileError(CellStatus::failed, unknown_name("entry point", wanted, names));
  if (named.size() > 1 && kernel.can_launch())
    throw CompileError(CellStatus::failed,
                       fmt::format("{} kernels are called '{}'; give one's symbol as 'entry', such as {}", named.size(),
                                   wanted, named.front().symbol));
  return named;
}

/// A driver reads as many bytes as the kernel wants, so a mismatch would show only as nonsense or a crash.
void check_arguments(const OpSpec& op, DType dtype, const BuiltKernel& built) {
  const Launch launch = resolve_launch(op, dtype, generate_cases(op).back().dims);
  const auto& parameters = built.functions.front().parameters;
  if (!parameters || !op.kernel) return;
  const bool adds_local = dialect_of(built.source) == Dialect::opencl && op.kernel->shared_memory != "0";
  if (parameters->size() != launch.arguments.size() + (adds_local ? 1 : 0)) {
    throw CompileError(
        CellStatus::failed,
        fmt::format("the kernel takes {}, but 'args' has {}{}", count_of(parameters->size(), "parameter"),
                    launch.arguments.size(), adds_local ? ", and 'shared_memory' adds one" : ""));
  }
  for (std::size_t i = 0; i < launch.arguments.size(); ++i) {
    if ((*parameters)[i] == 0 || (*parameters)[i] == launch.arguments[i].bytes()) continue;
    throw CompileError(CellStatus::failed,
                       fmt::format("the kernel's parameter {} takes {} bytes, but the argument '{}' has {}", i + 1,
                                   (*parameters)[i], op.kernel->arguments[i].text, launch.arguments[i].bytes()));
  }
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
  const KernelSource* source = op.kernel ? op.kernel->source_for(arch.vendor) : nullptr;
  if (source == nullptr)
    throw CompileError(CellStatus::unsupported, "the kernel has no source for " + name_of(arch.vendor));
  const KernelSpec& kernel = *op.kernel;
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
  const fs::path entry =
      bench.cache / sha256(dump_json(Json::array(
                        {kCacheVersion, built.compiler, arch.name, preamble, request.flags, request.wants_assembly,
                         digest_sources(bench.root, bench.directory, source->path, request.flags)})));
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
  built.image = read_file(entry);
  built.functions = choose_functions(
      op, kernel, parse_json(read_file(entry.string() + ".json")).get<std::vector<CompiledFunction>>());
  if (kernel.can_launch()) check_arguments(op, dtype, built);
  return built;
}

KernelReport report_on(const BuiltKernel& built, const KernelSpec& kernel) {
  return {built.source.path, built.compiler, "", built.cached, kernel.buildtime, kernel.runtime, built.resources()};
}

}  // namespace fleet
