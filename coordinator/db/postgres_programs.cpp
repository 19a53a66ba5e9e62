#include "coordinator/db/postgres_programs.hpp"

#include <algorithm>
#include <cstring>

#include "shared/base/environment.hpp"

namespace fleet {

std::vector<fs::path> find_postgres_programs() {
  std::vector<fs::path> installed;
  for (const auto& [parent, prefix] : {std::pair{"/usr/lib/postgresql", ""}, std::pair{"/usr", "pgsql-"}}) {
    std::error_code missing;
    for (const auto& entry : fs::directory_iterator(parent, missing)) {
      if (entry.path().filename().string().starts_with(prefix)) installed.push_back(entry.path() / "bin");
    }
  }
  std::ranges::sort(installed,
                    [](const fs::path& a, const fs::path& b) { return strverscmp(a.c_str(), b.c_str()) > 0; });

  // The archive's comes first, because the host's may be too old.
  std::vector<fs::path> folders{own_executable().parent_path().parent_path() / "libexec/gpufleet/postgres/bin"};
  for (const fs::path& initdb : find_programs("initdb")) folders.push_back(fs::canonical(initdb).parent_path());
  folders.insert(folders.end(), installed.begin(), installed.end());
  std::erase_if(folders, [](const fs::path& folder) {
    return !find_program(folder / "initdb") || !find_program(folder / "postgres");
  });
  return folders;
}

}  // namespace fleet
