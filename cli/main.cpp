#include <CLI/CLI.hpp>
#include <any>
#include <deque>

#include "cli/commands/commands.hpp"
#include "cli/commands/grade.hpp"
#include "cli/commands/invitations.hpp"
#include "cli/report/actions.hpp"
#include "shared/base/names.hpp"
#include "shared/base/signals.hpp"
#include "shared/base/version.hpp"
#include "shared/http/client.hpp"

namespace fleet {
namespace {

constexpr const char* kLatest = "The default is the latest";

/// A command, the arguments that its flags fill, and the flags that several commands have.
template <typename Args>
struct Subcommand {
  CLI::App* operator->() const { return &app; }

  /// Each use of the flag gives one value.
  CLI::Option* add_repeated(const char* flag, Strings& values, const char* help) {
    return app.add_option(flag, values, help)->allow_extra_args(false);
  }

  Subcommand with_project() {
    app.add_option("DIR", args.directory, "Where to start looking for fleet.toml or gpuemu.toml");
    add_repeated("--set", args.overrides, "Override a key of the config")->type_name("KEY=VALUE");
    return *this;
  }

  Subcommand with_solution() {
    app.add_option("--solution", args.solution, "Judge this file, or folder, on the KernelBench task or tasks at DIR")
        ->type_name("PATH");
    app.add_option("--checkout", args.checkout, "The clone that holds the task of a KernelFoundry task_origin")
        ->type_name("DIR")
        ->needs("--solution");
    return *this;
  }

  Subcommand with_cells() {
    // An op's name may hold a comma, so only the other two are split.
    add_repeated("--op", args.selection.ops,
                 "Only this op; for what is to run, also a glob, or with a leading ! all but those");
    add_repeated("--dtype", args.selection.dtypes, "Only these dtypes")->delimiter(',');
    add_repeated("--arch", args.selection.archs, "Only these families, arches or cards")->delimiter(',');
    return *this;
  }

  Subcommand with_matrix() {
    app.add_flag("--quick", args.selection.quick, "Only ci.quick_dtypes");
    add_repeated("--tag", args.selection.tags, "Only what has this tag; with a leading !, what has not");
    add_repeated("--environment", args.selection.environments, "Only in this environment; with a leading !, not in it");
    args.selection.event = event_in_actions();
    const auto set_event = [into = &args.selection.event](const std::string& name) {
      *into = parse_name<RunEvent>("event", name);
    };
    app.add_option_function<std::string>("--event", set_event,
                                         "What 'when' is to go by: manual, pull_request, merge_group, push or nightly");
    return with_project().with_cells().with_benchmark();
  }

  Subcommand with_tests(const char* help = "Only this test of a suite, by its whole name") {
    add_repeated("--test", args.selection.tests, help)->type_name("NAME");
    return *this;
  }

  Subcommand with_benchmark() {
    add_repeated("--benchmark", args.selection.benchmarks.names, "Only this benchmark, such as M=64,N=128");
    return *this;
  }

  Subcommand with_min_effect(std::optional<double>& min_effect) {
    app.add_option("--min-effect", min_effect, "The least change that counts, such as 0.02")->type_name("FRACTION");
    return *this;
  }

  Subcommand with_skipping() {
    app.add_flag("--no-benchmarks", args.selection.benchmarks.skip, "Time nothing")->excludes("--benchmark");
    return *this;
  }

  Subcommand with_base() {
    app.add_option("--base", args.base, "Compare speed and accuracy with this commit")->type_name("REF");
    app.add_option("--baseline", args.baseline, "Compare them with this baseline")
        ->type_name("NAME")
        ->excludes("--base");
    app.add_flag_function(
        "--reuse,!--no-reuse", [into = &args.selection.reuse](std::int64_t count) { *into = count > 0; },
        "Reuse the verdicts that rest on nothing which has changed");
    app.add_option("--branch", args.branch, "The branch whose history this run joins, if git does not say");
    for (const auto& [flag, key, help] :
         {std::tuple{"--sanitize", "tools.sanitizers=", "Of memcheck, racecheck, initcheck and synccheck, with commas"},
          {"--profile", "tools.profilers=", "Of default, ncu, unitrace and vtune, with commas"}}) {
      // Flags are applied in the order of their declaration, so these come after any --set.
      const auto set = [into = &args.overrides, start = key](const std::string& tools) {
        into->push_back(start + tools);
      };
      app.add_option_function<std::string>(flag, set, help)->type_name("TOOLS");
    }
    return with_skipping().with_min_effect(args.selection.benchmarks.min_effect);
  }

