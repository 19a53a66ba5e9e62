#include "cli/project/pytest_call.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "cli/project/test_scripts.hpp"
#include "shared/base/glob.hpp"

namespace fleet {
namespace {

struct PytestArgument {
  /// Empty for one that is no option.
  std::string option;
  std::string value;
  Strings words;
};

std::vector<PytestArgument> pair_arguments(const Strings& words) {
  static const Strings with_value = split(
      "-k -m -p -c -o -W -r -n --numprocesses --maxprocesses --dist --ignore --ignore-glob --deselect --rootdir "
      "--confcutdir --basetemp --junitxml --junit-xml --html --cov --cov-report --cov-config --cov-fail-under "
      "--maxfail "
      "--durations --tb --color --splits --group --shard-id --num-shards --timeout --reruns --import-mode --log-file",
      ' ');
  std::vector<PytestArgument> arguments;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    PytestArgument argument{"", word, {word}};
    if (word.starts_with('-')) {
      argument.option = word.substr(0, word.starts_with("--") ? word.find('=') : 2);
      argument.value = word.substr(std::min(argument.option.size() + (word.starts_with("--") ? 1 : 0), word.size()));
    }
    if ((contains(with_value, word) || word == "--device") && i + 1 < words.size() && !words[i + 1].starts_with('-')) {
      argument.value = words[++i];
      argument.words.push_back(argument.value);
    }
    arguments.push_back(std::move(argument));
  }
  return arguments;
}

bool is_left_to_gpufleet(const PytestArgument& argument, bool judges_coverage) {
  static const Strings options = split(
      "-n --numprocesses --maxprocesses --dist --splits --group --shard-id --num-shards --junitxml --junit-xml --html "
      "--self-contained-html --json-report* --log-file --basetemp --durations* --color --exitfirst --maxfail --lf --ff "
      "--last-failed --failed-first --pdb",
      ' ');
  return matches_any_glob(options, argument.option) || argument.words.front() == "-x" ||
         (argument.option.starts_with("--cov") && !judges_coverage);
}

bool starts_pytest_plainly(const Strings& before) {
  if (before.empty()) return true;
  const std::string program = fs::path(before.front()).filename();
  if (contains(before, "torch.distributed.run")) return false;
  return !is_known(program) || program.starts_with("python") ||
         contains({"uv", "poetry", "pdm", "pixi", "hatch", "pipenv", "conda", "micromamba", "coverage", "timeout"},
                  program);
}

bool speaks_of_gpu(const std::string& text) {
  return has_any_word(text, {"gpu", "gpus", "cuda", "rocm", "hip", "xpu", "nvidia", "triton"});
}

/// As "not gpu", --skip-cuda and FORCE_CPU do.
bool turns_from_gpu(const std::string& text) {
  if (has_any_word(text, {"not", "no", "skip", "disable", "without"})) return speaks_of_gpu(text);
  return has_any_word(text, {"cpu", "cpuonly", "nogpu"}) && !speaks_of_gpu(text);
}

bool variable_avoids_gpu(const std::string& name, const std::string& value) {
  if (contains({"", "0", "false", "off"}, lower(value))) return contains({"USE_CUDA", "USE_GPU"}, name);
  if (name == "PYTEST_ADDOPTS") return turns_from_gpu(value);
  const bool is_switch = contains({"1", "true", "on", "yes"}, lower(value));
  return lower(value) == "cpu" ||
         (is_switch && (contains({"TRITON_INTERPRET", "NUMBA_ENABLE_CUDASIM"}, name) || turns_from_gpu(name)));
}

/// Of -m or -k. One with alternatives or brackets is kept or lost whole.
std::string expression_for_gpu(const std::string& expression) {
  const bool is_plain = !has_any_word(expression, {"or"}) && expression.find('(') == std::string::npos;
  Strings terms = is_plain ? split(boost::replace_all_copy(expression, " and ", "\n"), '\n') : Strings{expression};
  return std::erase_if(terms, turns_from_gpu) > 0 ? join(terms, " and ") : expression;
}

/// Its words, less what keeps tests off the GPU.
Strings argument_for_gpu(const PytestArgument& argument) {
  if (argument.option == "-m" || argument.option == "-k") {
    const std::string rest = expression_for_gpu(argument.value);
    if (rest == argument.value) return argument.words;
    return rest.empty() ? Strings{} : Strings{argument.option, rest};
  }
  const bool ignores = contains({"--ignore", "--ignore-glob", "--deselect"}, argument.option);
  const bool avoids =
      ignores ? speaks_of_gpu(argument.value) : turns_from_gpu(argument.option) || argument.value == "cpu";
  return avoids && !argument.option.empty() ? Strings{} : argument.words;
}

}  // namespace

