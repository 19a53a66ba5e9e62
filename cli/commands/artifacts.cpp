#include <fmt/core.h>
#include <unistd.h>

#include "cli/commands/outcome.hpp"
#include "cli/report/terminal.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

/// Names come from configs and agents, so none may lead out of the folder.
std::string name_file(const Artifact& artifact) {
  std::string name = fmt::format("{}-{}-{}-{}-{}", artifact.id, abridged(artifact.op, 100), artifact.dtype,
                                 artifact.arch, artifact.name);
  std::ranges::replace_if(name, [](char c) { return c == '/' || c == ' '; }, '_');
  return name;
}

}  // namespace

int show_artifacts(const Options& options) {
  Coordinator coordinator(options);
  const std::string route = fmt::format("/runs/{}/artifacts", coordinator.chosen_run());
  Json listing = coordinator.api().get(route);
  std::vector<TableRow> rows{{"OP", "DTYPE", "ARCH", "NAME", "BYTES"}};
  for (Json& entry : listing.at("artifacts")) {
    const auto artifact = entry.get<Artifact>();
    rows.push_back({artifact.op, artifact.dtype, artifact.arch, artifact.name, std::to_string(artifact.size)});
    if (options.save.empty()) continue;
    const fs::path file = fs::path(options.save) / name_file(artifact);
    fs::create_directories(options.save);
    write_file(file, coordinator.api().exchange("GET", fmt::format("{}/{}", route, artifact.id)));
    rows.back().emplace_back(file.string());
    entry["file"] = file.string();
  }
  options.json ? print_json(listing)
               : emit(STDOUT_FILENO, rows.size() > 1 ? Painter::for_descriptor(STDOUT_FILENO).table(rows)
                                                     : "That run has no artifact.\n");
  return kExitPassed;
}

}  // namespace fleet
