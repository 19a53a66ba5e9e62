#include "cli/project/pytest_survey.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "cli/project/credentials.hpp"
#include "cli/project/makefile.hpp"
#include "cli/project/pytest_call.hpp"
#include "shared/base/glob.hpp"

namespace fleet {
namespace {

using FileSet = std::set<std::string>;

Node read_pytest_settings(ProjectFiles& tree) {
  for (const auto& [file, keys] :
       std::vector<std::pair<std::string, Strings>>{{"pytest.toml", {"pytest"}},
                                                    {"pytest.ini", {"pytest"}},
                                                    {".pytest.ini", {"pytest"}},
                                                    {"pyproject.toml", {"tool", "pytest", "ini_options"}},
                                                    {"pyproject.toml", {"tool", "pytest"}},
                                                    {"tox.ini", {"pytest"}},
                                                    {"setup.cfg", {"tool:pytest"}}}) {
    const Node document = tree.document(file);
    if (const Node& settings = node_at(document, keys); !settings.children.empty()) return settings;
  }
  return {};
}

bool lies_at_any(const std::string& path, const Strings& places) {
  return std::ranges::any_of(places, [&](const std::string& place) { return lies_at(path, place); });
}

/// The agent chooses devices and tools, and a secret has no place in a config.
bool belongs_in_config(const std::string& name, const std::string& value) {
  static const Strings others = split(
      "*PATH *_VISIBLE_DEVICES ZE_AFFINITY_MASK *_HOME HOME *_DIR *TOKEN* *SECRET* "
      "*PASSWORD* *_KEY PIP_* UV_* CONDA_* FLEET_* GITHUB_* *_ARCH_LIST",
      ' ');
  return is_identifier(name) && is_known(value) && !value.starts_with('/') && !matches_any_glob(others, name) &&
         find_secret(value).empty();
}

class PytestSurveyor {
 public:
  explicit PytestSurveyor(ProjectFiles& tree)
      : tree_(tree), settings_(read_pytest_settings(tree)), workflows_(find_workflow_scripts(tree)) {
    Strings patterns = words_of(node_at(settings_, {"python_files"}));
    if (patterns.empty()) patterns = {"test_*.py", "*_test.py"};
    const auto is_test = [&](const std::string& file) {
      return file.ends_with(".py") && matches_any_glob(patterns, file.substr(file.rfind('/') + 1));
    };
    std::ranges::copy_if(tree.own_files(), std::back_inserter(tests_), is_test);
    has_tests_of_others_ = std::ranges::count_if(tree.all_files(), is_test) > std::ssize(tests_);
  }

  PytestSurvey run() {
    if (!take_scripts(find_make_scripts(tree_)) && !take_scripts(find_session_scripts(tree_)) && !take_workflow())
      take_layout();
    if (survey_.suites.empty()) return {};
    for (const TestScript& script : consulted_) note_rest_of(script);
    Strings options = words_of(node_at(settings_, {"addopts"}));
    for (const Node& setting : settings_.children) options.push_back(setting.key);
    for (const auto& plugin : find_pytest_plugins(options)) append_unique(survey_.plugins, plugin);

    Strings unrun;
    std::ranges::remove_copy_if(tests_, std::back_inserter(unrun),
                                [&](const auto& file) { return offered_.contains(file); });
    if (!unrun.empty())
      tree_.note(fmt::format("no suite runs {}: {}", count_of(unrun.size(), "test file"), some_of(unrun)));
    return std::move(survey_);
  }

 private:
  struct Call {
    /// Its words are pytest's arguments.
    ShellCommand command;
    FileSet files;
    /// What was taken out of it, since it was written for a machine without a GPU.
    Strings removed;
  };

  FileSet files_run_by(const ShellCommand& call) const {
    Strings arguments = words_of(node_at(settings_, {"addopts"}));
    std::erase_if(arguments, [](const std::string& word) { return !word.starts_with("--ignore="); });
    std::ranges::copy(call.words, std::back_inserter(arguments));
    auto [wanted, ignored] = find_pytest_places(arguments);
    // An option that is not known may have left its value among them.
    std::erase_if(wanted, [&](const std::string& word) {
      return word.find_first_of("/*") == std::string::npos && !word.ends_with(".py") &&
             !tree_.has_folder(path_from(call.folder, word));
    });
    if (wanted.empty() && call.folder.empty()) wanted = words_of(node_at(settings_, {"testpaths"}));
    if (wanted.empty()) wanted = {"."};
    for (Strings* places : {&wanted, &ignored}) {
      for (std::string& place : *places) place = path_from(call.folder, place);
    }
    FileSet files;
    for (const auto& file : tests_) {
      if (lies_at_any(file, wanted) && !lies_at_any(file, ignored)) files.insert(file);
    }
    for (const auto& place : wanted) {
      if (place.ends_with(".py") && tree_.has_file(place)) files.insert(place);
    }
    return files;
  }

