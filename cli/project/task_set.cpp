#include "cli/project/task_set.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "shared/base/error.hpp"

namespace fleet {
namespace {

using Paths = std::vector<fs::path>;

/// By their folders, and then by the numbers that they begin with.
Paths list_sources(const fs::path& place) {
  if (!fs::exists(place)) throw InputError(fmt::format("'{}' does not exist", place.string()));
  if (!fs::is_directory(place)) return {place};
  Paths files;
  for (fs::recursive_directory_iterator entry(place), end; entry != end; ++entry) {
    const fs::path& path = entry->path();
    if (path.filename().string().starts_with('.') || fs::exists(path / "pyvenv.cfg")) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file() && (path.extension() == ".py" || path.extension() == ".cu")) {
      files.push_back(path);
    }
  }
  std::ranges::sort(files, {}, [](const fs::path& path) {
    return std::tuple(path.parent_path(), parse_integer(split(path.filename().string() + "_", '_').front()), path);
  });
  return files;
}

bool defines(const std::string& text, const std::string& start) {
  return std::ranges::any_of(split(text, '\n'), [&](const std::string& line) {
    return line.starts_with(start) && !is_identifier(std::string("_") + line[start.size()]);
  });
}

/// A solution often keeps a copy of its task, and robust-kbench keeps KernelBench's beside its own form of it.
bool is_task_file(const fs::path& file) {
  if (TaskPair{.task = file}.is_robust()) return true;
  if (file.extension() != ".py" || fs::exists(file.parent_path() / "func_forward.py")) return false;
  const std::string text = decode_text_file(read_file(file));
  return defines(text, "class Model") && defines(text, "def get_inputs") && !defines(text, "class ModelNew") &&
         !defines(text, "ModelNew");
}

fs::path folder_of(const fs::path& file) {
  return fs::absolute(file).lexically_normal().parent_path();
}

std::string name_task(const fs::path& task) {
  const TaskPair pair{.task = task};
  if (!pair.is_robust()) return task.stem();
  return folder_of(task).filename().string() + (pair.is_backward() ? "_backward" : "");
}

/// "1" for a task in "level1", "level_1" or "level_1/task_23"; empty if it lies in none.
std::string level_of(const fs::path& file) {
  std::string level;
  for (const fs::path& part : folder_of(file)) {
    const std::string name = part.string();
    const std::string number = name.substr(std::min(name.find_first_of("0123456789"), name.size()));
    if (name == "level" + number || name == "level_" + number) level = number;
  }
  return level;
}

bool solves(const fs::path& solution, const fs::path& task) {
  const TaskPair pair{.task = task};
  const std::string name = name_task(task);
  const std::string stem = solution.stem();
  const std::string level = level_of(task);
  if (!level.empty() && !level_of(solution).empty() && level != level_of(solution)) return false;
  if (stem == name || contains({name + "_solution", name + "_kernel", name + "_new"}, stem)) return true;
  const std::string own_folder = pair.is_robust() ? folder_of(task).filename().string() : name;
  const Strings usual = pair.is_backward() ? Strings{"backward"} : Strings{"forward", "solution", "kernel"};
  if (folder_of(solution).filename() == own_folder && contains(usual, stem)) return true;
  // As KernelBench names the samples of a run.
  const Strings words = split(stem, '_');
  if (words.size() < 4 || words[0] != "level" || words[2] != "problem") return false;
  if (!name.starts_with(words[3] + "_") && name != "task_" + words[3]) return false;
  if (level.empty()) {
    throw InputError(fmt::format("{} names its task by level and number, but {} lies in no folder such as 'level{}'",
                                 solution.string(), task.string(), words[1]));
  }
  return words[1] == level;
}

/// A robust-kbench task's folder has a task for each direction.
Paths choose_direction(Paths tasks, const fs::path& solution) {
  const bool is_backward = lower(solution.stem().string()).find("backward") != std::string::npos;
  if (tasks.size() == 2 && tasks[0].parent_path() == tasks[1].parent_path() && TaskPair{.task = tasks[0]}.is_robust())
    std::erase_if(tasks, [&](const fs::path& task) { return TaskPair{.task = task}.is_backward() != is_backward; });
  return tasks;
}

/// Tasks of two levels may share a name, and a task may have several solutions.
void make_names_differ(std::vector<TaskPair>& pairs) {
  const std::vector<TaskPair> before = pairs;
  for (TaskPair& pair : pairs) {
    const auto is_namesake = [&](const TaskPair& other) { return other.name == pair.name && other.task != pair.task; };
    if (std::ranges::any_of(before, is_namesake))
      pair.name = (pair.is_robust() ? folder_of(pair.task).parent_path() : folder_of(pair.task)).filename() / pair.name;
    if (pair.solution && std::ranges::count(before, pair.task, &TaskPair::task) > 1)
      pair.name += "/" + pair.solution->filename().string();
  }
}

}  // namespace

std::vector<TaskPair> pair_tasks(const fs::path& tasks, const fs::path& solutions) {
  Paths found = list_sources(tasks);
  if (fs::is_directory(tasks)) std::erase_if(found, [](const fs::path& file) { return !is_task_file(file); });
  if (found.empty() || found.front().extension() != ".py")
    throw InputError(fmt::format("'{}' holds no task: a Python file with a Model and get_inputs()", tasks.string()));
  const Paths candidates = list_sources(solutions);
  if (!fs::is_directory(solutions)) found = choose_direction(found, solutions);
  if (!fs::is_directory(solutions) && found.size() == 1) {
    if (solutions.extension() != ".py" && solutions.extension() != ".cu")
      throw InputError(fmt::format("the solution '{}' must be a .py or a .cu file", solutions.string()));
    return {{name_task(found.front()), found.front(), solutions}};
  }

  std::vector<TaskPair> pairs;
  for (const fs::path& task : found) {
    const std::size_t known = pairs.size();
    for (const fs::path& solution : candidates) {
      if (solves(solution, task) && !fs::equivalent(solution, task)) pairs.push_back({name_task(task), task, solution});
    }
    if (pairs.size() == known && fs::is_directory(solutions)) pairs.push_back({name_task(task), task});
  }
  if (std::ranges::none_of(pairs, [](const TaskPair& pair) { return pair.solution.has_value(); }))
    throw InputError(fmt::format("'{}' solves none of the tasks; name a solution as its task is named, such as {}.py",
                                 solutions.string(), name_task(found.front())));
  make_names_differ(pairs);
  return pairs;
}

fs::path find_in_checkout(const fs::path& checkout, const std::string& name, bool is_robust) {
  Paths found;
  Strings names;
  for (const fs::path& file : list_sources(checkout)) {
    const TaskPair pair{.task = file};
    if (pair.is_robust() != is_robust || !is_task_file(file)) continue;
    const std::string& own = names.emplace_back(name_task(file));
    const bool has_original = is_robust && !pair.is_backward() && fs::exists(file.parent_path() / (name + ".py"));
    if (name == own || name == own + ".py" || name == own + "_forward" || has_original) found.push_back(file);
  }
  if (found.empty()) throw InputError(fmt::format("{}: {}", checkout.string(), unknown_name("task", name, names)));
  if (found.size() > 1)
    throw InputError(fmt::format("both {} and {} are the task '{}'; give --checkout the folder of one",
                                 found[0].string(), found[1].string(), name));
  return found.front();
}

}  // namespace fleet
