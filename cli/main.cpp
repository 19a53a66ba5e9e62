#include <CLI/CLI.hpp>

#include "cli/commands/commands.hpp"
#include "shared/base/signals.hpp"
#include "shared/base/version.hpp"
#include "shared/http/client.hpp"

namespace fleet {
namespace {

using Action = int (*)(const Options&);

class CommandLine {
 public:
  explicit CommandLine(Options& options) : options_(options) {
    app_.set_version_flag("--version", std::string("fleetctl ") + version());
    app_.footer("Exit codes: 0 passed, 1 failed, 2 bad usage or config, 3 incomplete.");
    app_.require_subcommand(0, 1);
    add_starting_commands();
    add_run_commands();
    add_benchmark_commands();
    add_baseline_commands();
    add_fleet_commands();
    add_other_commands();
  }

  /// Null if help or the version was all that was asked for.
  Action parse(int argc, char** argv) {
    const Strings words(argv + 1, argv + argc);
    try {
      if (!words.empty() && !words.front().starts_with('-') && !contains(names_, words.front())) {
        throw InputError(unknown_name("command", words.front(), names_));
      }
      app_.parse(argc, argv);
    } catch (const CLI::Success& request) {
      app_.exit(request);
      return nullptr;
    } catch (const std::runtime_error& error) {
      options_.json = contains(words, "--json");
      throw InputError(std::string(error.what()) + "\nSee 'fleetctl --help'.");
    }
    if (chosen_ == nullptr) throw InputError("a command is needed\n\n" + app_.help());
    options_.overrides.insert(options_.overrides.end(), tools_.begin(), tools_.end());
    return chosen_;
  }

 private:
  CLI::App& add(const std::string& name, const std::string& description, Action action) {
    names_.push_back(name);
    return add_to(app_, name, description, action);
  }

  CLI::App& add_to(CLI::App& parent, const std::string& name, const std::string& description, Action action) {
    // An inner command's callback comes before its parent's.
    CLI::App& command = *parent.add_subcommand(name, description)->callback([this, action] {
      if (chosen_ == nullptr) chosen_ = action;
    });
    command.add_flag("--json", options_.json, "Print one JSON document on stdout, and nothing else");
    return command;
  }

  CLI::App& with_project(CLI::App& command) {
    command.add_option("DIR", options_.directory, "Where to start looking for fleet.toml or gpuemu.toml");
    command.add_option("--set", options_.overrides, "Override a key of the config")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
    return command;
  }

  CLI::App& with_cells(CLI::App& command) {
    // An op's name may hold a comma, so only the other two are split.
    command.add_option("--op", options_.selection.ops, "Only this op")->allow_extra_args(false);
    command.add_option("--dtype", options_.selection.dtypes, "Only these dtypes")
        ->delimiter(',')
        ->allow_extra_args(false);
    command.add_option("--arch", options_.selection.archs, "Only these families, arches or cards")
        ->delimiter(',')
        ->allow_extra_args(false);
    return command;
  }

  CLI::App& with_matrix(CLI::App& command) {
    command.add_flag("--quick", options_.selection.quick, "Only ci.quick_dtypes");
    return with_benchmark(with_cells(with_project(command)));
  }

  CLI::App& with_benchmark(CLI::App& command) {
    command.add_option("--benchmark", options_.selection.benchmarks.names, "Only this benchmark, such as M=64,N=128")
        ->allow_extra_args(false);
    return command;
  }

  CLI::App& with_min_effect(CLI::App& command) {
    command
        .add_option("--min-effect", options_.selection.benchmarks.min_effect,
                    "The least change that counts, such as 0.02")
        ->type_name("FRACTION");
    return command;
  }

  CLI::App& with_skipping(CLI::App& command) {
    command.add_flag("--no-benchmarks", options_.selection.benchmarks.skip, "Time nothing")->excludes("--benchmark");
    return command;
  }

  CLI::App& with_base(CLI::App& command) {
    command.add_option("--base", options_.base, "Compare speed and accuracy with this commit")->type_name("REF");
    command.add_option("--baseline", options_.baseline, "Compare them with this baseline")
        ->type_name("NAME")
        ->excludes("--base");
    command.add_option("--branch", options_.branch, "The branch whose history this run joins, if git does not say");
    for (const auto& [flag, key, help] :
         {std::tuple{"--sanitize", "tools.sanitizers=", "Of memcheck, racecheck, initcheck and synccheck, with commas"},
          {"--profile", "tools.profilers=", "Of default, ncu, unitrace and vtune, with commas"}}) {
      command
          .add_option_function<std::string>(
              flag, [this, start = key](const std::string& tools) { tools_.push_back(start + tools); }, help)
          ->type_name("TOOLS");
    }
    return with_min_effect(with_skipping(command));
  }

