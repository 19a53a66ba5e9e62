#include "agent/system/sandbox_support.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <utility>

#include "agent/system/processes.hpp"
#include "shared/base/environment.hpp"
#include "shared/base/error.hpp"
#include "shared/base/process.hpp"

namespace fleet {
namespace {

constexpr const char* kCoveredProc =
    "a mount covers part of /proc, as in a container with NVIDIA's toolkit, so jobs can list and signal processes "
    "outside their sandbox; to end that, mount the host's /proc in the container too, as with -v /proc:/root/proc";

Captured try_sandbox(const SandboxView& view) {
  Strings argv = sandbox_prefix(view, "/");
  argv.insert(argv.end(), {"/bin/sh", "-c", ":"});
  return capture({.argv = argv});
}

/// Empty where the kernel has no such file.
std::string read_kernel_word(const fs::path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

std::string advise_on_apparmor() {
  const fs::path script = "deploy/apparmor/install";
  const fs::path installed = own_executable().parent_path().parent_path() / "share/gpufleet" / script;
  return fmt::format(
      "AppArmor restricts user namespaces (kernel.apparmor_restrict_unprivileged_userns is 1): on the host, install "
      "the package bubblewrap and run `sudo sh {}`{}",
      (fs::exists(installed) ? installed : script).string(),
      find_program("bwrap") == "/usr/bin/bwrap" ? "" : ", and have /usr/bin/bwrap come first on PATH");
}

/// Bubblewrap's own words name only the call that failed.
Strings find_obstacles() {
  Strings found;
  if (read_kernel_word("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1")
    found.push_back(advise_on_apparmor());
  if (read_kernel_word("/proc/sys/kernel/unprivileged_userns_clone") == "0")
    found.emplace_back("user namespaces are off: set the sysctl kernel.unprivileged_userns_clone to 1");
  if (read_kernel_word("/proc/sys/user/max_user_namespaces") == "0")
    found.emplace_back("user namespaces are off: raise the sysctl user.max_user_namespaces from 0");
  if (fs::exists("/.dockerenv") || fs::exists("/run/.containerenv") || get_env("KUBERNETES_SERVICE_HOST"))
    found.emplace_back("a container must run with seccomp and AppArmor unconfined");
  return found;
}

struct Mount {
  std::string device;
  /// The folder of its file system that it shows.
  fs::path root;
  fs::path place;
};

std::vector<Mount> list_mounts() {
  const auto unescaped = [](std::string path) {
    for (std::size_t at = 0; (at = path.find('\\', at)) != std::string::npos; ++at)
      path.replace(at, 4, 1, static_cast<char>(std::stoi(path.substr(at + 1, 3), nullptr, 8)));
    return path;
  };
  std::vector<Mount> mounts;
  std::ifstream table("/proc/self/mountinfo");
  for (std::string line; std::getline(table, line);) {
    const Strings fields = split(line, ' ');
    mounts.push_back({fields.at(2), unescaped(fields.at(3)), unescaped(fields.at(4))});
  }
  return mounts;
}

fs::path moved(const fs::path& path, const fs::path& from, const fs::path& to) {
  return path == from ? to : to / path.lexically_relative(from);
}

}  // namespace

SandboxSupport probe_sandbox() {
  if (!find_program("bwrap")) return {.absence = "bubblewrap is not installed"};
  std::string complaint;
  for (const SandboxKind kind : {SandboxKind::usual, SandboxKind::own_user, SandboxKind::shared_processes}) {
    const Captured probe = try_sandbox({.kind = kind, .gpus = true});
    if (probe.status.ok()) return {.kind = kind, .weakness = kind == SandboxKind::shared_processes ? kCoveredProc : ""};
    complaint = abridged(trim(probe.err), 200);
  }
  Strings absence = find_obstacles();
  absence.insert(absence.begin(), "this host forbids bubblewrap (" + complaint + ")");
  return {.absence = join(absence, "; ")};
}

bool can_forbid_namespaces(SandboxKind kind) {
  return try_sandbox({.kind = kind, .forbids_namespaces = true, .gpus = true}).status.ok();
}

void require_unseen(std::string_view token, SandboxKind kind) {
  if (kind != SandboxKind::shared_processes) return;
  for (const ProcessFacts& process : list_processes()) {
    if (read_proc_file(process.pid, "cmdline").find(token) == std::string::npos) continue;
    throw InputError(fmt::format(
        "jobs could read this agent's token in the command line of process {} ({}), so use --token-file: {}",
        process.pid, printable(process.name), kCoveredProc));
  }
}

void require_out_of_sight(std::vector<fs::path> files, const Strings& readable, const std::vector<fs::path>& hidden) {
  for (const fs::path& given : std::exchange(files, {})) {
    std::error_code out_of_reach;
    files.push_back(fs::weakly_canonical(fs::absolute(given), out_of_reach));
    files.push_back(fs::weakly_canonical(fs::absolute(given).parent_path(), out_of_reach) / given.filename());
  }
  add_aliases(files);
  for (const fs::path& folder : outermost_folders(readable)) {
    for (const fs::path& file : files) {
      const auto covers_it = [&](const fs::path& mask) {
        return mask != file && is_within(file, mask) && is_within(mask, folder);
      };
      if (!is_within(file, folder) || std::ranges::any_of(hidden, covers_it)) continue;
      throw InputError(fmt::format(
          "jobs can read {}, and could get at the token in {}; move that to /etc/gpufleet, or out of their folders",
          folder.string(), file.string()));
    }
  }
}

void add_aliases(std::vector<fs::path>& paths) {
  const std::vector<Mount> mounts = list_mounts();
  for (const fs::path& path : std::vector(paths)) {
    for (const Mount& own : mounts) {
      if (!is_within(path, own.place)) continue;
      const fs::path inner = moved(path, own.place, own.root);
      for (const Mount& other : mounts) {
        if (other.device != own.device || !is_within(inner, other.root)) continue;
        // Either mount may be covered by a later one.
        const fs::path alias = moved(inner, other.root, other.place);
        std::error_code absent;
        if (alias != path && fs::equivalent(alias, path, absent)) paths.push_back(alias);
      }
    }
  }
}

}  // namespace fleet
