#include "agent/stages/suite/built_suite.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "agent/workspace/ccache.hpp"
#include "shared/arch/selector.hpp"
#include "shared/http/listener.hpp"
#include "shared/snapshot/fault_location.hpp"
#include "shared/suites/test_names.hpp"

namespace fleet {
namespace {

constexpr std::size_t kLongestMessage = 500;
constexpr std::size_t kLongestTrace = 3000;
constexpr std::size_t kLongestOutput = 2000;
constexpr const char* kChangedFiles = ".changed-files";

/// The task's own word for it, or else what KernelFoundry finds on such a machine.
std::string name_arch_for(const TaskSpec& task, const Device& device) {
  for (const auto& name : task.archs) {
    const std::string selector = canonical_selector(name);
    if (selector != kNativeSelector && selects(selector, arch_of(device), device.card)) return name;
  }
  const Variables variables = arch_variables(device);
  return variables.contains("TORCH_CUDA_ARCH_LIST") ? variables.at("TORCH_CUDA_ARCH_LIST") : device.arch;
}

Revision with_own_build(Revision revision, const SuiteSpec& suite, const Device& device, const Host& host) {
  RunSettings& settings = revision.settings;
  settings.build_timeout = suite.build_timeout.value_or(settings.build_timeout);
  if (!suite.build.empty())
    std::tie(settings.build_command, settings.build_variables) = std::tie(suite.build, suite.variables);
  if (suite.task && !suite.task->builders.empty()) {
    settings.build_command = {"python3", host.runner_folder() / "fleet_runner/task_build.py",
                              name_arch_for(*suite.task, device), suite.task->build_arguments};
    std::ranges::copy(suite.task->builders, std::back_inserter(settings.build_command));
    settings.build_variables = {{"KERNELFOUNDRY_BUILD", "1"}};
  }
  return revision;
}

/// Commands write where they run, and one cell must not take another's files for its own. A build is too dear to repeat
/// for that alone, so only the cells of one arch that keep no files of it share one.
Revision with_owner(Revision revision, const OpSpec& op, DType dtype, const Device& device) {
  const auto is_in_tree = [](const std::string& glob) { return !glob.starts_with(kOutputFolder); };
  if (revision.settings.build_command.empty() ||
      std::ranges::any_of(std::get<SuiteSpec>(op.body).artifacts, is_in_tree))
    revision.owner += join({op.name, name_of(dtype), device.arch}, "\n");
  return revision;
}

std::string replaced(std::string text, std::string_view old_part, std::string_view new_part) {
  for (auto at = text.find(old_part); at != std::string::npos; at = text.find(old_part, at + new_part.size()))
    text.replace(at, old_part.size(), new_part);
  return text;
}

}  // namespace

BuiltSuite::BuiltSuite(const OpSpec& op, Revision revision, DType dtype, const Station& at, const Workshop& workshop)
    : host_(workshop.host),
      suite_(std::get<SuiteSpec>(op.body)),
      revision_(with_owner(with_own_build(std::move(revision), suite_, at.device, host_), op, dtype, at.device)),
      cell_{{op, revision_.settings, workshop.check_out(revision_)}, dtype, at},
      directory_((cell_.workspace->root / cell_.settings.directory / "").lexically_normal().parent_path()),
      output_(cell_, host_) {
  if (const std::optional<Strings>& changed = cell_.settings.facts.changed_files)
    output_.run({"/bin/sh", "-c", "cat >\"$0\"", output_folder() / kChangedFiles}, "/",
                changed->empty() ? "" : join(*changed, "\n") + '\n');
}

UserCommand BuiltSuite::command(Strings argv) const {
  UserCommand command{std::move(argv), suite_.variables, directory_, Seconds(test_timeout())};
  for (std::string& word : command.argv) word = replaced(word, kOutputFolder, output_folder().string());
  for (auto& [name, value] : command.variables) value = replaced(value, kOutputFolder, output_folder().string());
  const RunFacts& facts = cell_.settings.facts;
  command.variables.merge(arch_variables(cell_.at.device, facts.archs));
  command.variables.merge(run_variables(facts));
  command.variables.merge(ccache_variables(*workspace().environment, workspace().root, host_.runner_folder()));
  if (facts.changed_files) command.variables.emplace("FLEET_CHANGED_FILES", output_folder() / kChangedFiles);
  command.variables.emplace("FLEET_GPUS",
                            std::to_string(cell_.at.device.is_gpu() ? 1 + cell_.at.companions.size() : 0));
  command.variables.insert({{"FLEET_DEVICE", cell_.at.device.id},
                            {"FLEET_VENDOR", name_of(arch_of(cell_.at.device).vendor)},
                            {"FLEET_DTYPE", name_of(cell_.dtype)},
                            {"FLEET_OUTPUT", output_folder()},
                            // Otherwise tests that come from a set would have other numbers in each process.
                            {"PYTHONHASHSEED", "0"}});
  if (!cell_.at.companions.empty()) {
    // Sandboxes share the network, and every torchrun would take the same port.
    const std::string port = split(url_of(listen_on("0")), ':').back();
    command.variables.insert(
        {{"MASTER_PORT", port}, {"PET_MASTER_PORT", port}, {"PET_NPROC_PER_NODE", command.variables["FLEET_GPUS"]}});
  }
  Strings python_path = split(command.variables["PYTHONPATH"], ':');
  for (const auto& folder : op().external ? Strings{} : cell_.settings.python_path)
    python_path.push_back((directory_ / folder).lexically_normal());
  std::ranges::copy(split(Variables(cell_.python().variables)["PYTHONPATH"], ':'), std::back_inserter(python_path));
  command.variables["PYTHONPATH"] = join(python_path, ":");
  return command;
}

CommandEnd BuiltSuite::run(const UserCommand& command) const {
  const Clock::time_point start = Clock::now();
  UserCommand launched = command;
  if (launcher) std::ranges::copy(launcher(), std::inserter(launched.argv, launched.argv.begin()));
  Confinement confinement = cell_.confinement();
  confinement.runs_tool = launcher != nullptr;
  CommandEnd end = run_user_command(host_, confinement, launched, cell_.at.log, cell_.at.stop);
  const Environment& environment = *workspace().environment;
  const bool lacks_pytest = end.output.last_line().ends_with("pytest");
  if (end.lacks_program() && environment.is_declared() && (lacks_pytest || !environment.image.empty()))
    throw BuildFailure(CellStatus::failed,
                       fmt::format("the environment '{}' lacks what the command needs, so add that to it: {}",
                                   op().environment, end.output.last_line()));
  if (end.lacks_program()) throw std::runtime_error("this machine cannot run the suite: " + end.output.last_line());
  if (!end.ok() && host_.disk().explains(end.output.text(), start))
    throw std::runtime_error("the agent's disk was full: " + end.output.last_line());
  return end;
}

std::string BuiltSuite::describe(const CommandEnd& end) const {
  return end.has_timed_out ? fmt::format("took longer than test_timeout = {:g} s", test_timeout()) : end.describe();
}

std::optional<std::string> BuiltSuite::read(const fs::path& file) const {
  return read_file_within(is_within(file, output_folder()) ? output_folder() : workspace().root, file);
}

void BuiltSuite::tidy(TestResult& test) const {
  const Workspace& files = workspace();
  if (test.location) test.location = {find_file(test.location->path), std::max(test.location->line, 1)};
  if (test.location && test.location->path.empty()) test.location.reset();
  test.file = test.file.empty() && test.location ? test.location->path : find_file(test.file);
  const bool has_failed = is_failure(test.status) || test.status == TestStatus::flaky;
  const auto blamed =
      has_failed ? locate_fault(abridged(test.trace, 1U << 16U), files.manifest, files.root, cell_.settings.directory)
                 : std::nullopt;
  if (blamed && (!test.location || test.location->path == blamed->path)) test.location = blamed;

  if (lower(test.message).find("out of memory") != std::string::npos) test.kind = FindingKind::out_of_memory;
  if (test.status == TestStatus::timed_out) test.kind = FindingKind::timeout;

  const std::string root = files.root.string() + '/';
  test.name = storable(test.name);
  test.message = abridged(trim(replaced(test.message.substr(0, 4 * kLongestMessage), root, "")), kLongestMessage);
  const auto end_of = [&](const std::string& text, std::size_t limit) {
    return has_failed ? storable(replaced(text.substr(text.size() - std::min(text.size(), limit)), root, "")) : "";
  };
  test.output = test.output == test.trace ? "" : end_of(test.output, kLongestOutput);
  // Unlike a traceback, Python's dump of a crash begins with the frames that matter.
  if (const std::size_t dump = test.trace.find("(most recent call first):"); dump != std::string::npos) {
    const std::size_t start = dump - std::min(dump, kLongestTrace / 2);
    test.trace =
        test.trace.substr(start, std::min(test.trace.find("\nExtension modules:", dump) - start, kLongestTrace));
  }
  test.trace = end_of(test.trace, kLongestTrace);
  test.seconds = std::isfinite(test.seconds) ? std::clamp(test.seconds, 0.0, 1e9) : 0;
}

const std::string& BuiltSuite::find_file(const std::string& path) const {
  const auto [file, is_new] = files_.try_emplace(path);
  if (is_new && !path.empty()) {
    const auto line = locate_line({path}, workspace().manifest, workspace().root, cell_.settings.directory);
    file->second = line.value_or(Location{}).path;
  }
  return file->second;
}

void BuiltSuite::offer_runner(UserCommand& command) const {
  const std::string folder = host_.runner_folder();
  std::string& path = command.variables["PYTHONPATH"];
  path += (path.empty() ? "" : ":") + folder;
  // The command may set the variable anew, as in "PYTHONPATH=src pytest".
  if (folder.find_first_of(" \t\n'\"`$\\&|;<>()") != std::string::npos) return;
  for (std::string& word : command.argv) word = replaced(word, "PYTHONPATH=", "PYTHONPATH=" + folder + ':');
}

const TestQuarantine* BuiltSuite::quarantine_of(const TestResult& test) const {
  if (test.phase == TestPhase::collection) return nullptr;
  const auto found = std::ranges::find_if(
      quarantines, [&](const TestQuarantine& quarantine) { return matches_test_glob(quarantine.test, test.name); });
  return found != quarantines.end() ? &*found : nullptr;
}

}  // namespace fleet
