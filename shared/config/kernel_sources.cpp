#include "shared/config/kernel_sources.hpp"

#include <fmt/core.h>

#include "shared/config/values.hpp"

namespace fleet {
namespace {

Strings vendor_names() {
  const auto names = enum_names(Vendor{});
  return {names.begin(), names.end()};
}

KernelSource as_source(const Node& node) {
  const std::string path = as_relative_path(node, as_name(node));
  if (path.find_first_of("\"\\") != std::string::npos) node.fail("a source's path cannot hold a quote or a backslash");
  const std::string ending = fs::path(path).extension();
  return {.path = path, .language = located(node, [&] { return parse_name<Language>("kind of source", ending); })};
}

/// A .cu file is HIP too, but only where the config says so.
bool suits(Language language, Vendor vendor, bool is_named) {
  switch (language) {
    case Language::cuda: return vendor == Vendor::nvidia || (is_named && vendor == Vendor::amd);
    case Language::hip: return vendor == Vendor::amd;
    case Language::spirv: return vendor == Vendor::intel;
    case Language::opencl: return true;
  }
  return false;
}

std::optional<KernelSource> choose_source(const Node& node, Vendor vendor) {
  const bool by_vendor = node.kind == Node::Kind::table;
  const Node* chosen = by_vendor ? Table(&node, "source", vendor_names()).find(name_of(vendor)) : &node;
  if (chosen == nullptr) return std::nullopt;
  KernelSource source = as_source(*chosen);
  source.vendor = vendor;
  if (suits(source.language, vendor, by_vendor)) return source;
  if (by_vendor)
    chosen->fail(fmt::format("a {} file cannot be built for {}", name_of(source.language), name_of(vendor)));
  return std::nullopt;
}

/// A string is split at its spaces.
Strings as_flags(const Node& node, Vendor vendor) {
  const Node* chosen =
      node.kind == Node::Kind::table ? Table(&node, "flags", vendor_names()).find(name_of(vendor)) : &node;
  if (chosen == nullptr) return {};
  Strings flags = chosen->kind == Node::Kind::string ? split(chosen->text, ' ') : as_strings(*chosen);
  for (const auto& flag : flags) {
    const std::string name = flag.substr(0, flag.find('='));
    if (contains({"-arch", "-gencode", "--gpu-architecture", "--generate-code", "--offload-arch"}, name))
      chosen->fail(fmt::format("'{}' is for the matrix to say; use 'requires.archs' to narrow it", name));
    if (contains({"-rdc", "-dc", "--relocatable-device-code", "-fgpu-rdc"}, name) && !flag.ends_with("=false"))
      chosen->fail(fmt::format("'{}' makes code that must be linked, but a kernel is built from one source", name));
  }
  return flags;
}

void read_check_table(const Table& table, bool with_patterns, ArtifactChecks& checks) {
  const auto as_limit = [](const Node& node) { return as_integer(node, 0, std::numeric_limits<std::uint32_t>::max()); };
  table.read("max_registers", checks.max_registers, as_limit);
  table.read("max_spills", checks.max_spills, as_limit);
  table.read("max_local_memory", checks.max_local_memory, as_limit);
  if (!with_patterns) return;
  table.read("required_patterns", checks.required_patterns, as_strings);
  table.read("forbidden_patterns", checks.forbidden_patterns, as_strings);
}

/// The limits at the top hold for every vendor, and the patterns there are PTX's.
ArtifactChecks as_checks(const Node* node, Vendor vendor, bool is_gpuemu) {
  const Strings keys{"max_registers", "max_spills", "max_local_memory", "required_patterns", "forbidden_patterns"};
  Strings top_keys = vendor_names();
  top_keys.insert(top_keys.begin(), keys.begin(), keys.end());
  const Table top(node, "artifact_checks", top_keys);
  ArtifactChecks checks = is_gpuemu ? ArtifactChecks{64, 0, 0} : ArtifactChecks{};
  if (vendor == Vendor::intel) checks.max_registers.reset();  // Its count is the register file's size.
  read_check_table(top, vendor == Vendor::nvidia, checks);
  read_check_table(Table(top.find(name_of(vendor)), "a vendor's artifact_checks", keys), true, checks);
  return checks;
}

}  // namespace

std::map<std::string, ArtifactChecks> as_checks_by_vendor(const Node& node) {
  std::map<std::string, ArtifactChecks> by_vendor;
  for (const Vendor vendor : {Vendor::nvidia, Vendor::amd, Vendor::intel}) {
    const ArtifactChecks checks = as_checks(&node, vendor, false);
    if (checks != ArtifactChecks{}) by_vendor.emplace(name_of(vendor), checks);
  }
  return by_vendor;
}

std::vector<KernelSource> read_kernel_sources(const Table& kernel, bool is_gpuemu) {
  std::vector<KernelSource> sources;
  for (const Vendor vendor : {Vendor::nvidia, Vendor::amd, Vendor::intel, Vendor::cpu}) {
    const ArtifactChecks checks = as_checks(kernel.find("artifact_checks"), vendor, is_gpuemu);
    const Node* node = kernel.find("source");
    std::optional<KernelSource> source = node != nullptr ? choose_source(*node, vendor) : std::nullopt;
    if (!source) continue;
    kernel.read("flags", source->flags, [&](const Node& flags) { return as_flags(flags, vendor); });
    source->checks = checks;
    sources.push_back(std::move(*source));
  }
  const Node* checks = kernel.find("artifact_checks");
  for (const char* key : {"required_patterns", "forbidden_patterns"}) {
    const Node* patterns = checks != nullptr ? checks->find(key) : nullptr;
    if (patterns != nullptr && !sources.empty() && sources.front().vendor != Vendor::nvidia)
      patterns->fail(
          fmt::format("patterns here are for PTX, but there is no NVIDIA source; put them in 'artifact_checks.{}'",
                      name_of(sources.front().vendor)));
  }
  return sources;
}

}  // namespace fleet