  Subcommand with_project_name() {
    app.add_option("--project", args.project, "The project's name, in place of that in the config");
    return with_local();
  }

  Subcommand with_reports() {
    app.add_option("--junit", console.junit, "Write the results as JUnit XML")->type_name("FILE");
    app.add_option("--sarif", console.sarif, "Write the faults as SARIF")->type_name("FILE");
    return *this;
  }

  void with_queueing() {
    app.add_flag("--detach", args.detach, "Print the run's number, and do not wait")->excludes("--junit", "--sarif");
    app.add_option("--priority", args.priority, "merge_queue, pull_request (the default) or nightly");
  }

  Subcommand with_pool() {
    app.add_option("--pool", args.pool, "The pool of agents");
    return *this;
  }

  Subcommand with_local() {
    app.add_flag("--local", args.local, "This machine, even though FLEET_URL is set");
    return *this;
  }

  Subcommand with_run(const char* help = kLatest) {
    app.add_option("RUN", args.run, help);
    return with_local();
  }

  CLI::App& app;
  Args& args;
  Console& console;
};

class CommandLine {
 public:
  explicit CommandLine(Console& console) : console_(console) {
    app_.set_version_flag("--version", std::string("fleetctl ") + version());
    app_.footer("Exit codes: 0 passed, 1 failed, 2 bad usage or config, 3 incomplete.");
    app_.require_subcommand(0, 1);
    add_starting_commands();
    add_run_commands();
    add_benchmark_commands();
    add_flaky_commands();
    add_baseline_commands();
    add_secret_commands();
    add_fleet_commands();
    add_other_commands();
  }

  /// Returns the exit code.
  int run(int argc, char** argv) {
    const Strings words(argv + 1, argv + argc);
    try {
      if (!words.empty() && !words.front().starts_with('-') && !contains(names_, words.front())) {
        throw InputError(unknown_name("command", words.front(), names_));
      }
      app_.parse(argc, argv);
    } catch (const CLI::Success& request) {
      app_.exit(request);
      return kExitPassed;
    } catch (const std::runtime_error& error) {
      console_.json = contains(words, "--json");
      throw InputError(std::string(error.what()) + "\nSee 'fleetctl --help'.");
    }
    if (!chosen_) throw InputError("a command is needed\n\n" + app_.help());
    return chosen_();
  }

 private:
  template <typename Args>
  using Action = int (*)(const Args&, const Console&);

  template <typename Args>
  Subcommand<Args> add(const char* name, const char* description, Action<Args> action) {
    names_.emplace_back(name);
    Args& args = std::any_cast<Args&>(arguments_.emplace_back(Args{}));
    return add_to({app_, args, console_}, name, description, action);
  }

  /// It shares its parent's arguments, so a flag of both may stand on either side of its name.
  template <typename Args>
  Subcommand<Args> add_to(Subcommand<Args> parent, const char* name, const char* description, Action<Args> action) {
    // An inner command's callback comes before its parent's.
    CLI::App& command = *parent->add_subcommand(name, description)->callback([this, action, args = &parent.args] {
      if (!chosen_) chosen_ = [this, action, args] { return action(*args, console_); };
    });
    command.add_flag("--json", console_.json, "Print one JSON document on stdout, and nothing else");
    return {command, parent.args, console_};
  }

