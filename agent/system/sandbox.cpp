#include "agent/system/sandbox.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

namespace fleet {
namespace {

constexpr std::array kSystemFolders{
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix", "/sys", "/run/systemd/resolve"};

/// Shows `outside` as `inside`, less the secrets in it. Adds the mounts that mask folders to `masks`.
Strings show_masked(const fs::path& outside, const fs::path& inside, const std::vector<fs::path>& secrets,
                    Strings& masks) {
  const fs::path real = fs::weakly_canonical(outside);
  Strings argv{"--ro-bind", outside, inside};
  for (const fs::path& secret : secrets) {
    std::error_code out_of_reach;
    if (!is_within(secret, real) || !fs::exists(secret, out_of_reach)) continue;
    const fs::path place = secret == real ? inside : inside / secret.lexically_relative(real);
    if (std::ranges::any_of(masks, [&](const std::string& mask) { return is_within(place, mask); })) continue;
    if (fs::is_directory(secret)) {
      argv.insert(argv.end(), {"--tmpfs", masks.emplace_back(place)});
    } else {
      argv.insert(argv.end(), {"--ro-bind", "/dev/null", place});
    }
  }
  return argv;
}

Strings show_folder(const fs::path& folder, const std::vector<fs::path>& secrets, Strings& masks) {
  const fs::path real = fs::canonical(folder);
  // Compilers find their own files by "..", which must lead from /lib into /usr as it does outside.
  if (folder.parent_path() == "/" && real.parent_path() == "/usr") return {"--symlink", real, folder};
  return show_masked(folder, folder, secrets, masks);
}

/// A folder that holds one of the `mounts` is shown entry by entry, since nothing can be added to it whole. No link is
/// followed.
void show_image(const fs::path& image, const fs::path& folder, const std::vector<fs::path>& mounts, Strings& argv) {
  for (const auto& entry : fs::directory_iterator(image / folder.relative_path())) {
    const fs::path inside = folder / entry.path().filename();
    const fs::file_status status = entry.symlink_status();
    if (std::ranges::any_of(mounts, [&](const fs::path& mount) { return is_within(inside, mount); })) continue;
    if (std::ranges::any_of(mounts, [&](const fs::path& mount) { return is_within(mount, inside); })) {
      if (fs::is_directory(status)) show_image(image, inside, mounts, argv);
    } else if (fs::is_symlink(status)) {
      argv.insert(argv.end(), {"--symlink", fs::read_symlink(entry.path()), inside});
    } else if (fs::is_directory(status) || fs::is_regular_file(status)) {
      argv.insert(argv.end(), {"--ro-bind", entry.path(), inside});
    }
  }
}

Strings show_image(const SandboxView& view) {
  Strings argv;
  std::vector<fs::path> mounts{"/proc", "/dev", "/tmp"};
  for (const char* of_host : {"/sys", "/etc/resolv.conf", "/etc/hosts"})
    argv.insert(argv.end(), {"--ro-bind-try", of_host, mounts.emplace_back(of_host)});
  for (const auto& more : {view.sealed, view.writable}) mounts.insert(mounts.end(), more.begin(), more.end());
  for (const auto& [inside, outside] : view.grafts) mounts.push_back(inside);
  show_image(view.image, "/", mounts, argv);
  return argv;
}

Strings isolate(const SandboxView& view) {
  Strings argv{"bwrap", "--unshare-ipc", "--cap-drop", "ALL", "--proc", "/proc"};
  if (view.kind != SandboxKind::shared_processes) argv.emplace_back("--unshare-pid");
  if (view.kind != SandboxKind::usual || view.forbids_namespaces) argv.emplace_back("--unshare-user");
  if (view.forbids_namespaces) argv.emplace_back("--disable-userns");
  if (!view.is_trusted || (view.runs_tool && view.kind != SandboxKind::shared_processes))
    argv.emplace_back("--unshare-net");
  // Root, under whatever number, needs no capability to write the kernel's settings, and bubblewrap leaves them open.
  struct stat settings{};
  if (geteuid() == 0 || (stat("/proc/sys", &settings) == 0 && settings.st_uid == geteuid()))
    argv.insert(argv.end(), {"--ro-bind", "/proc/sys", "/proc/sys"});
  return argv;
}

}  // namespace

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

Strings sandbox_prefix(const SandboxView& view, const fs::path& directory) {
  Strings argv = isolate(view);
  const auto add = [&](const Strings& words) { argv.insert(argv.end(), words.begin(), words.end()); };
  add({"--dev", "/dev", "--tmpfs", "/tmp"});
  if (!view.is_trusted) add({"--tmpfs", "/dev/shm"});
  Strings masks;
  if (!view.image.empty()) add(show_image(view));
  for (const fs::path& folder : view.image.empty() ? outermost_folders(view.readable) : std::vector<fs::path>{})
    add(show_folder(folder, view.hidden, masks));
  for (const auto& [inside, outside] : view.grafts) add(show_masked(outside, inside, view.hidden, masks));
  for (const fs::path& folder : view.sealed) add({"--ro-bind", folder, folder});
  for (const fs::path& folder : view.writable) add({"--bind", folder, folder});
  for (const auto& node : fs::directory_iterator("/dev")) {
    const std::string name = node.path().filename();
    if (view.gpus && (name.starts_with("nvidia") || name.starts_with("nvhost-") ||
                      contains({"dxg", "kfd", "dri", "nvmap", "nvgpu"}, name)))
      add({"--dev-bind", node.path(), node.path()});
  }
  masks.insert(masks.end(), {"/dev", "/"});
  for (const std::string& mount : view.is_trusted ? Strings{} : masks) add({"--remount-ro", mount});
  add({"--chdir", directory, "--"});
  return argv;
}

std::vector<fs::path> host_secrets() {
  std::vector<fs::path> secrets;
  for (const auto& name :
       split("gpufleet shadow shadow- gshadow gshadow- security/opasswd sudoers sudoers.d ssh ssl/private "
             "pki/tls/private letsencrypt krb5.keytab sssd munge slurm/slurm.key slurm/slurmdbd.conf kubernetes "
             "rancher docker wireguard NetworkManager/system-connections apt/auth.conf apt/auth.conf.d postgresql "
             "credstore credstore.encrypted",
             ' '))
    secrets.push_back(fs::path("/etc") / name);
  return secrets;
}

}  // namespace fleet
