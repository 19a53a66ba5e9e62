#include <fmt/core.h>

#include "cli/commands/outcome.hpp"
#include "cli/report/terminal.hpp"
#include "shared/base/embedded.hpp"
#include "shared/base/json.hpp"

namespace fleet {

namespace embedded {
std::span<const EmbeddedFile> templates();
}

int init(const Options& options) {
  const fs::path folder = options.directory;
  if (fs::exists(folder / "gpuemu.toml"))
    throw InputError("this folder has a gpuemu.toml, which works as it is: try 'fleetctl run'");
  for (const EmbeddedFile& file : embedded::templates()) {
    if (fs::exists(fs::symlink_status(folder / file.name)))
      throw InputError((folder / file.name).string() + " exists already; nothing was written");
  }
  Strings written;
  try {
    fs::create_directories(folder);
    for (const EmbeddedFile& file : embedded::templates()) {
      write_file(folder / file.name, file.text);
      written.push_back((folder / file.name).lexically_normal());
    }
  } catch (const std::system_error& error) {
    throw InputError(fmt::format("cannot write in {}: {}", folder.string(), error.code().message()));
  }
  emit(text_descriptor(options),
       printable(fmt::format("Wrote {}. Run them with 'fleetctl run' in that folder.\n", join(written, " and "))));
  if (options.json) print_json({{"written", written}});
  return kExitPassed;
}

}  // namespace fleet
