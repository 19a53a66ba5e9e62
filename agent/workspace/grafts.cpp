#include "agent/workspace/grafts.hpp"

#include <algorithm>

namespace fleet {
namespace {

fs::path graft_point(const char* name) {
  return fs::path("/run/fleet") / name;
}

void put_first(Variables& variables, const char* name, const fs::path& folder) {
  std::string& list = variables[name];
  list = list.empty() ? folder.string() : folder.string() + ':' + list;
}

}  // namespace

void graft_tools(SandboxView& view, Variables& variables) {
  for (const char* name : {"uv", "pixi", "skopeo", "umoci"}) {
    const std::optional<fs::path> program = find_program(name);
    if (!program) continue;
    const fs::path real = fs::canonical(*program);
    const fs::path prefix = real.parent_path().parent_path();
    view.grafts[graft_point(name) / "bin" / name] = real;
    // Conda's programs find their libraries from where they lie.
    if (fs::exists(prefix / "conda-meta")) view.grafts[graft_point(name) / "lib"] = prefix / "lib";
    put_first(variables, "PATH", graft_point(name) / "bin");
  }
}

void graft_driver(const std::vector<fs::path>& libraries, SandboxView& view, Variables& variables) {
  if (libraries.empty()) return;
  const fs::path driver = graft_point("driver");
  for (const fs::path& library : libraries) view.grafts[driver / "lib" / library.filename()] = library;
  if (const auto program = find_program("nvidia-smi")) view.grafts[driver / "bin/nvidia-smi"] = *program;
  put_first(variables, "PATH", driver / "bin");
  for (const char* name : {"LD_LIBRARY_PATH", "LIBRARY_PATH"}) put_first(variables, name, driver / "lib");
}

void graft_own_program(const Strings& files, SandboxView& view) {
  for (const fs::path file : files) view.grafts[graft_point("agent") / file.filename()] = file;
}

Strings run_own_program(const Strings& files, std::string_view flag) {
  const fs::path folder = graft_point("agent");
  Strings argv{"/usr/bin/env", "-u", "LD_PRELOAD"};
  const auto loader =
      std::ranges::find_if(files, [](const fs::path& file) { return file.filename().string().starts_with("ld-"); });
  if (loader != files.end()) argv.insert(argv.end(), {folder / fs::path(*loader).filename(), "--library-path", folder});
  argv.insert(argv.end(), {folder / fs::path(files.front()).filename(), std::string(flag)});
  return argv;
}

}  // namespace fleet
