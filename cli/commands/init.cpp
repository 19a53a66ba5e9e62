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

Strings write_example(const fs::path& folder) {
  std::error_code unreachable;  // Writing reports it.
  const fs::path place = (fs::weakly_canonical(fs::absolute(folder), unreachable) / "").parent_path();
  std::string config = propose_project_table(place) + '\n';
  std::vector<EmbeddedFile> files(embedded::templates().begin(), embedded::templates().end());
  for (EmbeddedFile& file : files) {
    if (file.name == "fleet.toml") file.text = config.append(file.text);
  }
  return write_new_files(folder, files);
}

}  // namespace

int init(const ProjectChoice& args, const Console& console) {
  const fs::path folder = args.directory;
  Strings written;
  Strings notices;
  std::string message;
  // A fleet.toml would only hide these.
  if (!fs::exists(folder / "fleet.toml") && (fs::exists(folder / "gpuemu.toml") || is_task(folder))) {
    load_project(folder, {});
    message = fmt::format("This folder {}, which works as it is: try 'fleetctl run'.\n",
                          is_task(folder) ? "is a KernelFoundry task" : "has a gpuemu.toml");
  } else {
    const Proposal proposal = fs::is_directory(folder) ? survey_project(fs::canonical(folder)) : Proposal{};
    const bool is_example = proposal.command.empty();
    written = is_example ? write_example(folder)
                         : write_new_files(folder, std::array{EmbeddedFile{"fleet.toml", proposal.config}});
    notices = proposal.notices;
    message = fmt::format("Wrote {}. Try 'fleetctl {}' in that folder.\n", join(written, " and "),
                          is_example ? "run" : proposal.command);
  }
  for (const auto& notice : notices) warn(notice);
  emit(text_descriptor(console), printable(message));
  if (console.json) print_json({{"written", written}, {"notices", notices}});
  return kExitPassed;
}

}  // namespace fleet
