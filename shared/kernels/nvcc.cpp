#include <fmt/core.h>

#include <algorithm>

#include "shared/kernels/compiler.hpp"

namespace fleet {
namespace {

/// Without what names files, lines and the compiler, in which a pattern could be found by accident.
Strings instructions_of(const std::string& ptx) {
  Strings lines;
  for (const auto& line : split(ptx, '\n')) {
    const std::string_view code = trim(std::string_view(line).substr(0, line.find("//")));
    if (code.starts_with(".section") && code.find(".debug") != std::string_view::npos) break;
    if (!code.starts_with(".file") && !code.starts_with(".loc\t") && !code.starts_with(".loc "))
      lines.push_back(line.substr(0, line.find("//")));
  }
  return lines;
}

/// ".param .u64 name" or ".param .align 64 .b8 name[128]"
std::size_t bytes_of_parameter(const std::string& line) {
  std::int64_t bits = 0;
  for (const auto& word : split(trim(line), ' ')) {
    if (bits == 0 && word.size() > 2 && word.front() == '.') bits = parse_integer(word.substr(2)).value_or(0);
  }
  const std::size_t open = line.find('[');
  const std::int64_t count =
      open == std::string::npos ? 1 : parse_integer(line.substr(open + 1, line.find(']') - open - 1)).value_or(0);
  return static_cast<std::size_t>(bits * count / 8);
}

std::vector<CompiledFunction> read_ptx(const std::string& ptx) {
  constexpr std::string_view kEntry = ".entry ";
  std::vector<CompiledFunction> functions;
  Strings bodies;
  std::string outside;
  std::vector<std::size_t>* parameters = nullptr;
  int depth = 0;
  bool in_entry = false;
  for (const auto& line : instructions_of(ptx)) {
    if (const std::size_t at = line.find(kEntry); at != std::string::npos && depth == 0) {
      const std::string rest = line.substr(at + kEntry.size());
      parameters = &functions.emplace_back(rest.substr(0, rest.find('('))).parameters.emplace();
      bodies.emplace_back();
      in_entry = true;
    }
    if (in_entry && depth == 0 && trim(line).starts_with(".param")) parameters->push_back(bytes_of_parameter(line));
    (in_entry ? bodies.back() : outside) += line + '\n';
    depth += static_cast<int>(std::ranges::count(line, '{') - std::ranges::count(line, '}'));
    in_entry = in_entry && (depth > 0 || line.find('}') == std::string::npos);
  }
  for (std::size_t i = 0; i < functions.size(); ++i) functions[i].assembly = outside + bodies[i];
  return functions;
}

/// ptxas tells of a kernel, and then of each function that it calls, whose spills are the kernel's too.
void read_ptxas_log(const std::string& log, std::vector<CompiledFunction>& functions) {
  Resources* current = nullptr;
  for (const auto& line : split(log, '\n')) {
    if (line.find("Compiling entry function") != std::string::npos) {
      const auto found = std::ranges::find(functions, split(line, '\'').at(1), &CompiledFunction::symbol);
      current = found != functions.end() ? &found->resources : nullptr;
    }
    if (current == nullptr) continue;
    if (const auto stores = number_beside(line, " bytes spill stores"))
      current->spills = current->spills.value_or(0) + *stores;
    for (const char* label : {" bytes stack frame", " bytes cumulative stack size"})
      current->local_memory = std::max(current->local_memory, number_beside(line, label));
    if (const auto registers = number_beside(line, " registers");
        registers && line.find(": Used ") != std::string::npos) {
      current->registers = registers;
      current->shared_memory =
          number_beside(line, " bytes smem").value_or(0);  // This line lists it whenever there is any.
    }
  }
}

std::string version(const Workbench& bench, const Arch& arch) {
  return "nvcc " + find_version(run_compiler(bench, {"nvcc", "--version"}, arch));
}

Module compile(const Workbench& bench, const CompileRequest& request) {
  // The code is for this one arch, so it may as well have the instructions that only this one has.
  const int capability = request.arch.compute_capability;
  const std::string target = fmt::format("{}{}", capability, capability >= 90 ? "a" : "");
  Strings argv{"nvcc",
               "-cubin",
               fmt::format("-gencode=arch=compute_{0},code=sm_{0}", target),
               "-lineinfo",
               "-Xptxas=-v",
               "--keep",
               "--keep-dir",
               bench.scratch,
               "-o",
               bench.scratch / "image.cubin",
               request.input};
  argv.insert(argv.end(), request.flags.begin(), request.flags.end());
  const std::string log = run_compiler(bench, argv, request.arch, {"Unsupported gpu architecture"});
  Module module{read_product(bench, "image.cubin"),
                read_ptx(read_product(bench, request.input.stem().string() + ".ptx"))};
  read_ptxas_log(log, module.functions);
  return module;
}

}  // namespace

Compiler nvcc() {
  return {version, compile};
}

}  // namespace fleet
