#include <fmt/core.h>

#include "cli/commands/outcome.hpp"
#include "cli/project/project.hpp"
#include "cli/project/survey.hpp"
#include "shared/base/embedded.hpp"
#include "shared/base/json.hpp"

namespace fleet {

namespace embedded {
std::span<const EmbeddedFile> templates();
}

namespace {

Strings write_new_files(const fs::path& folder, std::span<const EmbeddedFile> files) {
  for (const EmbeddedFile& file : files) {
    if (fs::exists(fs::symlink_status(folder / file.name)))
      throw InputError((folder / file.name).string() + " exists already; nothing was written");
  }
  Strings written;
  try {
    fs::create_directories(folder);
    for (const EmbeddedFile& file : files) {
      write_file(folder / file.name, file.text);
      written.push_back((folder / file.name).lexically_normal());
    }
  } catch (const std::system_error& error) {
    throw InputError(fmt::format("cannot write in {}: {}", folder.string(), error.code().message()));
  }
  return written;
}

}  // namespace

int init(const ProjectChoice& args, const Console& console) {
  const fs::path folder = args.directory;
  Strings written;
  std::string message;
  // A fleet.toml would only hide these.
  if (!fs::exists(folder / "fleet.toml") && (fs::exists(folder / "gpuemu.toml") || is_task(folder))) {
    load_project(folder, {});
    message = fmt::format("This folder {}, which works as it is: try 'fleetctl run'.\n",
                          is_task(folder) ? "is a KernelFoundry task" : "has a gpuemu.toml");
  } else {
    const auto proposal = fs::is_directory(folder) ? survey_project(fs::canonical(folder)) : std::nullopt;
    written = proposal ? write_new_files(folder, std::array{EmbeddedFile{"fleet.toml", proposal->config}})
                       : write_new_files(folder, embedded::templates());
    message = fmt::format("Wrote {}. Try 'fleetctl {}' in that folder.\n", join(written, " and "),
                          proposal.value_or(Proposal{}).command);
  }
  emit(text_descriptor(console), printable(message));
  if (console.json) print_json({{"written", written}});
  return kExitPassed;
}

}  // namespace fleet