Strings remove_gpu_avoidance(ShellCommand& call) {
  Strings removed;
  Strings kept;
  for (const PytestArgument& argument : pair_arguments(call.words)) {
    const Strings rest = argument_for_gpu(argument);
    if (rest != argument.words)
      removed.push_back(shown_line(argument.words) + (rest.empty() ? "" : " (but for " + shown_line(rest) + ")"));
    std::ranges::copy(rest, std::back_inserter(kept));
  }
  call.words = std::move(kept);
  for (const auto& [name, value] : Variables(call.variables)) {
    if (!variable_avoids_gpu(name, value)) continue;
    removed.push_back(shown_line({fmt::format("{}={}", name, value)}));
    call.variables.erase(name);
  }
  return removed;
}

std::optional<Strings> pytest_arguments(const ShellCommand& command) {
  const Strings& words = command.words;
  Strings before;
  for (const auto& word : words) {
    const bool is_value = !before.empty() && contains({"--with", "--extra", "--group", "-e", "-n"}, before.back());
    if (!is_value && contains({"pytest", "py.test", "pytest-3"}, word.substr(word.rfind('/') + 1))) break;
    if (contains({"install", "uninstall", "add", "create", "echo", "which", "command", "show", "make", "grep"}, word))
      return std::nullopt;
    before.push_back(word);
  }
  if (before.size() == words.size()) return std::nullopt;
  const std::vector<PytestArgument> given = pair_arguments({words.begin() + std::ssize(before) + 1, words.end()});
  const bool judges_coverage = std::ranges::count(given, "--cov-fail-under", &PytestArgument::option) > 0;
  Strings kept;
  for (const PytestArgument& argument : given) {
    if (contains({"--version", "--help", "--collect-only", "--co"}, argument.option)) return std::nullopt;
    if (!is_left_to_gpufleet(argument, judges_coverage)) std::ranges::copy(argument.words, std::back_inserter(kept));
  }
  if (!starts_pytest_plainly(before)) kept.emplace_back(1, kUnknownText);
  return kept;
}

PytestPlaces find_pytest_places(const Strings& arguments) {
  PytestPlaces places;
  for (const PytestArgument& argument : pair_arguments(arguments)) {
    if (argument.option.empty()) places.wanted.push_back(argument.value.substr(0, argument.value.find("::")));
    if (contains({"--ignore", "--ignore-glob"}, argument.option)) places.ignored.push_back(argument.value);
  }
  return places;
}

Strings find_pytest_plugins(const Strings& options) {
  const Variables by_option{{"--cov*", "pytest-cov"},
                            {"--timeout*", "pytest-timeout"},
                            {"timeout", "pytest-timeout"},
                            {"--reruns*", "pytest-rerunfailures"},
                            {"--benchmark-*", "pytest-benchmark"},
                            {"--forked", "pytest-forked"},
                            {"--instafail", "pytest-instafail"},
                            {"-n*", "pytest-xdist"},
                            {"--numprocesses*", "pytest-xdist"},
                            {"asyncio_mode", "pytest-asyncio"},
                            {"env", "pytest-env"}};
  Strings plugins;
  for (const auto& option : options) {
    for (const auto& [pattern, plugin] : by_option) {
      if (matches_glob(pattern, option.substr(0, option.find('=')))) append_unique(plugins, plugin);
    }
  }
  return plugins;
}

}  // namespace fleet
