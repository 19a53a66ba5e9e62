#include "shared/kernels/compiler.hpp"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <limits>

#include "shared/base/json.hpp"
#include "shared/kernels/build_obstacles.hpp"

namespace fleet {
namespace {

constexpr int kNotAvailable = 127;

template <typename T>
T read_at(std::string_view bytes, std::uint64_t offset) {
  T value{};
  if (offset <= bytes.size() && sizeof value <= bytes.size() - offset)
    std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

std::string first_error(std::string_view output) {
  const Strings lines = split(output, '\n');
  const auto error = std::ranges::find_if(lines, [](const std::string& line) {
    const std::string text = lower(line);
    const std::size_t at =
        std::min({text.find("error:"), text.find("error #"), text.find("error   :"), text.find("fatal")});
    return at < text.find("warning");
  });
  if (lines.empty()) return "it printed nothing";
  return abridged(trim(error != lines.end() ? *error : lines.back()), 400);
}

}  // namespace

std::string run_compiler(const Workbench& bench, Strings argv, const Arch& arch, const Strings& refusals,
                         const fs::path& directory) {
  const std::string name = fs::path(argv.front()).filename();
  const auto program = find_tool(argv.front(), bench.variables);
  if (!program)
    throw BuildFailure(CellStatus::error,
                       fmt::format("{} is not installed, so nothing can be built for {}", name, arch.name));
  argv.front() = *program;
  Captured result = bench.run(argv, directory.empty() ? bench.directory : directory);
  // Paths in the snapshot are the same for every user and machine.
  for (const std::string folder : {bench.root / "", bench.scratch / ""}) {
    for (auto at = result.out.find(folder); at != std::string::npos; at = result.out.find(folder, at))
      result.out.erase(at, folder.size());
  }
  result.out.resize(
      std::min(result.out.find("Command was: "), result.out.size()));  // ocloc's echo differs from run to run.
  if (result.status.ok()) return std::move(result.out);
  refuse_obstructed_build(result.status, result.out);
  const auto says = [&](const std::string& phrase) { return result.out.find(phrase) != std::string::npos; };
  if (result.status.code == kNotAvailable || says("No space left on device"))
    throw BuildFailure(CellStatus::error, first_error(result.out), result.out);
  if (const auto refusal = std::ranges::find_if(refusals, says); refusal != refusals.end())
    throw BuildFailure(
        CellStatus::error,
        fmt::format("this {} cannot build for {}: {}", name, arch.name,
                    split(split(result.out.substr(result.out.find(*refusal), 200), '\n').front(), ';').front()),
        result.out);
  throw BuildFailure(CellStatus::failed, "it does not compile: " + first_error(result.out), result.out);
}

std::string read_product(const Workbench& bench, const std::string& name) {
  std::optional<std::string> content = read_file_within(bench.scratch, name);
  if (!content)
    throw BuildFailure(CellStatus::failed, fmt::format("the compiler made no {}; look at the kernel's flags", name));
  return std::move(*content);
}

std::string find_version(std::string_view printed) {
  const Strings lines = split(printed, '\n');
  for (const auto& line : lines) {
    if (line.starts_with("Cuda compilation tools")) return std::string(trim(split(line, ',').back()));
    if (line.starts_with("HIP version:")) return std::string(trim(split(line, ':').back()));
  }
  return lines.empty() ? "" : abridged(trim(lines.front()), 200);
}

std::string_view find_elf_section(std::string_view elf, std::string_view name) {
  const auto header = read_at<Elf64_Ehdr>(elf, 0);
  const auto section = [&](std::size_t index) {
    return read_at<Elf64_Shdr>(elf, header.e_shoff + (index * sizeof(Elf64_Shdr)));
  };
  const auto slice = [](std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
    return bytes.substr(std::min(offset, bytes.size()), size);
  };
  const std::string_view names = slice(elf, section(header.e_shstrndx).sh_offset, section(header.e_shstrndx).sh_size);
  for (std::size_t index = 0; index < header.e_shnum; ++index) {
    const std::string_view own = slice(names, section(index).sh_name, name.size() + 1);
    if (own.starts_with(name) && own.ends_with('\0'))
      return slice(elf, section(index).sh_offset, section(index).sh_size);
  }
  return {};
}

std::optional<std::int64_t> parse_count(std::string_view text) {
  const auto count = parse_integer(text);
  return count >= 0 && count <= std::numeric_limits<std::int32_t>::max() ? count : std::nullopt;
}

std::optional<std::int64_t> number_beside(std::string_view line, std::string_view label, bool after) {
  const std::size_t at = line.find(label);
  if (at == std::string_view::npos) return std::nullopt;
  const Strings words = split(after ? line.substr(at + label.size()) : line.substr(0, at), ' ');
  return words.empty() ? std::nullopt : parse_count(trim(after ? words.front() : words.back()));
}

Parameter::Kind kind_of_opencl_type(const std::string& type) {
  using enum Parameter::Kind;
  if (type.ends_with('*')) return address;
  if (type == "float" || type == "double") return real;
  return contains({"int", "uint", "long", "ulong"}, type) ? integer : unknown;
}

std::string join_options(const Strings& flags) {
  Strings words;
  for (const auto& flag : flags) words.push_back(flag.find(' ') == std::string::npos ? flag : '"' + flag + '"');
  return join(words, " ");
}

}  // namespace fleet
