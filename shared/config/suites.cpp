#include "shared/config/suites.hpp"

#include "shared/config/benchmark.hpp"
#include "shared/config/values.hpp"

namespace fleet {
namespace {

constexpr int kMostRetries = 10;

/// Nothing for a line that needs a shell for more than its quotes.
std::optional<Strings> split_words(std::string_view line) {
  Strings words;
  bool in_word = false;
  char quote = 0;
  for (const char c : line) {
    const std::string_view special = quote == 0 ? "|&;<>()$`\\*?[#~\n" : "$`\\";
    const bool is_in_filter = in_word && words.back().starts_with('-') && (c == '*' || c == '?');
    if (quote != '\'' && !is_in_filter && special.find(c) != std::string_view::npos) return std::nullopt;
    const bool is_gap = quote == 0 && (c == ' ' || c == '\t');
    if (!std::exchange(in_word, !is_gap) && !is_gap) words.emplace_back();
    if (c == quote || (quote == 0 && (c == '\'' || c == '"'))) {
      quote = quote == 0 ? c : '\0';
    } else if (!is_gap) {
      words.back() += c;
    }
  }
  return quote == 0 ? std::optional(words) : std::nullopt;
}

/// Flags can be added to a list of words, but not to a line for the shell.
Strings as_suite_command(const Node& node) {
  Strings command = as_command(node);
  std::optional<Strings> words = node.kind == Node::Kind::string ? split_words(node.text) : std::nullopt;
  if (!words || words->empty() || contains({"exit", "cd", "exec", ".", ":", "!"}, words->front())) return command;
  if (words->front().find('=') != std::string::npos) words->insert(words->begin(), "env");
  return *words;
}

bool is_for_shell(const Strings& command) {
  return command.size() > 2 && command[0].ends_with("sh") && command[1].starts_with('-') && command[1].ends_with('c');
}

bool takes_a_target(const fs::path& program) {
  return contains({"make", "ninja", "cmake", "just", "tox", "nox"}, program.filename().string());
}

/// It may stand behind a launcher, as in "uv run pytest", or in a line for the shell.
TestRunner recognise_runner(const Strings& command) {
  std::string line = is_for_shell(command) ? command[2] : "";
  std::ranges::replace_if(
      line, [](char c) { return std::string_view(";&|()\n\t").find(c) != std::string_view::npos; }, ' ');
  const Strings words = line.empty() ? command : split(line, ' ');
  if (line.empty() && !words.empty() && takes_a_target(words.front())) return TestRunner::command;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string program = fs::path(words[i]).filename();
    if (i > 0 && contains({"cd", "echo", "install"}, words[i - 1])) continue;
    if (contains({"pytest", "pytest-3", "py.test"}, program)) return TestRunner::pytest;
    if (program == "ctest") return TestRunner::ctest;
    if (program == "unittest" && i > 0 && words[i - 1] == "-m") return TestRunner::unittest;
    if (line.empty() && contains({"lit", "lit.py", "llvm-lit"}, program)) return TestRunner::lit;
  }
  return TestRunner::command;
}

Strings as_globs(const Node& list) {
  return as_set(list, [](const Node& item) {
    std::string glob = as_relative_path(item, as_string(item));
    if (glob.starts_with("..")) item.fail("'" + glob + "' lies outside the config's folder");
    return glob;
  });
}

}  // namespace

Strings suite_keys() {
  return split(
      "command runner build variables build_timeout test_timeout retries parts split expected_skips results artifacts "
      "timings timing_command min_effect",
      ' ');
}

void read_suite_keys(const Table& table, OpSpec& spec) {
  auto& suite = spec.body.emplace<SuiteSpec>();
  suite.command = as_suite_command(table.require("command"));
  table.read("results", suite.results, as_globs);
  // A file of results is of all the tests, so what writes one runs whole.
  if (suite.results.empty()) suite.runner = recognise_runner(suite.command);
  table.read("runner", suite.runner, [](const Node& name) { return as_enum<TestRunner>(name, "runner"); });
  if (suite.runner != TestRunner::command && !suite.results.empty())
    table.require("results").fail("'results' is for a plain command; the runner tells its own");
  const bool takes_flags =
      suite.runner == TestRunner::ctest || suite.runner == TestRunner::gtest || suite.runner == TestRunner::lit;
  if (takes_flags && is_for_shell(suite.command)) {
    table.require("command").fail(name_of(suite.runner) +
                                  " is given flags, so it cannot stand in a line for the shell; name it alone (ctest "
                                  "takes --test-dir), or set runner = \"command\"");
  }

  if (suite.runner == TestRunner::unittest && join(suite.command, " ").find("-m unittest") == std::string::npos)
    table.require("command").fail("runner = \"unittest\" needs a command that says 'python3 -m unittest'");

  table.read("build", suite.build, as_command);
  table.read("variables", suite.variables, as_variables);
  table.read("build_timeout", suite.build_timeout, as_seconds);
  table.read("test_timeout", suite.test_timeout, as_seconds);
  table.read("retries", suite.retries,
             [](const Node& count) { return static_cast<int>(as_integer(count, 0, kMostRetries)); });
  table.read("parts", suite.most_parts, as_positive_count);
  // These two start a process for each test.
  if (suite.runner == TestRunner::ctest || suite.runner == TestRunner::lit) suite.split_by = SplitBy::tests;
  table.read("split", suite.split_by, [](const Node& name) { return as_enum<SplitBy>(name, "split"); });
  table.read("expected_skips", suite.expected_skips,
             [](const Node& list) { return as_set(list, [](const Node& item) { return as_string(item); }); });
  table.read("artifacts", suite.artifacts, as_globs);

  table.read("timings", suite.timings, as_globs);
  suite.timing_command = suite.command;
  table.read("timing_command", suite.timing_command, as_command);
  table.read("min_effect", spec.benchmark.min_effect, [](const Node& node) {
    const double fraction = as_number(node);
    located(node, [&] { require_min_effect("'min_effect'", fraction); });
    return fraction;
  });
  for (const char* key : {"timing_command", "min_effect"}) {
    if (const Node* node = table.find(key); node != nullptr && suite.timings.empty())
      node->fail("'" + node->key + "' needs 'timings', the files that hold the times");
  }
}

}  // namespace fleet
