#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <thread>

#include "cli/commands/outcome.hpp"
#include "cli/commands/preflight.hpp"
#include "cli/local/machine.hpp"
#include "cli/project/commits.hpp"
#include "cli/project/survey.hpp"
#include "cli/report/kernels.hpp"
#include "cli/report/summary.hpp"
#include "shared/arch/selector.hpp"
#include "shared/base/json.hpp"
#include "shared/kernels/artifact_checks.hpp"
#include "shared/plan/verdict.hpp"
#include "shared/snapshot/fault_location.hpp"

namespace fleet {
namespace {

/// Without a matrix there is no fleet to ask, so one arch stands for each vendor that has a source.
Strings default_archs(const Config& config) {
  const std::map<Vendor, std::string> usual{{Vendor::nvidia, "sm_90"}, {Vendor::amd, "gfx90a"}, {Vendor::intel, "pvc"}};
  Strings archs;
  for (const Subject& subject : config.subjects) {
    for (const KernelSource& source :
         subject.spec.is<KernelSpec>() ? subject.spec.as<KernelSpec>()->sources : std::vector<KernelSource>{}) {
      if (source.language != Language::opencl || source.vendor == Vendor::intel)
        append_unique(archs, usual.at(source.vendor));
    }
  }
  return archs.empty() ? Strings{usual.at(Vendor::nvidia)} : archs;
}

/// A compiler needs an arch, so a family stands for each of its members here.
Strings expand(const Strings& selectors, const Config& config) {
  Strings archs;
  for (const auto& given : selectors) {
    const std::string selector = canonical_selector(given);
    if (selector == kNativeSelector) {
      for (const auto& arch : default_archs(config)) append_unique(archs, arch);
      continue;
    }
    for (const Arch& arch : arches_of(selector)) append_unique(archs, arch.name);
  }
  return archs;
}

class Linter {
 public:
  Linter(const MatrixChoice& args, const Console& console)
      : selection_(args.selection), stop_(console.stop), preflight_(args, console) {}

  RunReport run() {
    const Config& config = preflight_.project.config;
    RunReport report{.project = config.project, .config = preflight_.project.config_path()};
    report.source.folder = folder_in_repository(preflight_.project.root);
    for (const PlannedCell& cell : plan().cells) {
      report.cells.push_back({.op = cell.op,
                              .dtype = cell.dtype,
                              .arch = cell.demand.target,
                              .optional = cell.optional,
                              .result = {cell.status, cell.reason},
                              .line = op_of(cell.op).line});
    }
    std::atomic<std::size_t> next = 0;
    {
      std::vector<std::jthread> workers(std::max(1U, std::thread::hardware_concurrency()));
      for (std::jthread& worker : workers) {
        worker = std::jthread([&] {
          for (std::size_t i = next++; i < report.cells.size() && !stop_.stop_requested(); i = next++)
            lint(report.cells[i]);
        });
      }
    }
    if (stop_.stop_requested()) throw Stopped();
    const Verdict verdict = decide_verdict(report.cells);
    std::tie(report.status, report.reason) = std::tie(verdict.status, verdict.reason);
    return report;
  }

 private:
  const OpSpec& op_of(const std::string& name) const {
    return std::ranges::find(preflight_.project.config.subjects, name,
                             [](const Subject& each) { return each.spec.name; })
        ->spec;
  }

  /// A config of suites cannot list kernels that it does not launch, since they would leave its runs incomplete.
  void take_found_kernels(Config& config) const {
    const Proposal found = propose_kernels(preflight_.project.file.path.parent_path());
    for (const auto& notice : found.notices) warn(notice);
    if (found.config.empty())
      throw InputError("the config declares no [[kernels]], and no source holds any, so there is nothing to lint");
    Config kernels = parse_config(found.config, "the kernels that were found");
    for (Subject& subject : kernels.subjects) {
      subject.spec.line = 0;
      subject.dtypes = subject.spec.dtypes;
    }
    config.subjects = std::move(kernels.subjects);
    config.files = std::move(kernels.files);
    warn("the config declares no [[kernels]], so this compiles those that the sources hold");
  }

  Plan plan() {
    Config& config = preflight_.project.config;
    std::erase_if(config.subjects, [](const Subject& subject) { return !subject.spec.is<KernelSpec>(); });
    const bool were_found = config.subjects.empty();
    if (were_found) take_found_kernels(config);
    // Only sources are read here, and they may well be written before their references.
    std::erase_if(config.files, [](const FileReference& file) { return fs::path(file.path).extension() == ".py"; });
    if (!config.settings.build_command.empty() && !were_found)
      warn("lint does not run build.command, so the files that it writes must be there already");
    if (config.archs.empty() && selection_.archs.empty())
      warn("the config has no matrix.archs, so this builds for " + join(default_archs(config)) +
           "; --arch picks others");
    config.archs = config.archs.empty() ? default_archs(config) : expand(config.archs, config);
    config.optional_archs = expand(config.optional_archs, config);
    selection_.archs = expand(selection_.archs, config);
    Plan plan = preflight_.plan(selection_, {});
    for (PlannedCell& cell : plan.cells) {
      const auto* kernel = op_of(cell.op).as<KernelSpec>();
      if (cell.status == CellStatus::not_tested && kernel != nullptr && !kernel->sources.empty())
        cell.status = CellStatus::queued;
    }
    return plan;
  }