  /// Every call of pytest. One that cannot be taken over has no files.
  std::vector<Call> all_calls_in(const TestScript& script) const {
    std::vector<Call> calls;
    const std::vector<TestScript::Variant> only{{script.commands}};
    for (const auto& [commands, lacks_gpu] : script.variants.empty() ? only : script.variants) {
      for (const ShellCommand& command : commands) {
        const auto arguments = pytest_arguments(command);
        if (!arguments) continue;
        Call call{{*arguments, command.variables, command.folder}};
        if (lacks_gpu) call.removed = remove_gpu_avoidance(call.command);
        if (std::ranges::all_of(*arguments, is_known)) call.files = files_run_by(call.command);
        calls.push_back(std::move(call));
      }
    }
    return calls;
  }

  /// None unless all can be taken over, since a part would pass for the whole.
  std::vector<Call> calls_in(const TestScript& script) {
    std::vector<Call> calls = all_calls_in(script);
    if (std::ranges::none_of(calls, [](const Call& call) { return call.files.empty(); })) return calls;
    append_unique(unclear_, script.origin);
    return {};
  }

  bool has_suite(const ProposedSuite& suite) const {
    return std::ranges::any_of(survey_.suites, [&](const ProposedSuite& other) {
      return other.command == suite.command && other.variables == suite.variables;
    });
  }

  /// Names all that might fail the script and is in no suite, each thing once.
  void note_rest_of(const TestScript& script) {
    Strings rest = script.unread;
    for (const ShellCommand& command : script.commands) {
      if (might_test(command) && !pytest_arguments(command)) rest.push_back('`' + shown_line(command.words) + '`');
    }
    for (const Call& call : all_calls_in(script)) {
      if (call.files.empty() || has_suite(suite_for(call.command))) continue;
      Strings words{"pytest"};
      std::ranges::copy(call.command.words, std::back_inserter(words));
      rest.push_back('`' + shown_line(words) + '`');
    }
    std::erase_if(rest, [&](const std::string& each) { return !named_.insert(each).second; });
    if (!rest.empty())
      tree_.note(
          fmt::format("left out of {}, so add a suite for any that tests something: {}", script.origin, join(rest)));
  }

  /// Says how a suite differs from its call, and whether it might pass without a GPU.
  void note_changes(const std::string& origin, Call call, const ProposedSuite& suite) {
    if (!call.removed.empty())
      tree_.note(fmt::format("left out of {}, since it runs without a GPU and these avoid one: {}", origin,
                             join(call.removed)));
    Strings lost;
    for (const auto& [name, value] : call.command.variables) {
      if (!suite.variables.contains(name) && !contains({"PYTHONPATH", "PIP_CONSTRAINT", "UV_CONSTRAINT"}, name))
        lost.push_back(name);
    }
    if (!lost.empty())
      tree_.note(fmt::format(
          "left out of {}, as computed, secret or the agent's to set; add what the tests need to 'variables': {}",
          origin, join(lost)));
    call.command.variables = suite.variables;
    if (const Strings kept = remove_gpu_avoidance(call.command); !kept.empty())
      tree_.note(
          fmt::format("kept from {}, though they may let it pass without testing the GPU: {}", origin, join(kept)));
  }

  static FileSet files_of(const std::vector<Call>& calls) {
    FileSet files;
    for (const Call& call : calls) files.insert(call.files.begin(), call.files.end());
    return files;
  }

  bool is_run_by_workflow(const TestScript& script) const {
    return std::ranges::any_of(workflows_, [&](const TestScript& job) {
      return std::ranges::any_of(
          job.commands, [&](const ShellCommand& command) { return contains(targets_made_by(command), script.name); });
    });
  }

  /// The first is the main one. Another is offered if it has more tests, and is on if the repository's CI runs it.
  bool take_scripts(const TestScripts& scripts) {
    for (const TestScript& script : scripts) {
      consulted_.push_back(script);
      const std::vector<Call> calls = calls_in(script);
      if (std::ranges::includes(offered_, files_of(calls))) continue;
      const bool is_main = survey_.suites.empty();
      const bool is_off = !is_main && !is_run_by_workflow(script);
      if (is_off) tree_.note(script.origin + " has more tests; its suite is written as a comment");
      add(is_main ? "pytest" : script.name, script, calls, is_off);
    }
    note_unclear();
    return !survey_.suites.empty();
  }