  void add_starting_commands() {
    add("run", "Test a project on this machine", run_locally)
        .with_matrix()
        .with_tests()
        .with_solution()
        .with_reports()
        .with_base();
    auto remote = add("submit", "Test a project on the fleet at FLEET_URL", submit);
    remote.with_matrix().with_tests().with_solution().with_reports().with_pool().with_base();
    remote->add_flag("--untrusted", remote.args.untrusted,
                     "Run without network or shared caches, on agents that accept such work");
    remote.with_queueing();
    auto repro = add("repro", "Run one case again, here or at FLEET_URL, and save its tensors", reproduce);
    repro->add_option("CASE", repro.args.selection.only_case, "Its id, such as g1:5f3a09c2:M=7,N=128")->required();
    repro.with_project().with_solution().with_cells().with_reports().with_pool().with_local();
    repro->add_option("--save", repro.args.save, "The folder for the .npy files; the default is 'repro'")
        ->type_name("DIR");
    auto grader = add("grade", "Spoil the outputs of kernels, and show what pytest's tests do not notice", grade);
    grader.with_project().with_cells().with_pool().with_local();
    grader.add_repeated("--subject", grader.args.subjects, "Spoil this function too")->type_name("MODULE:FUNCTION");
    grader->add_option("--base", grader.args.base, "Only what has changed since this commit")->type_name("REF");
    grader->add_flag("--thorough", grader.args.thorough, "Try every spoil on every test, whatever that costs");
    add("rerun", "Run again the cells that did not pass", rerun).with_run().with_reports().with_queueing();
  }

  void add_run_commands() {
    auto status = add("status", "Show a run, and why its cells wait", show_status);
    status.with_run("Without it, list the latest runs").with_reports();
    status->add_flag("--follow", status.args.follow, "Wait for the run to end");
    add("logs", "Show what a run's cells printed", show_logs).with_run().with_cells();
    auto files = add("artifacts", "List the reports that profilers and sanitizers made", show_artifacts).with_run();
    files->add_option("--save", files.args.destination, "Download them into this folder")->type_name("DIR");
    auto ui = add("ui", "Open the dashboard, signed in", open_dashboard).with_run("Open it at this run");
    ui->add_option("--port", ui.args.port, "For this machine's own runs; by default any that is free")
        ->check(CLI::Range(0, 65535));
    ui->add_flag("--no-browser", ui.args.no_browser, "Only print the link");
    auto page = add("report", "Write a run as one page that needs no server", write_report).with_run();
    page->add_option("--html", page.args.destination, "The file to write")->type_name("FILE")->required();
    add("cancel", "Stop a run", cancel).with_run("Its number")->get_option("RUN")->required();
  }

  void add_benchmark_commands() {
    auto compare = add("compare", "Compare benchmark files; needs no device and no database", compare_files);
    compare.with_min_effect(compare.args.min_effect);
    compare->add_option("--unit", compare.args.unit, "What a table of Triton's holds: ms, GB/s or the like");
    compare->add_option("--sizes", compare.args.sizes, "How many of its first columns hold sizes")
        ->check(CLI::Range(1, 1000));
    for (const auto& [files, operand, flag] :
         {std::tuple{&compare.args.base_files, "BASE", "--base"}, {&compare.args.head_files, "HEAD", "--head"}}) {
      compare->add_option_function<std::string>(
          operand, [into = files](const std::string& path) { into->push_back(path); }, "A file, or a folder of them");
      compare->add_option(flag, *files, "Several files, in place of that")->type_name("FILE")->excludes(operand);
    }

    auto timings = add("timings", "Print a run's raw samples, as compare reads them", show_timings).with_run();
    timings->add_option("--side", timings.args.side, "head or base");

    auto history = add("history", "Show how benchmarks changed over commits", show_history);
    history.with_project_name().with_benchmark();
    history->add_option("DIR", history.args.directory, "Where to start looking for the config");
    history.add_repeated("--op", history.args.selection.ops, "Only this op");
    history.add_repeated("--dtype", history.args.selection.dtypes, "Only this dtype");
    history
        ->add_option("--repository", history.args.repository,
                     "Only this one on GitHub, if several share the project's name")
        ->type_name("OWNER/NAME");
    history->add_option("--branch", history.args.branch, "Only this branch");
    history->add_option("--limit", history.args.limit, "The most runs of each series")->check(CLI::Range(1, 500));
    history->add_option("--skip", history.args.skip, "Leave out this many of its latest runs")
        ->check(CLI::NonNegativeNumber);

    auto search = add("bisect", "Find the commit that made a benchmark slower, or a test or an op fail", bisect);
    search->add_option("GOOD", search.args.good, "A commit that is fast, or passes");
    search->add_option("BAD", search.args.bad, "A later one that is slow, or fails");
    search.with_matrix().with_pool().with_local().with_min_effect(search.args.selection.benchmarks.min_effect);
    search.with_tests("Look for what made this test fail");
    search->add_flag("--failure", search.args.failure, "Look for a failure, and time nothing");
    search->add_option("--run", search.args.run, "In place of GOOD and BAD: from this run's failure to its last pass");
    search->add_option("--confirm", search.args.confirmations, "How often more to try both sides of a failure's commit")
        ->check(CLI::Range(1, 100));
  }

