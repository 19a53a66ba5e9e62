#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include "shared/kernels/compiler.hpp"

namespace fleet {
namespace {

/// Old versions know these two only by name, and new ones know each device by its PCI id.
std::string device_of(const Arch& arch) {
  return arch.name == "dg2" || arch.name == "pvc" || arch.device_ids.empty()
             ? arch.name
             : fmt::format("0x{:04x}", arch.device_ids.front());
}

std::optional<std::int64_t> count_at(const YAML::Node& node) {
  return node ? std::optional<std::int64_t>(node.as<std::uint32_t>()) : std::nullopt;
}

/// The format leaves out what is zero.
Resources read_resources(const YAML::Node& kernel, const std::string& log) {
  const YAML::Node environment = kernel["execution_env"];
  Resources resources{count_at(environment["grf_count"]), count_at(environment["spill_size"]), 0,
                      count_at(environment["slm_size"]).value_or(0)};
  std::int64_t scratch = 0;
  for (const YAML::Node& buffer : kernel["per_thread_memory_buffers"]) scratch += count_at(buffer["size"]).value_or(0);
  resources.local_memory = scratch;
  for (const auto& line : split(log, '\n')) {
    if (!resources.spills && line.find("kernel " + kernel["name"].as<std::string>() + " ") != std::string::npos)
      resources.spills = number_beside(line, "spilled around", true);
  }
  // Scratch memory holds private arrays as well, and a warning can be turned off; without either, nothing spilled.
  if (!resources.spills && scratch == 0) resources.spills = 0;
  return resources;
}

/// A type is given as "float*;8". A size means nothing for local memory, which a launch sizes.
std::optional<std::vector<Parameter>> read_parameters(const YAML::Node& info, const std::string& name) {
  for (const YAML::Node& kernel : info["kernels_misc_info"]) {
    if (kernel["name"].as<std::string>() != name) continue;
    std::vector<Parameter> parameters;
    for (const YAML::Node& argument : kernel["args_info"]) {
      const Strings type = split(argument["type_name"].as<std::string>(""), ';');
      const bool is_known = type.size() == 2 && argument["address_qualifier"].as<std::string>("") != "__local";
      parameters.push_back(
          is_known ? Parameter{static_cast<std::size_t>(parse_count(type[1]).value_or(0)), kind_of_opencl_type(type[0])}
                   : Parameter{});
    }
    return parameters;
  }
  return std::nullopt;
}

/// ocloc disassembles only where Intel's IGA library is installed.
void add_assembly(const Workbench& bench, const Arch& arch, std::vector<CompiledFunction>& functions) {
  run_compiler(bench, {"ocloc", "disasm", "-file", "image", "-dump", ".", "-device", device_of(arch)}, arch, {},
               bench.scratch);
  for (CompiledFunction& function : functions)
    function.assembly = read_file_within(bench.scratch, ".text." + function.symbol + ".asm");
}

std::string ocloc_version(const Workbench& bench, const Arch& arch) {
  run_compiler(bench, {"ocloc", "query", "OCL_DRIVER_VERSION"}, arch, {}, bench.scratch);
  return "ocloc " + find_version(split(read_product(bench, "OCL_DRIVER_VERSION") + " ", '\0').front());
}

Module compile_with_ocloc(const Workbench& bench, const CompileRequest& request) {
  Strings argv{"ocloc",
               "compile",
               "-file",
               request.input,
               "-device",
               device_of(request.arch),
               "--format",
               "zebin",
               "-out_dir",
               bench.scratch,
               "-output",
               "image",
               "-output_no_suffix",
               "-options",
               join_options(request.flags)};
  if (request.is_spirv) argv.emplace_back("-spirv_input");
  const std::string log = run_compiler(bench, argv, request.arch,
                                       {"Cannot get HW Info", "Could not determine device target", "Unknown device"});
  if (fs::exists(bench.scratch / "image.bin")) fs::rename(bench.scratch / "image.bin", bench.scratch / "image");
  Module module{read_product(bench, "image")};
  try {
    const std::string_view section = find_elf_section(module.image, ".ze_info");
    const YAML::Node info = YAML::Load(std::string(section.substr(0, section.find('\0'))));
    for (const YAML::Node& kernel : info["kernels"]) {
      const auto name = kernel["name"].as<std::string>();
      module.functions.push_back({name, read_resources(kernel, log), read_parameters(info, name)});
    }
  } catch (const YAML::Exception& error) {
    throw BuildFailure(CellStatus::error,
                       fmt::format("ocloc made a binary whose description cannot be read: {}", error.what()));
  }
  if (request.wants_assembly) add_assembly(bench, request.arch, module.functions);
  return module;
}

}  // namespace

Compiler ocloc() {
  return {ocloc_version, compile_with_ocloc};
}

}  // namespace fleet
