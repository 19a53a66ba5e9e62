#include <fmt/core.h>

#include "cli/commands/outcome.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

/// Names come from configs and agents, so none may lead out of the folder.
std::string as_file_name(std::string name) {
  std::ranges::replace_if(name, [](char c) { return c == '/' || c == ' '; }, '_');
  return name.starts_with('.') ? "_" + name : name;
}

std::string name_cell(const Artifact& artifact) {
  return as_file_name(fmt::format("{}-{}-{}", abridged(artifact.op, 100), artifact.dtype, artifact.arch));
}

std::string route_of(std::int64_t run) {
  return fmt::format("/runs/{}/artifacts", run);
}

void download(Coordinator& coordinator, const std::string& route, const Artifact& artifact, const fs::path& file) {
  fs::create_directories(file.parent_path());
  write_file(file, coordinator.api().exchange("GET", fmt::format("{}/{}", route, artifact.id)));
}

}  // namespace

void save_tensors(Coordinator& coordinator, std::int64_t run, const fs::path& destination, const Console& console) {
  Strings folders;
  for (const auto& artifact : coordinator.api().get(route_of(run)).at("artifacts").get<std::vector<Artifact>>()) {
    const fs::path folder = destination / name_cell(artifact);
    download(coordinator, route_of(run), artifact, folder / as_file_name(artifact.name));
    append_unique(folders, folder);
  }
  for (const fs::path folder : folders) {
    write_file(folder / ".gitignore", "*\n");  // Which keeps them out of later snapshots too.
    emit(text_descriptor(console), printable(fmt::format("The tensors are in {}\n", folder.string())));
  }
}

int show_artifacts(const ExportArgs& args, const Console& console) {
  Coordinator coordinator(args, console);
  const std::string route = route_of(coordinator.chosen_run(args.run));
  Json listing = coordinator.api().get(route);
  std::vector<TableRow> rows{{"OP", "DTYPE", "ARCH", "NAME", "BYTES"}};
  for (Json& entry : listing.at("artifacts")) {
    const auto artifact = entry.get<Artifact>();
    rows.push_back({artifact.op, artifact.dtype, artifact.arch, artifact.name, std::to_string(artifact.size)});
    if (args.destination.empty()) continue;
    const fs::path file = fs::path(args.destination) /
                          fmt::format("{}-{}-{}", artifact.id, name_cell(artifact), as_file_name(artifact.name));
    download(coordinator, route, artifact, file);
    rows.back().emplace_back(file.string());
    entry["file"] = file.string();
  }
  return answer(console, listing, rows, "That run has no artifact.\n");
}

}  // namespace fleet
