#include "agent/host/sandbox.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "shared/base/process.hpp"

namespace fleet {
namespace {

constexpr std::array kSystemFolders{
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix", "/sys", "/run/systemd/resolve"};

/// Each path and where it leads, less those that another one holds.
std::vector<fs::path> outermost_folders(const Strings& readable) {
  std::set<fs::path> wanted;
  Strings all(kSystemFolders.begin(), kSystemFolders.end());
  all.insert(all.end(), readable.begin(), readable.end());
  for (const auto& path : all) {
    std::error_code missing;
    const fs::path real = fs::canonical(path, missing);
    if (!missing && real != "/" && real != "/tmp") wanted.insert({fs::path(path).lexically_normal(), real});
  }
  std::vector<fs::path> folders;
  for (const fs::path& path : wanted) {
    if (folders.empty() || !is_within(path, folders.back())) folders.push_back(path);
  }
  return folders;
}

}  // namespace

Strings sandbox_prefix(const SandboxView& view, const fs::path& directory) {
  Strings argv{"bwrap", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--proc",
               "/proc", "--dev",         "/dev",          "--tmpfs",    "/tmp"};
  const auto add = [&](std::initializer_list<std::string> words) { argv.insert(argv.end(), words); };
  if (!view.network) add({"--unshare-net"});
  for (const fs::path& folder : outermost_folders(view.readable)) {
    const fs::path real = fs::canonical(folder);
    // Compilers find their own files by "..", which must lead from /lib into /usr as it does outside.
    if (folder.parent_path() == "/" && real.parent_path() == "/usr") {
      add({"--symlink", real, folder});
      continue;
    }
    add({"--ro-bind", folder, folder});
    for (const fs::path& secret : view.hidden) {
      if (!is_within(secret, real) || !fs::exists(secret)) continue;
      const fs::path inside = (folder / secret.lexically_relative(real)).lexically_normal();
      fs::is_directory(secret) ? add({"--tmpfs", inside}) : add({"--ro-bind", "/dev/null", inside});
    }
  }
  if (!view.runner.empty()) add({"--ro-bind", view.runner, view.runner});
  if (!view.writable.empty()) add({"--bind", view.writable, view.writable});
  for (const auto& node : fs::directory_iterator("/dev")) {
    const std::string name = node.path().filename();
    if (view.gpus && (name.starts_with("nvidia") || name == "dxg" || name == "kfd" || name == "dri"))
      add({"--dev-bind", node.path(), node.path()});
  }
  add({"--chdir", directory, "--"});
  return argv;
}

std::string probe_sandbox() {
  if (!find_program("bwrap")) return "bubblewrap is not installed";
  Strings argv = sandbox_prefix({.gpus = true}, "/");
  argv.insert(argv.end(), {"/bin/sh", "-c", ":"});
  const Captured probe = capture({.argv = argv});
  return probe.status.ok() ? "" : "this host forbids bubblewrap (" + abridged(trim(probe.err), 200) + ")";
}

}  // namespace fleet
