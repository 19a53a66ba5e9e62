#include "agent/workspace/checkout.hpp"

#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"
#include "shared/snapshot/pack.hpp"

namespace fleet {
namespace {

void write_out(const SnapshotFile& file, std::string_view content, const fs::path& tree) {
  write_file(tree / file.path, content);
  if (file.executable) fs::permissions(tree / file.path, fs::perms::owner_exec, fs::perm_options::add);
}

bool copy_from_cache(const SnapshotFile& file, const fs::path& cache, const fs::path& tree) {
  if (!fs::exists(cache / file.digest)) return false;
  const std::string content = read_file(cache / file.digest);
  if (sha256(content) != file.digest) return false;
  write_out(file, content, tree);
  return true;
}

void fetch(ApiClient& api, const std::string& snapshot, const std::vector<SnapshotFile>& files, const fs::path& cache) {
  Strings paths;
  for (const SnapshotFile& file : files) paths.push_back(file.path);
  const std::string pack =
      api.exchange("POST", "/snapshots/" + url_encode(snapshot) + "/files", dump_json({{"paths", paths}}));
  for (const std::string_view content : unpack(pack)) replace_file(cache / sha256(content), content);
}

}  // namespace

void check_out(ApiClient& api, const std::string& snapshot, const Manifest& manifest, const fs::path& cache,
               const fs::path& tree) {
  validate(manifest);
  fs::create_directories(cache);
  fs::create_directories(tree);
  std::vector<SnapshotFile> missing;
  for (const SnapshotFile& file : manifest.files) {
    fs::create_directories((tree / file.path).parent_path());
    if (!file.link.empty()) {
      fs::create_symlink(file.link, tree / file.path);
    } else if (!copy_from_cache(file, cache, tree)) {
      missing.push_back(file);
    }
  }
  for (const auto& group : group_for_transfer(missing)) fetch(api, snapshot, group, cache);
  for (const SnapshotFile& file : missing) {
    if (!copy_from_cache(file, cache, tree)) throw std::runtime_error("'" + file.path + "' arrived damaged");
  }
}

}  // namespace fleet