  void add_flaky_commands() {
    auto rates = add("flaky", "Show how often each test flakes on each arch", show_flaky_tests).with_project_name();
    rates->add_option("DIR", rates.args.directory, "Where to start looking for the config");
    rates.add_repeated("--op", rates.args.ops, "Only this suite");
    rates.add_repeated("--arch", rates.args.archs, "Only this arch, such as sm_90");
    rates.add_repeated("--branch", rates.args.branches, "Only runs of this branch");
    rates->add_option("--days", rates.args.days, "How far to look back; 30 by default")->check(CLI::Range(1, 365));
    rates->add_option("--limit", rates.args.limit, "The most tests")->check(CLI::Range(1, 5000));

    auto group = add("test-quarantine", "List, add or lift the quarantines under which tests block nothing",
                     list_quarantined_tests);
    group.with_project_name()->require_subcommand(0, 1);
    TestQuarantineRequest& request = group.args.request;
    auto list = add_to(group, "list", "List them, with those that have expired", list_quarantined_tests);
    auto more = add_to(group, "add", "Let a test fail for a time, or renew that; it still runs", add_quarantined_test);
    auto lift = add_to(group, "lift", "Let a test's failures block again", lift_quarantined_test);
    more->add_option("TEST", request.test, "Its whole name, in which * and ? are wildcards")->required();
    lift->add_option("TEST", request.test, "As the list has it")->required();
    for (auto command : {list, more, lift})
      command.with_project_name()->add_option("DIR", group.args.directory, "Where to start looking for the config");
    more->add_option("--owner", request.owner, "Who is to mend it")->required();
    more->add_option("--reason", request.reason, "What others will read")->required();
    more->add_option("--days", request.days, "For how long, up to 90");
    more->add_option("--until", request.until, "Or its last day, in UTC")->type_name("YYYY-MM-DD")->excludes("--days");
    more->add_option("--repository", request.repository, "The one on GitHub whose runs have it; by default, origin")
        ->type_name("OWNER/NAME");
  }

  void add_baseline_commands() {
    auto group = add("baseline", "List, pin or delete the runs that --baseline can name", list_baselines);
    group.with_project_name()->require_subcommand(0, 1);
    add_to(group, "list", "List baselines", list_baselines).with_project_name();
    auto pin = add_to(group, "pin", "Give a name to a run's code", pin_baseline);
    auto unpin = add_to(group, "delete", "Forget a name", delete_baseline).with_project_name();
    for (const auto& command : {pin, unpin})
      command->add_option("NAME", group.args.name, "The baseline's name")->required();
    pin.with_run()->add_flag("--replace", group.args.replace, "Move the name, if it is taken");
    unpin->add_option("DIR", group.args.directory, "Where to start looking for the config");
  }

