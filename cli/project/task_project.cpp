#include "cli/project/task_project.hpp"

#include <fmt/core.h>

#include <numeric>
#include <set>

#include "cli/project/task_set.hpp"
#include "shared/base/json.hpp"
#include "shared/config/task.hpp"
#include "shared/tensor/tensor.hpp"

namespace fleet {
namespace {

/// JSON's strings are TOML's too.
std::string as_toml(const std::string& text) {
  return dump_json(Json(text));
}

std::string read_given(const fs::path& file) {
  try {
    return read_file(file);
  } catch (const std::system_error& error) {
    throw InputError(error.what());
  }
}

bool mentions(const std::string& text, const fs::path& file) {
  const std::string stem = file.stem();
  const Strings ways = file.extension() == ".py" || !file.has_extension()
                           ? Strings{"import " + stem, "from " + stem, "from ." + stem}
                           : Strings{file.filename()};
  return std::ranges::any_of(ways, [&](const std::string& way) {
    for (auto at = text.find(way); at != std::string::npos; at = text.find(way, at + 1)) {
      if (!is_identifier(std::string("_") + text[at + way.size()])) return true;
    }
    return false;
  });
}

bool is_source(const fs::path& file) {
  return contains(split(".py .cu .cuh .h .hpp .c .cc .cpp .hip .cl .ptx .sycl", ' '), file.extension().string());
}

/// With the sources beside it that it names, and that those name. Whatever else lies there stays on this machine.
void copy_with_neighbours(const fs::path& file, const fs::path& into) {
  if (fs::exists(into / file.filename())) return;
  const std::string text = read_given(file);
  fs::create_directories(into);
  write_file(into / file.filename(), text);
  for (const auto& entry : fs::directory_iterator(fs::absolute(file).parent_path())) {
    const fs::path& path = entry.path();
    if (entry.is_regular_file() && is_source(path) && mentions(text, path)) copy_with_neighbours(path, into);
    const bool is_named = mentions(text, path) || text.find('"' + path.filename().string() + '/') != std::string::npos;
    if (!entry.is_directory() || entry.is_symlink() || !is_named) continue;
    for (const auto& inner : fs::recursive_directory_iterator(path)) {
      const fs::path copy = into / inner.path().lexically_relative(path.parent_path());
      if (!inner.is_regular_file() || !is_source(inner.path())) continue;
      fs::create_directories(copy.parent_path());
      write_file(copy, read_given(inner.path()));
    }
  }
}

/// As the runner lists them: the single one, and each combination of the others that sets anything.
std::size_t count_settings(const fs::path& file) {
  try {
    const Json config = parse_json(decode_text_file(read_given(file)));
    std::array<std::size_t, 3> counts{1, 1, 1};
    for (const std::string part : {"init", "input", "shared"}) {
      const Json& others = list_in(config, "multi_" + part + "_configs");
      counts[0] *= list_in(config, "single_" + part + "_configs").size();
      counts[1] *= others.size();
      counts[2] *= static_cast<std::size_t>(std::ranges::count(others, Json::object()));
    }
    return counts[0] + counts[1] - counts[2];
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", file.string(), error.what()));
  }
}

std::string add_op(const TaskPair& pair, const fs::path& root, std::set<std::string>& folders) {
  const fs::path task = fs::path("tasks") / pair.name / (pair.is_robust() ? pair.task.filename() : "task.py");
  const fs::path own = fs::path("solutions") / pair.name;
  fs::create_directories(root / task.parent_path());
  write_file(root / task, read_given(pair.task));
  std::string op = fmt::format("\n[[ops]]\nname = {}\ntask = {}\n", as_toml(pair.name), as_toml(task));
  if (!folders.insert(pair.name).second) throw InputError(fmt::format("two tasks are called '{}'", pair.name));
  if (pair.solution) {
    copy_with_neighbours(*pair.solution, root / own);
    op += fmt::format("solution = {}\n", as_toml(own / pair.solution->filename()));
  }
  const char* config = pair.is_backward() ? "config_backward.json" : "config_forward.json";
  const bool has_settings = pair.is_robust() && fs::exists(pair.task.parent_path() / config);
  if (has_settings) {
    Shape settings(count_settings(pair.task.parent_path() / config));
    std::iota(settings.begin(), settings.end(), 0);
    write_file(root / task.parent_path() / config, read_given(pair.task.parent_path() / config));
    op += fmt::format("dims.setting = {}\n", format_shape(settings));
  }
  // A timed call has no backward pass.
  if (pair.is_backward()) return op + "gradients = true\n";
  return op + (has_settings ? "benchmark.cases.setting = 0\n" : "benchmark.cases = {}\n");
}

std::optional<fs::path> find_foundry_config(const fs::path& place) {
  if (place.extension() == ".yaml") return place;
  return fs::is_regular_file(place / kTaskConfig) ? std::optional(place / kTaskConfig) : std::nullopt;
}

std::string write_settings(const Config& foundry) {
  Strings archs;
  for (const auto& arch : foundry.archs) archs.push_back(as_toml(arch));
  return fmt::format("[project]\nname = {}\nversion = {}\n\n[ci]\ntest_timeout = {}\n{}", as_toml(foundry.project),
                     as_toml(foundry.version), foundry.settings.test_timeout + foundry.settings.build_timeout,
                     archs.empty() ? "" : "\n[matrix]\narchs = [" + join(archs) + "]\n");
}

}  // namespace

Project load_task_project(const TaskChoice& choice, const Strings& overrides) {
  // Solutions compile as they load, and a level has a hundred.
  std::string config = "[project]\nname = \"kernelbench\"\n\n[ci]\ntest_timeout = 600\nthorough_timeout = 86400\n";
  fs::path tasks = choice.tasks;
  Strings own_overrides = overrides;
  if (const std::optional<fs::path> file = find_foundry_config(tasks)) {
    const Config foundry = parse_config(read_given(*file), *file, std::exchange(own_overrides, {}));
    if (!foundry.borrowed_task) throw InputError(file->string() + " brings its own task, and takes no --solution");
    if (choice.checkout.empty()) refuse_borrowed_task(*foundry.borrowed_task);
    const BorrowedTask& borrowed = *foundry.borrowed_task;
    tasks = find_in_checkout(choice.checkout, borrowed.name, lower(borrowed.origin) == "robust_kbench");
    // Where the name gives no direction, the solution's does.
    if (TaskPair{.task = tasks}.is_robust() && !borrowed.name.ends_with("ward")) tasks = tasks.parent_path();
    config = write_settings(foundry);
  } else if (!choice.checkout.empty()) {
    throw InputError("--checkout is for a KernelFoundry config that has a task_origin");
  }

  auto folder = std::make_shared<const TempDir>();
  const fs::path root = fs::canonical(folder->path());
  std::set<std::string> names;
  for (const TaskPair& pair : pair_tasks(tasks, choice.solutions)) config += add_op(pair, root, names);
  write_file(root / "fleet.toml", config);
  return {{root / "fleet.toml", false, folder},
          root,
          parse_config(config, "the tasks' config", own_overrides),
          own_overrides};
}

}  // namespace fleet