  CLI::App& with_project_name(CLI::App& command) {
    command.add_option("--project", options_.project, "The project's name, in place of that in the config");
    return with_local(command);
  }

  CLI::App& with_reports(CLI::App& command) {
    command.add_option("--junit", options_.junit, "Write the results as JUnit XML")->type_name("FILE");
    command.add_option("--sarif", options_.sarif, "Write the faults as SARIF")->type_name("FILE");
    return command;
  }

  CLI::App& with_pool(CLI::App& command) {
    command.add_option("--pool", options_.pool, "The pool of agents");
    return command;
  }

  CLI::App& with_local(CLI::App& command) {
    command.add_flag("--local", options_.local, "This machine, even though FLEET_URL is set");
    return command;
  }

  CLI::App& with_run(CLI::App& command, const std::string& description) {
    command.add_option("RUN", options_.run, description);
    return with_local(command);
  }

  void add_starting_commands() {
    with_base(with_reports(with_matrix(add("run", "Test a project on this machine", run_locally))));
    CLI::App& remote = with_base(
        with_pool(with_reports(with_matrix(add("submit", "Test a project on the fleet at FLEET_URL", submit)))));
    remote.add_flag("--untrusted", options_.untrusted,
                    "Run without network or shared caches, on agents that accept such work");
    CLI::App& repro = add("repro", "Run one case again, here or at FLEET_URL, and save its tensors", reproduce);
    repro.add_option("CASE", options_.selection.only_case, "Its id, such as g1:5f3a09c2:M=7,N=128")->required();
    with_local(with_pool(with_reports(with_cells(with_project(repro)))))
        .add_option("--save", options_.save, "The folder for the .npy files; the default is 'repro'")
        ->type_name("DIR");
    CLI::App& again = with_reports(
        with_run(add("rerun", "Run again the cells that did not pass", rerun), "The default is the latest"));
    for (CLI::App* command : {&remote, &again}) {
      command->add_flag("--detach", options_.detach, "Print the run's number, and do not wait")
          ->excludes("--junit")
          ->excludes("--sarif");
      command->add_option("--priority", options_.priority, "merge_queue, pull_request (the default) or nightly");
    }
  }

  void add_run_commands() {
    with_reports(
        with_run(add("status", "Show a run, and why its cells wait", show_status), "Without it, list the latest runs"))
        .add_flag("--follow", options_.follow, "Wait for the run to end");
    with_cells(with_run(add("logs", "Show what a run's cells printed", show_logs), "The default is the latest"));
    with_run(add("artifacts", "List the reports that profilers and sanitizers made", show_artifacts),
             "The default is the latest")
        .add_option("--save", options_.save, "Download them into this folder")
        ->type_name("DIR");
    CLI::App& ui = with_run(add("ui", "Open the dashboard, signed in", open_dashboard), "Open it at this run");
    ui.add_option("--port", options_.port, "For this machine's own runs; by default any that is free")
        ->check(CLI::Range(0, 65535));
    ui.add_flag("--no-browser", options_.no_browser, "Only print the link");
    with_run(add("report", "Write a run as one page that needs no server", write_report), "The default is the latest")
        .add_option("--html", options_.html, "The file to write")
        ->type_name("FILE")
        ->required();
    with_run(add("cancel", "Stop a run", cancel), "Its number").get_option("RUN")->required();
  }

  void add_benchmark_commands() {
    CLI::App& compare =
        with_min_effect(add("compare", "Compare benchmark files; needs no device and no database", compare_files));
    for (const auto& [files, operand, flag] :
         {std::tuple{&options_.base_files, "BASE", "--base"}, {&options_.head_files, "HEAD", "--head"}}) {
      compare.add_option_function<std::string>(
          operand, [into = files](const std::string& path) { into->push_back(path); }, "A file, or a folder of them");
      compare.add_option(flag, *files, "Several files, in place of that")->type_name("FILE")->excludes(operand);
    }

    with_run(add("timings", "Print a run's raw samples, as compare reads them", show_timings),
             "The default is the latest")
        .add_option("--side", options_.side, "head or base");

    CLI::App& history =
        with_benchmark(with_project_name(add("history", "Show how benchmarks changed over commits", show_history)));
    history.add_option("DIR", options_.directory, "Where to start looking for the config");
    history.add_option("--op", options_.selection.ops, "Only this op")->allow_extra_args(false);
    history.add_option("--dtype", options_.selection.dtypes, "Only this dtype")->allow_extra_args(false);
    history.add_option("--branch", options_.branch, "Only this branch");
    history.add_option("--limit", options_.limit, "The most runs of each series")->check(CLI::Range(1, 500));

    CLI::App& search = add("bisect", "Find the commit that made a benchmark slower", bisect);
    search.add_option("GOOD", options_.good, "A commit that is fast")->required();
    search.add_option("BAD", options_.bad, "A later one that is slow")->required();
    with_min_effect(with_local(with_pool(with_matrix(search))));
  }

