// The other sides of this are compile_ahead.py and build_ahead.py in fleet_runner.

#include "agent/stages/build/compile_ahead.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/system/machine.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

/// Fewer are compiled sooner than another process has imported them.
constexpr std::size_t kFewestKernels = 4;
constexpr std::size_t kMostKernels = 10'000;

std::string digest_of(const Manifest& manifest, const std::string& path) {
  const SnapshotFile* file = manifest.resolve(path);
  return file != nullptr ? file->digest : "";
}

void run_without_gpu(const Cell& cell, Variables variables, const Workshop& workshop, const std::string& module,
                     const Json& request) {
  std::string& path =
      variables.try_emplace("PYTHONPATH", Variables(cell.python().variables)["PYTHONPATH"]).first->second;
  path += (path.empty() ? "" : ":") + workshop.host.runner_folder().string();
  Confinement without_gpu = cell.confinement();
  without_gpu.gpu = nullptr;
  without_gpu.companions.clear();
  const UserCommand command{.argv = {cell.python().executable, "-m", module},
                            .variables = std::move(variables),
                            .directory = cell.workspace->root / cell.settings.directory,
                            .patience = Seconds(std::max(cell.settings.build_timeout, cell.settings.test_timeout)),
                            .input = dump_json(request)};
  run_user_command(workshop.host, without_gpu, command, cell.at.log, cell.at.stop);
}

bool has_extension(const Cell& cell, const std::string& solution) {
  const fs::path file = (fs::path(cell.settings.directory) / solution).lexically_normal();
  return file.extension() == ".cu" ||
         read_file_within(cell.workspace->root, file).value_or("").find("cpp_extension") != std::string::npos;
}

void compile(const Cell& cell, Variables variables, const Workshop& workshop,
             const std::vector<CompileRecipe>& recipes) {
  const fs::path& root = cell.workspace->root;
  std::set<std::string> kernels;
  Strings search_path;
  for (const CompileRecipe& recipe : recipes) {
    kernels.insert(recipe.specialisations.begin(), recipe.specialisations.end());
    for (const auto& folder : recipe.search_path) append_unique(search_path, (root / folder).string());
  }
  if (kernels.size() < kFewestKernels) return;
  workshop.announce_building();
  // It takes every core, so cells take turns, and one often finds its kernels made by another.
  FileLock turn(workshop.host.state() / "compiling.lock");
  turn.lock(cell.at.stop);
  cell.at.log.remark(fmt::format("compiling {} before taking the device", count_of(kernels.size(), "Triton kernel")));
  run_without_gpu(cell, std::move(variables), workshop, "fleet_runner.compile_ahead",
                  {{"specialisations", kernels}, {"search_path", search_path}, {"cores", usable_cores()}});
}

}  // namespace

void compile_ahead(const Cell& cell, Variables variables, const Workshop& workshop,
                   const std::function<bool(const std::string& unit)>& is_wanted) {
  if (!cell.workspace->ops_with_recipes.contains(cell.op.name)) return;
  const auto is_as_before = [&](const auto& source) {
    return digest_of(cell.workspace->manifest, source.first) == source.second;
  };
  try {
    const Json question{{"op", cell.op.name}, {"dtype", cell.dtype}, {"arch", cell.at.device.arch}};
    auto recipes = workshop.ask("/recipes", question).at("recipes").get<std::vector<CompileRecipe>>();
    std::erase_if(recipes, [&](const CompileRecipe& recipe) {
      return !is_wanted(recipe.unit) || std::ranges::all_of(recipe.sources, is_as_before);
    });
    compile(cell, std::move(variables), workshop, recipes);
  } catch (const Stopped&) {
    throw;
  } catch (const std::exception& error) {
    cell.at.log.remark(std::string("nothing was compiled ahead: ") + error.what());
  }
  workshop.announce_running();
}

void build_solution_ahead(const Cell& cell, const Workshop& workshop) {
  const auto* code = cell.op.as<Callable>();
  if (!cell.op.space.is_task || code == nullptr || !has_extension(cell, code->entry.location)) return;
  workshop.announce_building();
  cell.at.log.remark("building the solution's extension before taking the device");
  run_without_gpu(cell, cell.op.variables, workshop, "fleet_runner.build_ahead",
                  {{"path", code->entry.location},
                   {"search_path", cell.settings.python_path},
                   {"arch", arch_variables(cell.at.device)["TORCH_CUDA_ARCH_LIST"]}});
  workshop.announce_running();
}

std::vector<CompileRecipe> recipes_of(const Usage& usage, const Manifest& manifest) {
  std::vector<CompileRecipe> recipes;
  if (usage.specialisations.size() < kFewestKernels || usage.specialisations.size() > kMostKernels) return recipes;
  for (const Specialisation& each : usage.specialisations) {
    if (recipes.empty() || recipes.back().unit != each.unit)
      recipes.push_back({.unit = each.unit, .search_path = usage.search_path});
    recipes.back().specialisations.push_back(each.text);
    for (const auto& file : each.files) recipes.back().sources[file] = digest_of(manifest, file);
  }
  return recipes;
}

}  // namespace fleet