  /// A job that runs less than half of the tests is for some special purpose.
  bool take_workflow() {
    const TestScript* best = nullptr;
    std::size_t most = tests_.empty() ? 0 : (tests_.size() - 1) / 2;
    for (const TestScript& job : workflows_) {
      if (const std::size_t count = files_of(calls_in(job)).size(); count > most)
        std::tie(best, most) = std::pair(&job, count);
    }
    if (best != nullptr) {
      add("pytest", *best, calls_in(*best), false);
      consulted_.push_back(*best);
    }
    for (const TestScript& job : workflows_) {
      if (&job != best && !calls_in(job).empty()) consulted_.push_back(job);
    }
    note_unclear();
    return best != nullptr;
  }

  void take_layout() {
    if (tests_.empty()) return;
    ShellCommand call;
    const bool is_configured = settings_.find("testpaths") != nullptr;
    if (!is_configured) call.words = find_test_folders();
    add("pytest", {.origin = is_configured ? "pytest's testpaths" : "where the tests lie"},
        {{call, files_run_by(call)}}, false);
  }

  /// None where pytest would find just the same by itself.
  Strings find_test_folders() const {
    Strings tops;
    for (const auto& file : tests_) append_unique(tops, file.substr(0, file.find('/')));
    Strings usual = tops;
    std::erase_if(usual, [](const std::string& top) { return !contains({"test", "tests", "testing"}, top); });
    if (!usual.empty()) return usual;
    for (std::string& top : tops) top.insert(0, top.starts_with('-') ? "./" : "");
    return has_tests_of_others_ ? tops : Strings{};
  }

  void note_unclear() {
    if (!unclear_.empty())
      tree_.note("which tests these run cannot be told without running them, so they were passed over: " +
                 some_of(unclear_));
    unclear_.clear();
  }

  void add(const std::string& name, const TestScript& script, const std::vector<Call>& calls, bool is_off) {
    int count = 0;
    for (const Call& call : calls) {
      ProposedSuite suite = suite_for(call.command);
      if (!is_off) note_changes(script.origin, call, suite);
      if (has_suite(suite)) continue;
      suite.name = ++count == 1 ? name : fmt::format("{}-{}", name, count);
      suite.origin = script.origin;
      suite.is_off = is_off;
      survey_.suites.push_back(std::move(suite));
      offered_.insert(call.files.begin(), call.files.end());
      if (!is_off) add_needs(call.command, call.files);
    }
    if (!is_off) std::ranges::copy(script.commands, std::back_inserter(survey_.commands));
  }

  static ProposedSuite suite_for(const ShellCommand& call) {
    Strings words{"python3", "-m", "pytest"};
    std::ranges::copy(call.words, std::back_inserter(words));
    ProposedSuite suite{.command = shell_line(words), .variables = call.variables};
    if (!call.folder.empty()) suite.command = shell_line({"cd", "./" + call.folder}) + " && " + suite.command;
    suite.runs_whole = suite.command.find("--cov-fail-under") != std::string::npos;
    std::erase_if(suite.variables, [](const auto& each) { return !belongs_in_config(each.first, each.second); });
    return suite;
  }

  void add_needs(const ShellCommand& call, const FileSet& files) {
    std::ranges::copy(files, std::back_inserter(survey_.test_files));
    for (const auto& plugin : find_pytest_plugins(call.words)) append_unique(survey_.plugins, plugin);
    Strings folders = words_of(node_at(settings_, {"pythonpath"}));
    if (call.variables.contains("PYTHONPATH")) {
      for (const auto& entry : split(call.variables.at("PYTHONPATH"), ':'))
        folders.push_back(path_from(call.folder, entry));
    }
    for (const auto& folder : folders) {
      if (tree_.has_folder(path_from("", folder))) append_unique(survey_.python_path, path_from("", folder));
    }
  }

  ProjectFiles& tree_;
  Node settings_;
  TestScripts workflows_;
  Strings tests_;
  bool has_tests_of_others_ = false;
  FileSet offered_;
  Strings unclear_;
  TestScripts consulted_;
  std::set<std::string> named_;
  PytestSurvey survey_;
};

}  // namespace

PytestSurvey survey_pytest(ProjectFiles& tree) {
  return PytestSurveyor(tree).run();
}

}  // namespace fleet
