#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "shared/base/json.hpp"
#include "shared/kernels/call_graph.hpp"
#include "shared/kernels/compiler.hpp"

namespace fleet {
namespace {

constexpr std::uint32_t kMetadataNote = 32;

/// The library recurses for each level of MessagePack, and a source can write a note of its own.
class DepthCheck : public nlohmann::detail::json_sax_acceptor<Json> {
 public:
  bool start_object(std::size_t /*size*/) { return ++depth_ <= kMostDepth; }
  bool start_array(std::size_t /*size*/) { return ++depth_ <= kMostDepth; }
  bool end_object() { return --depth_ >= 0; }
  bool end_array() { return --depth_ >= 0; }

 private:
  static constexpr int kMostDepth = 64;
  int depth_ = 0;
};

/// Null if it is malformed.
Json parse_msgpack(std::string_view bytes) {
  DepthCheck check;
  return Json::sax_parse(bytes, &check, Json::input_format_t::msgpack) ? Json::from_msgpack(bytes) : Json();
}

/// A code object describes its kernels in a note, in MessagePack. The bundle around it holds no other ELF file.
Json read_metadata(std::string_view bundle) {
  const auto padded = [](std::size_t size) { return (size + 3) / 4 * 4; };
  std::string_view notes = find_elf_section(bundle.substr(std::min(bundle.find(ELFMAG), bundle.size())), ".note");
  for (Elf64_Nhdr note{}; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    notes.remove_prefix(std::min(sizeof note + padded(note.n_namesz), notes.size()));
    if (note.n_type == kMetadataNote) return parse_msgpack(notes.substr(0, note.n_descsz));
    notes.remove_prefix(std::min(padded(note.n_descsz), notes.size()));
  }
  return {};
}

CompiledFunction describe(const Json& kernel) {
  const auto count = [&](const char* key) -> std::optional<std::int64_t> {
    return member_or<std::optional<std::uint32_t>>(kernel, key, std::nullopt);
  };
  CompiledFunction function{member_or<std::string>(kernel, ".name", ""),
                            {count(".vgpr_count"), count(".vgpr_spill_count"), count(".private_segment_fixed_size"),
                             count(".group_segment_fixed_size")}};
  if (auto& spills = function.resources.spills) *spills += count(".sgpr_spill_count").value_or(0);
  std::vector<Parameter>& parameters = function.parameters.emplace();
  for (const Json& argument : member_or(kernel, ".args", Json::array())) {
    const auto kind = member_or<std::string>(argument, ".value_kind", "");
    if (!kind.starts_with("hidden"))
      parameters.push_back({member_or<std::size_t>(argument, ".size", 0),
                            kind == "global_buffer" ? Parameter::Kind::address : Parameter::Kind::unknown});
  }
  return function;
}

/// By symbol. Each function's code runs from its label to the next ".Lfunc_end".
Variables split_functions(const std::string& assembly) {
  Variables code;
  std::string current;
  for (const auto& line : split(assembly.substr(0, assembly.find(".amdgpu_metadata")), '\n')) {
    if (line.find(':') != std::string::npos && line.find("; @") != std::string::npos && !line.starts_with('\t'))
      current = line.substr(0, line.find(':'));
    if (line.starts_with(".Lfunc_end")) current.clear();
    if (!current.empty()) code[current] += line.starts_with('\t') && !trim(line).starts_with('.') ? line + '\n' : "";
  }
  return code;
}

/// The metadata leaves out what a kernel's callees spill, which only the assembly's comments tell.
void share_out_assembly(const std::string& text, std::vector<CompiledFunction>& kernels) {
  Variables code = split_functions(text);
  Strings callable;
  for (const auto& [symbol, body] : code) {
    if (std::ranges::count(kernels, symbol, &CompiledFunction::symbol) == 0) callable.push_back(symbol);
  }
  for (CompiledFunction& kernel : kernels) {
    std::string instructions;
    std::int64_t spilled_bytes = 0;
    for (const auto& symbol : find_reachable(code, kernel.symbol, callable, "s_swappc")) {
      for (const auto& line : split(code[symbol], '\n')) {
        instructions += line.substr(0, line.find(';')) + '\n';
        if (symbol != kernel.symbol) spilled_bytes += number_beside(line, "-byte Folded Spill").value_or(0);
      }
    }
    kernel.assembly = without_symbols(instructions, code);
    if (auto& spills = kernel.resources.spills) *spills += spilled_bytes / 4;
  }
}

std::string hipcc_version(const Workbench& bench, const Arch& arch) {
  return "hipcc " + find_version(run_compiler(bench, {"hipcc", "--offload-arch=" + arch.name, "--version"}, arch));
}

Module compile_with_hipcc(const Workbench& bench, const CompileRequest& request) {
  const auto run = [&](Strings argv, const char* product) {
    argv.insert(argv.begin(),
                {"hipcc", "--offload-arch=" + request.arch.name, "-O3", "-o", bench.scratch / product, request.input});
    argv.insert(argv.end(), request.flags.begin(), request.flags.end());
    run_compiler(bench, argv, request.arch,
                 {"invalid target ID", "cannot find ROCm device library", "unsupported HIP gpu"});
    return read_product(bench, product);
  };
  Module module{run({"--genco"}, "image.hsaco")};
  try {
    for (const Json& kernel : member_or(read_metadata(module.image), "amdhsa.kernels", Json::array()))
      module.functions.push_back(describe(kernel));
  } catch (const InputError& error) {
    throw BuildFailure(CellStatus::error,
                       fmt::format("hipcc made a code object whose metadata cannot be read: {}", error.what()));
  }
  const auto has_scratch = [](const CompiledFunction& kernel) { return kernel.resources.local_memory != 0; };
  if (request.wants_assembly || std::ranges::any_of(module.functions, has_scratch))
    share_out_assembly(run({"--cuda-device-only", "-S"}, "image.s"), module.functions);
  return module;
}

}  // namespace

Compiler hipcc() {
  return {hipcc_version, compile_with_hipcc};
}

}  // namespace fleet
