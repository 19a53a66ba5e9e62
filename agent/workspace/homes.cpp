#include "agent/workspace/homes.hpp"

#include <algorithm>

#include "agent/workspace/inventory.hpp"
#include "shared/base/text.hpp"

namespace fleet {
namespace {

constexpr std::array kCaches{".cache", ".ccache", ".triton", ".nv", ".cupy"};

}  // namespace

void furnish_home(const Scope& scope, const fs::path& home) {
  fs::create_directories(home);
  for (const char* cache : kCaches) fs::create_directory_symlink(scope.home() / cache, home / cache);
}

void remove_if_unused(const fs::path& home) {
  std::error_code gone;
  const auto is_link_to_cache = [](const fs::directory_entry& entry) {
    return entry.is_symlink() && std::ranges::count(kCaches, entry.path().filename().string()) > 0;
  };
  if (std::all_of(fs::directory_iterator(home, gone), fs::directory_iterator(), is_link_to_cache)) remove_tree(home);
}

void provide_caches(const Scope& scope) {
  std::error_code is_there;
  for (const char* cache : kCaches) fs::create_directory(scope.home() / cache, is_there);
}

std::string list_products_in_caches(const Scope& scope, std::int64_t since) {
  return list_written_since(scope.home() / ".cache", since,
                            split("ccache sccache uv pip pycache rattler torchinductor torch_extensions", ' '));
}

}  // namespace fleet