  void lint(CellReport& cell) const {
    if (is_final(cell.result.status)) return;
    try {
      cell.result = build_and_check(op_of(cell.op), cell.dtype, arches_of(cell.arch).front());
    } catch (const BuildFailure& error) {
      cell.result = error.as_result();
    } catch (const std::exception& error) {
      cell.result = {CellStatus::error, error.what()};
    }
    const Project& project = preflight_.project;
    if (auto& failure = cell.result.failure)
      failure->location = locate_fault(failure->trace, preflight_.snapshot.manifest, project.root,
                                       fs::path(project.config_path()).parent_path());
  }

  /// The agent's for that environment. One that a config declares is made only by a run.
  std::string python_of(const std::string& environment) const {
    if (!machine_) machine_ = describe_this_machine();
    const PythonDescription& python =
        machine_->pythons[machine_->pythons.contains(environment) ? environment : kDefaultEnvironment];
    if (python.executable.empty())
      throw BuildFailure(CellStatus::error, "the source needs PyTorch's headers, but there is " + python.error);
    return python.executable;
  }

  CellResult build_and_check(const OpSpec& op, DType dtype, const Arch& arch) const {
    const TempDir scratch;
    const Project& project = preflight_.project;
    const Seconds timeout(project.config.settings.build_timeout);
    const auto run_tool = [&](const Strings& argv, const fs::path& directory) {
      std::stop_source ending;
      const std::stop_callback on_stop(stop_, [&] { ending.request_stop(); });
      const std::jthread timer([&](const std::stop_token& done) {
        if (sleep_for(timeout, done)) ending.request_stop();
      });
      try {
        Captured result = capture({.argv = argv, .directory = directory}, {}, ending.get_token());
        result.out += result.err;
        return result;
      } catch (const Stopped&) {
        throw BuildFailure::for_timeout(timeout.count());
      }
    };
    const auto run_python = [&](Strings argv) {
      const std::scoped_lock lock(python_mutex_);
      argv.insert(argv.begin(), python_of(op.environment));
      if (!python_answers_.contains(argv)) python_answers_[argv] = run_tool(argv, scratch.path());
      return python_answers_[argv];
    };
    const BuiltKernel built = build_kernel(
        op, dtype, arch,
        {project.root, project.file.path.parent_path(), fs::canonical(scratch.path()), fleet_home() / "kernels",
         current_variables(), find_sibling("fleet-agent"), run_tool, write_file, stop_, run_python});
    CellResult result = check_artifact(built);
    result.kernel = report_on(built, std::get<KernelSpec>(op.body));
    return result;
  }

  Selection selection_;
  std::stop_token stop_;
  Preflight preflight_;
  /// Importing PyTorch takes seconds, so all cells share one answer.
  mutable std::mutex python_mutex_;
  mutable std::optional<MachineDescription> machine_;
  mutable std::map<Strings, Captured> python_answers_;
};

Json describe(const CellReport& cell) {
  const KernelReport kernel = cell.result.kernel.value_or(KernelReport{});
  Json entry = kernel.resources;
  entry.update({{"name", cell.op},
                {"dtype", cell.dtype},
                {"arch", cell.arch},
                {"status", cell.result.status},
                {"reason", cell.result.reason},
                {"failure", cell.result.failure},
                {"compiler", kernel.compiler},
                {"cached", kernel.cached}});
  return entry;
}

}  // namespace

int lint(const MatrixChoice& args, const Console& console) {
  reserve_reports(console);
  const RunReport report = Linter(args, console).run();
  publish_faults(report, console);
  Json kernels = Json::array();
  for (const CellReport& cell : report.cells) kernels.push_back(describe(cell));
  const Painter paint = Painter::for_descriptor(STDOUT_FILENO);
  answer(console, {{"status", report.status}, {"reason", report.reason}, {"kernels", kernels}},
         fmt::format("{}{}{}: {}\n", format_causes(report.cells, paint), format_resources(report.cells, paint),
                     paint({"Lint " + name_of(report.status), tone_of(report.status)}), tally(report.cells)));
  return exit_code_of(report.status);
}

}  // namespace fleet
