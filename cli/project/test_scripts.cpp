#include "cli/project/test_scripts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cctype>

#include "cli/project/makefile.hpp"
#include "cli/project/source_tokens.hpp"
#include "shared/base/glob.hpp"

namespace fleet {
namespace {

constexpr std::size_t kMostVariants = 32;

bool speaks_of_tests(const std::string& name) {
  return name == "check" || has_any_word(name, {"test", "tests", "pytest", "unit", "unittest", "unittests"});
}

void put_main_script_first(TestScripts& scripts) {
  const Strings usual{"test", "tests", "pytest", "test-unit", "test_unit", "unit", "unittest", "check"};
  std::ranges::stable_sort(scripts, {},
                           [&](const TestScript& script) { return std::ranges::find(usual, script.name); });
}

/// Adds commands, and those of the repository's shell scripts that they start.
void add_commands(const ProjectFiles& tree, const ShellCommands& commands, ShellCommands& all, int depth = 0) {
  for (const ShellCommand& command : commands) {
    all.push_back(command);
    const Strings& words = command.words;
    const bool has_shell = words.size() > 1 && contains({"sh", "bash", "source", "."}, words.front());
    const std::string file = path_from(command.folder, words[has_shell ? 1 : 0]);
    if (depth >= 2 || !file.ends_with(".sh") || tree.text(file).empty()) continue;
    all.back().is_followed = true;
    add_commands(tree, read_shell_script(tree.text(file), command), all, depth + 1);
  }
}

/// tox's {posargs:default} gives its default, and its other substitutions become the shell's.
std::string without_substitutions(std::string line) {
  for (const char* top : {"{toxinidir}", "{tox_root}"}) boost::replace_all(line, top, ".");
  for (const char* python : {"{envpython}", "{env_python}"}) boost::replace_all(line, python, "python");
  for (std::size_t open = 0; (open = line.rfind('{')) != std::string::npos;) {
    const std::size_t close = std::min(line.find('}', open), line.size());
    const std::string inner = line.substr(open + 1, close - open - 1);
    std::string value(1, kUnknownText);
    if (inner.starts_with("posargs")) value = inner.substr(std::min(inner.size(), std::size("posargs")));
    line.replace(open, close - open + 1, value);
  }
  return line;
}

/// It holds only for some environments, as "py39: numpy<2" does.
bool is_conditional(const std::string& line) {
  return line.substr(0, line.find(' ')).ends_with(':');
}

Strings unconditional_lines(const Node& node) {
  Strings lines;
  for (const auto& line : lines_of(node)) {
    if (!is_conditional(line)) lines.push_back(without_substitutions(line));
  }
  return lines;
}

/// tox has two spellings of most keys.
const Node& tox_setting(const Node& environment, const char* key) {
  if (const Node* found = environment.find(key)) return *found;
  std::string older = key;
  std::erase(older, '_');
  return node_at(environment, {older});
}

Strings tox_command_lines(const Node& listed) {
  Strings lines = unconditional_lines(listed);
  for (const Node& command : listed.children) {
    Strings words;
    for (const Node& word : command.children) {
      const Strings given = unconditional_lines(word.kind == Node::Kind::table ? node_at(word, {"default"}) : word);
      std::ranges::copy(given, std::back_inserter(words));
    }
    if (!words.empty()) lines.push_back(shell_line(words));
  }
  return lines;
}

Strings find_unread_tox_settings(const Node& document, const Node& environment) {
  Strings unread;
  for (const Node& setting : environment.children) {
    if (std::ranges::any_of(lines_of(setting), is_conditional))
      unread.push_back(fmt::format("the lines of '{}' that have a condition", setting.key));
  }
  for (const Node* others : {&document, &node_at(document, {"env"}), &node_at(document, {"tool", "tox", "env"})}) {
    for (const Node& other : others->children) {
      if (&other != &environment && other.find("commands") != nullptr)
        unread.push_back(fmt::format("the commands of '{}'", other.key));
    }
  }
  return unread;
}

ShellCommands read_tox_environment(const Node& environment) {
  ShellCommand install{{"pip", "install", ".[" + join(words_of(node_at(environment, {"extras"})), ",") + "]"}};
  for (const auto& group : words_of(tox_setting(environment, "dependency_groups")))
    install.words.push_back("--group=" + group);
  for (const auto& line : unconditional_lines(node_at(environment, {"deps"})))
    std::ranges::copy(line.starts_with('-') ? split(line, ' ') : Strings{line}, std::back_inserter(install.words));

  ShellCommand start{.folder = path_from("", without_substitutions(tox_setting(environment, "change_dir").text))};
  const Node& variables = tox_setting(environment, "set_env");
  for (const Node& variable : variables.children) {
    if (variable.kind == Node::Kind::string) start.variables[variable.key] = without_substitutions(variable.text);
  }
  for (const auto& line : unconditional_lines(variables)) {
    if (const std::size_t sign = line.find('='); sign != std::string::npos)
      start.variables[std::string(trim(line.substr(0, sign)))] = trim(line.substr(sign + 1));
  }
  for (const auto& file : unconditional_lines(node_at(environment, {"constraints"})))
    install.words.push_back("--constraint=" + file);
  install.variables = start.variables;
  Strings lines;
  for (const char* key : {"commands_pre", "commands", "commands_post"})
    std::ranges::copy(tox_command_lines(node_at(environment, {key})), std::back_inserter(lines));
  ShellCommands commands = read_shell_script(join(lines, "\n"), start);
  commands.insert(commands.begin(), install);
  return commands;
}

/// From the arguments of session.run() or session.install().
ShellCommand read_nox_call(SourceTokens arguments, ShellCommand command) {
  for (const SourceTokens argument : split_at_commas(arguments)) {
    if (argument.size() > 2 && argument[0].is("env")) {
      for (const SourceTokens entry : split_at_commas(inside_brackets(argument.subspan(2)))) {
        if (entry.size() == 3 && entry[2].is_string()) command.variables[entry[0].text] = entry[2].text;
      }
    } else if (argument.size() == 1 && argument[0].is_string()) {
      command.words.push_back(argument[0].text);
    } else if ((argument.size() < 2 || !argument[1].is("=")) && !argument.back().text.ends_with(".posargs")) {
      command.words.emplace_back(1, kUnknownText);
    }
  }
  return command;
}

TestScripts read_noxfile(const std::string& text) {
  const std::vector<SourceToken> tokens = tokenize_source(text, SourceSyntax::python);
  TestScripts sessions;
  for (std::size_t i = 0; i + 1 < tokens.size(); ++i) {
    if (tokens[i].is("def") && tokens[i].is_unindented)
      sessions.push_back({tokens[i + 1].text, fmt::format("nox's session '{}'", tokens[i + 1].text)});
    const bool installs = tokens[i].text.ends_with(".install");
    if (sessions.empty() || (!installs && !tokens[i].text.ends_with(".run"))) continue;
    ShellCommand command = read_nox_call(inside_brackets(SourceTokens(tokens).subspan(i + 1)),
                                         {installs ? Strings{"pip", "install"} : Strings{}});
    if (!command.words.empty()) sessions.back().commands.push_back(std::move(command));
  }
  std::erase_if(sessions, [](const TestScript& session) { return !speaks_of_tests(session.name); });
  put_main_script_first(sessions);
  return sessions;
}

/// Puts in the values of ${{ matrix.key }}.
std::string with_matrix(std::string text, const Variables& choice) {
  for (std::size_t open = 0; (open = text.find("${{", open)) != std::string::npos; ++open) {
    const std::size_t close = text.find("}}", open);
    if (close == std::string::npos) break;
    const auto found = choice.find(std::string(trim(text.substr(open + 3, close - open - 3))));
    if (found != choice.end()) text.replace(open, close + 2 - open, found->second);
  }
  return text;
}

bool mentions(const Node& node, const std::string& text) {
  return node.text.find(text) != std::string::npos ||
         std::ranges::any_of(node.children, [&](const Node& child) { return mentions(child, text); });
}

/// Each choice of values for the keys that are plain lists. One without values if there are exceptions, or too many.
std::vector<Variables> list_matrix_choices(const Node& job) {
  const Node& matrix = node_at(job, {"strategy", "matrix"});
  std::vector<Variables> choices(1);
  if (matrix.find("include") != nullptr || matrix.find("exclude") != nullptr) return choices;
  for (const Node& list : matrix.children) {
    const bool is_plain = list.kind == Node::Kind::array && !list.children.empty() &&
                          std::ranges::all_of(list.children, [](const Node& each) { return each.children.empty(); });
    if (!is_plain || !mentions(job, "matrix." + list.key)) continue;
    if (choices.size() * list.children.size() > kMostVariants) return std::vector<Variables>(1);
    std::vector<Variables> longer;
    for (const Variables& choice : choices) {
      for (const Node& value : list.children) longer.emplace_back(choice)["matrix." + list.key] = value.text;
    }
    choices = std::move(longer);
  }
  return choices;
}

/// Adds the variables and the folder that a workflow, a job or a step sets.
ShellCommand within_scope(const Node& scope, const Variables& choice, ShellCommand start) {
  for (const Node& variable : node_at(scope, {"env"}).children) {
    const std::string value = with_matrix(variable.text, choice);
    start.variables[variable.key] = value.find("${{") != std::string::npos ? std::string(1, kUnknownText) : value;
  }
  for (const Node* settings : {&node_at(scope, {"defaults", "run"}), &scope}) {
    if (const Node* folder = settings->find("working-directory"))
      start.folder = path_from("", with_matrix(folder->text, choice));
  }
  return start;
}

TestScript::Variant read_workflow_job(const ProjectFiles& tree, const Node& workflow, const Node& job,
                                      const Variables& choice) {
  const std::string machine = with_matrix(join(lines_of(node_at(job, {"runs-on"}))), choice);
  TestScript::Variant variant{
      .lacks_gpu = matches_any_glob({"ubuntu-latest", "ubuntu-slim", "ubuntu-??.04", "ubuntu-??.04-arm"}, machine)};
  const auto add = [&](const Node& script, const ShellCommand& start) {
    add_commands(tree, read_shell_script(with_matrix(script.text, choice), start), variant.commands);
  };
  const ShellCommand start = within_scope(job, choice, within_scope(workflow, choice, {}));
  // PyTorch's shared workflows take their commands so.
  add(node_at(job, {"with", "script"}), start);
  for (const Node& step : node_at(job, {"steps"}).children) {
    if (!node_at(step, {"continue-on-error"}).boolean) add(node_at(step, {"run"}), within_scope(step, choice, start));
  }
  return variant;
}

Strings find_unread_steps(const Node& job) {
  Strings unread;
  for (const Node& step : node_at(job, {"steps"}).children) {
    const std::string action = node_at(step, {"uses"}).text;
    if (!action.empty() && !has_any_word(action, {"checkout", "setup", "cache", "artifact", "codecov"}))
      unread.push_back("the action " + action);
  }
  if (mentions(job, "GITHUB_ENV")) unread.emplace_back("the variables that it writes to $GITHUB_ENV");
  return unread;
}

}  // namespace

bool has_any_word(const std::string& name, const Strings& wanted) {
  std::string spaced = lower(name);
  std::ranges::replace_if(spaced, [](unsigned char c) { return std::isalnum(c) == 0; }, ' ');
  return std::ranges::any_of(split(spaced, ' '), [&](const std::string& word) { return contains(wanted, word); });
}

bool might_test(const ShellCommand& command) {
  static const Strings chores = split(
      "cd pushd popd pwd echo printf set unset shopt true : [ [[ } for done case esac mkdir rm cp mv ln touch chmod ls "
      "cat tee head tail which sleep nvidia-smi rocm-smi apt apt-get codecov",
      ' ');
  static const Strings installers = split("pip pip3 uv conda mamba micromamba poetry pdm pixi apt apt-get", ' ');
  const Strings& words = command.words;
  if (command.is_followed || contains(chores, words.front()) || (words.size() == 2 && words[1] == "--version"))
    return false;
  const auto verb = std::ranges::find_first_of(
      words, Strings{"run", "install", "uninstall", "sync", "venv", "list", "freeze", "update"});
  return verb == words.end() || *verb == "run" || std::none_of(words.begin(), verb, [](const std::string& word) {
           return contains(installers, word.substr(word.rfind('/') + 1));
         });
}

TestScripts find_make_scripts(const ProjectFiles& tree) {
  std::string text;
  for (const char* name : {"GNUmakefile", "makefile", "Makefile"}) {
    if (text.empty()) text = tree.text(name);
  }
  const Makefile makefile(text);
  TestScripts scripts;
  for (const auto& target : makefile.targets()) {
    if (!speaks_of_tests(target) || target.find_first_of("./%") != std::string::npos || !is_known(target)) continue;
    scripts.push_back({target, fmt::format("the Makefile's target '{}'", target)});
    add_commands(tree, makefile.commands(target), scripts.back().commands);
  }
  put_main_script_first(scripts);
  return scripts;
}

TestScripts find_session_scripts(ProjectFiles& tree) {
  TestScripts scripts;
  for (const auto& [file, keys] :
       std::vector<std::pair<std::string, Strings>>{{"tox.ini", {"testenv"}},
                                                    {"tox.toml", {"env_run_base"}},
                                                    {"pyproject.toml", {"tool", "tox", "env_run_base"}}}) {
    const Node document = tree.document(file);
    if (const Node& environment = node_at(document, keys); !environment.children.empty()) {
      scripts.push_back({"tox", "tox's settings in " + file});
      add_commands(tree, read_tox_environment(environment), scripts.back().commands);
      scripts.back().unread = find_unread_tox_settings(document, environment);
    }
  }
  std::ranges::move(read_noxfile(tree.text("noxfile.py")), std::back_inserter(scripts));
  return scripts;
}

TestScripts find_workflow_scripts(ProjectFiles& tree) {
  TestScripts scripts;
  for (const auto& file : tree.all_files()) {
    if (!file.starts_with(".github/") || !matches_glob(".github/workflows/*.y*ml", file)) continue;
    const Node workflow = tree.document(file);
    for (const Node& job : node_at(workflow, {"jobs"}).children) {
      const std::string about = join({file, job.key, join(lines_of(node_at(job, {"runs-on"})))});
      if (has_any_word(about, {"windows", "macos", "mps", "npu", "ascend", "tpu", "hpu"})) continue;
      scripts.push_back({job.key, fmt::format("the job '{}' in {}", job.key, file),
                         read_workflow_job(tree, workflow, job, {}).commands, find_unread_steps(job)});
      for (const Variables& choice : list_matrix_choices(job))
        scripts.back().variants.push_back(read_workflow_job(tree, workflow, job, choice));
    }
  }
  return scripts;
}

}  // namespace fleet