  void add_baseline_commands() {
    CLI::App& group =
        with_project_name(add("baseline", "List, pin or delete the runs that --baseline can name", list_baselines));
    group.require_subcommand(0, 1);
    with_project_name(add_to(group, "list", "List baselines", list_baselines));
    CLI::App& pin = add_to(group, "pin", "Give a name to a run's code", pin_baseline);
    CLI::App& unpin = with_project_name(add_to(group, "delete", "Forget a name", delete_baseline));
    for (CLI::App* command : {&pin, &unpin})
      command->add_option("NAME", options_.baseline, "The baseline's name")->required();
    with_run(pin, "The default is the latest").add_flag("--replace", options_.replace, "Move the name, if it is taken");
    unpin.add_option("DIR", options_.directory, "Where to start looking for the config");
  }

  void add_fleet_commands() {
    CLI::App& agents = with_local(with_pool(add("agents", "List agents and their devices", show_agents)));
    agents.add_option("--drain", options_.drain, "Let an agent finish what it holds, and give it nothing more")
        ->type_name("NAME");
    agents.add_option("--resume", options_.resume, "Give a drained agent work again")->type_name("NAME");
    agents.add_option("--forget", options_.forget, "Remove an agent that is gone for good")->type_name("NAME");
    agents.add_flag("--invite", options_.invite, "Print an invitation, with which one machine can join, once")
        ->excludes("--drain", "--resume", "--forget", "--local");

    CLI::App& group = add("quarantine", "List, add or release the devices that get no work", list_quarantines);
    group.require_subcommand(0, 1);
    add_to(group, "list", "List them, with the evidence", list_quarantines);
    CLI::App& more = with_pool(add_to(group, "add", "Distrust a device, and run its cells again", add_quarantine));
    more.add_option("AGENT", options_.agent, "Its agent's name")->required();
    more.add_option("DEVICE", options_.ailment.device, "Such as cuda:0")->required();
    more.add_option("--reason", options_.ailment.evidence, "What others will read")->required();
    add_to(group, "release", "Give a device work again", release_quarantine)
        .add_option("ID", options_.quarantine, "The quarantine's number")
        ->required();

    CLI::App& log = with_local(add("audit", "Show who changed what, the latest first", show_audit));
    log.add_option("--actor", options_.actor, "Only what this token or person did");
    log.add_option("--action", options_.action, "Only this, such as token.create");
    log.add_option("--before", options_.before, "Only entries before this one");
    log.add_option("--limit", options_.limit, "The most entries")->check(CLI::Range(1, 1000));
  }

  void add_other_commands() {
    with_project(add("check", "Validate the config; needs no device and no database", check));
    with_skipping(with_local(
        with_pool(with_matrix(add("plan", "Show the cells of a run, and why any is unsupported", show_plan)))));
    with_reports(with_matrix(
        add("lint", "Compile the kernels and check their artifacts; needs no device and no database", lint)));
    add("init", "Write a first config and op", init).add_option("DIR", options_.directory, "Where to write them");
    with_local(with_project(add("doctor", "Check that this machine is set up", doctor)));
  }

  Options& options_;
  CLI::App app_{"Tests GPU kernels across ops, dtypes and arches.", "fleetctl"};
  Strings names_;
  /// Overrides that flags stand for.
  Strings tools_;
  Action chosen_ = nullptr;
};

int exit_code_for(const std::exception& error) {
  const auto* refusal = dynamic_cast<const ApiError*>(&error);
  const bool is_usage =
      dynamic_cast<const InputError*>(&error) != nullptr || (refusal != nullptr && !refusal->is_transient());
  return is_usage ? kExitUsage : kExitIncomplete;
}

}  // namespace
}  // namespace fleet

int main(int argc, char** argv) {
  const fleet::ShutdownSignal shutdown;
  fleet::Options options{.stop = shutdown.token()};
  try {
    const fleet::Action action = fleet::CommandLine(options).parse(argc, argv);
    return action != nullptr ? action(options) : fleet::kExitPassed;
  } catch (const std::exception& error) {
    fleet::report_error(options, error);
    return fleet::exit_code_for(error);
  }
}
