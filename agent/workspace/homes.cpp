#include "agent/workspace/homes.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <array>
#include <set>

namespace fleet {
namespace {

/// Each goes by content, or by the address of a download.
constexpr std::array kKnownCaches{".ccache",
                                  ".cupy",
                                  ".nv",
                                  ".triton",
                                  ".cache/ccache",
                                  ".cache/comgr",
                                  ".cache/huggingface",
                                  ".cache/libsycl_cache",
                                  ".cache/miopen",
                                  ".cache/neo_compiler_cache",
                                  ".cache/pip",
                                  ".cache/pocl",
                                  ".cache/pycache",
                                  ".cache/rattler",
                                  ".cache/sccache",
                                  ".cache/torch",
                                  ".cache/torchinductor",
                                  ".cache/uv"};

/// None lies within another.
std::vector<fs::path> list_caches(const Strings& named) {
  std::set<fs::path> all(kKnownCaches.begin(), kKnownCaches.end());
  all.insert(named.begin(), named.end());
  std::vector<fs::path> caches;
  for (const fs::path& cache : all) {
    if (caches.empty() || !is_within(cache, caches.back())) caches.push_back(cache);
  }
  return caches;
}

}  // namespace

void furnish_home(const Scope& scope, const fs::path& home, const Strings& named_caches) {
  for (const fs::path& cache : list_caches(named_caches)) {
    fs::create_directories((home / cache).parent_path());
    fs::create_directory_symlink(scope.home() / cache, home / cache);
  }
}

void provide_caches(const Scope& scope, const Strings& named_caches) {
  for (const fs::path& cache : list_caches(named_caches)) {
    try {
      open_cache_folder(scope, cache);
    } catch (const std::system_error& error) {
      spdlog::debug("{} is left as it is: {}", printable(cache.string()), error.what());
    }
  }
}

Fd open_cache_folder(const Scope& scope, const fs::path& folder) {
  constexpr int kFlags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  Fd opened(open(scope.home().c_str(), kFlags), "cannot open a job's home");
  for (const fs::path& part : folder) {
    mkdirat(opened.get(), part.c_str(), 0755);
    opened = Fd(openat(opened.get(), part.c_str(), kFlags), "cannot open a cache");
  }
  return opened;
}

}  // namespace fleet
