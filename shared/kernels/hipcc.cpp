#include <elf.h>

#include <cstring>

#include "shared/base/json.hpp"
#include "shared/kernels/compiler.hpp"

namespace fleet {
namespace {

constexpr std::uint32_t kMetadataNote = 32;

/// A code object describes its kernels in a note, in MessagePack. The bundle around it holds no other ELF file.
Json read_metadata(std::string_view bundle) {
  const auto padded = [](std::size_t size) { return (size + 3) / 4 * 4; };
  std::string_view notes = find_elf_section(bundle.substr(std::min(bundle.find(ELFMAG), bundle.size())), ".note");
  for (Elf64_Nhdr note{}; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    notes.remove_prefix(std::min(sizeof note + padded(note.n_namesz), notes.size()));
    if (note.n_type == kMetadataNote) return Json::from_msgpack(notes.substr(0, note.n_descsz), true, false);
    notes.remove_prefix(std::min(padded(note.n_descsz), notes.size()));
  }
  return {};
}

CompiledFunction describe(const Json& kernel) {
  const auto count = [&](const char* key) { return kernel.value(key, Json()).get<std::optional<std::int64_t>>(); };
  CompiledFunction function{kernel.value(".name", ""),
                            {count(".vgpr_count"), count(".vgpr_spill_count"), count(".private_segment_fixed_size"),
                             count(".group_segment_fixed_size")}};
  if (auto& spills = function.resources.spills) *spills += count(".sgpr_spill_count").value_or(0);
  std::vector<std::size_t>& parameters = function.parameters.emplace();
  for (const Json& argument : kernel.value(".args", Json::array())) {
    if (!argument.value(".value_kind", "").starts_with("hidden"))
      parameters.push_back(argument.value(".size", std::size_t{0}));
  }
  return function;
}

/// Each function's code runs from its label to the next ".Lfunc_end".
void add_assembly(const std::string& text, std::vector<CompiledFunction>& functions) {
  for (CompiledFunction& function : functions) {
    std::string& assembly = function.assembly.emplace();
    bool in_other = false;
    for (const auto& line : split(text.substr(0, text.find(".amdgpu_metadata")), '\n')) {
      for (const CompiledFunction& other : functions)
        in_other = in_other || (&other != &function && line.starts_with(other.symbol + ":"));
      const std::string_view code = trim(std::string_view(line).substr(0, line.find(';')));
      if (!in_other && line.starts_with('\t') && !code.starts_with('.')) assembly.append(code).append("\n");
      in_other = in_other && !line.starts_with(".Lfunc_end");
    }
  }
}

std::string version(const Workbench& bench, const Arch& arch) {
  return "hipcc " + find_version(run_compiler(bench, {"hipcc", "--offload-arch=" + arch.name, "--version"}, arch));
}

Module compile(const Workbench& bench, const CompileRequest& request) {
  const auto run = [&](Strings argv, const char* product) {
    argv.insert(argv.begin(),
                {"hipcc", "--offload-arch=" + request.arch.name, "-O3", "-o", bench.scratch / product, request.input});
    argv.insert(argv.end(), request.flags.begin(), request.flags.end());
    run_compiler(bench, argv, request.arch,
                 {"invalid target ID", "cannot find ROCm device library", "unsupported HIP gpu"});
    return read_product(bench, product);
  };
  Module module{run({"--genco"}, "image.hsaco")};
  const Json metadata = read_metadata(module.image);
  if (!metadata.is_object())
    throw CompileError(CellStatus::error, "hipcc made a code object whose metadata cannot be read");
  for (const Json& kernel : metadata.value("amdhsa.kernels", Json::array()))
    module.functions.push_back(describe(kernel));
  if (request.wants_assembly) add_assembly(run({"--cuda-device-only", "-S"}, "image.s"), module.functions);
  return module;
}

}  // namespace

Compiler hipcc() {
  return {version, compile};
}

}  // namespace fleet