  void add_secret_commands() {
    auto group = add("secret", "List, set or delete a project's secrets on the fleet at FLEET_URL", list_secrets);
    auto list = add_to(group, "list", "List their names", list_secrets);
    auto set = add_to(group, "set", "Set one to what comes on stdin", set_secret);
    auto remove = add_to(group, "delete", "Delete one", delete_secret);
    group->require_subcommand(0, 1);
    for (const auto& command : {set, remove})
      command->add_option("NAME", group.args.name, "Such as HF_TOKEN")->required();
    for (const auto& command : {group, list, set, remove})
      command->add_option("--project", group.args.project, "The project's name, in place of that in the config");
    set->add_option("--repository", group.args.repository, "The one on GitHub whose runs get the project's secrets")
        ->type_name("OWNER/NAME");
  }

  void add_fleet_commands() {
    auto agents = add("agents", "List agents and their devices", show_agents).with_pool().with_local();
    agents->add_option("--drain", agents.args.drain, "Let an agent finish what it holds, and give it nothing more")
        ->type_name("NAME");
    agents->add_option("--resume", agents.args.resume, "Give a drained agent work again")->type_name("NAME");
    agents->add_option("--forget", agents.args.forget, "Remove an agent that is gone for good")->type_name("NAME");
    agents->add_flag("--invite", agents.args.invite, "Print an invitation, with which one machine can join, once")
        ->excludes("--drain", "--resume", "--forget", "--local");

    auto invitations = add("invitations", "List or revoke invitations", show_invitations).with_pool();
    invitations->require_subcommand(0, 1);
    add_to(invitations, "list", "List those that can still be used", show_invitations).with_pool();
    auto revoke = add_to(invitations, "revoke", "Refuse an invitation from now on", withdraw_invitation);
    revoke->add_option("ID", invitations.args.id, "Its id, or the invitation itself")->required();

    auto group = add("quarantine", "List, add or release the devices that get no work", list_quarantines);
    group->require_subcommand(0, 1);
    add_to(group, "list", "List them, with the evidence", list_quarantines);
    auto more = add_to(group, "add", "Distrust a device, and run its cells again", add_quarantine).with_pool();
    more->add_option("AGENT", group.args.agent, "Its agent's name")->required();
    more->add_option("DEVICE", group.args.ailment.device, "Such as cuda:0")->required();
    more->add_option("--reason", group.args.ailment.evidence, "What others will read")->required();
    auto release = add_to(group, "release", "Give a device work again", release_quarantine);
    release->add_option("ID", group.args.id, "The quarantine's number")->required();

    auto log = add("audit", "Show who changed what, the latest first", show_audit).with_local();
    log->add_option("--actor", log.args.actor, "Only what this token or person did");
    log->add_option("--action", log.args.action, "Only this, such as token.create");
    log->add_option("--before", log.args.before, "Only entries before this one");
    log->add_option("--limit", log.args.limit, "The most entries")->check(CLI::Range(1, 1000));
  }

  void add_other_commands() {
    add("check", "Validate the config; needs no device and no database", check).with_project();
    auto plan = add("plan", "Show the cells of a run, and why any is unsupported", show_plan);
    plan.with_matrix().with_solution().with_pool().with_local().with_skipping();
    auto linter = add("lint", "Compile the kernels and check their artifacts; needs no device and no database", lint);
    linter.with_matrix().with_reports();
    auto first = add("init", "Write a first config and op", init);
    first->add_option("DIR", first.args.directory, "Where to write them");
    auto old = add("prune", "Free the disk of what this machine's own runs have left", prune_local);
    old->add_option("--keep-files-days", old.args.keep_files_days, "Delete older runs' logs and files; by default 30");
    old->add_option("--keep-days", old.args.keep_days,
                    "Delete older runs too, but for what baselines and histories need");
    add("doctor", "Check that this machine is set up", doctor).with_project().with_local();
  }

  Console& console_;
  CLI::App app_{"Tests GPU kernels across ops, dtypes and arches.", "fleetctl"};
  Strings names_;
  /// Flags point into these, so they must not move.
  std::deque<std::any> arguments_;
  std::function<int()> chosen_;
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
  fleet::Console console{.stop = shutdown.token()};
  try {
    return fleet::CommandLine(console).run(argc, argv);
  } catch (const std::exception& error) {
    fleet::report_error(console, error);
    return fleet::exit_code_for(error);
  }
}
