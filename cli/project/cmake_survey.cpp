#include "cli/project/cmake_survey.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/project/source_tokens.hpp"
#include "shared/base/glob.hpp"
#include "shared/base/process.hpp"

namespace fleet {
namespace {

std::vector<std::int64_t> version_numbers(const std::string& version) {
  std::vector<std::int64_t> numbers;
  for (const auto& part : split(version, '.')) numbers.push_back(parse_integer(part).value_or(0));
  return numbers;
}

bool has_cmake_of(const std::string& least) {
  if (!find_program("cmake")) return false;
  const Strings lines = split(capture({.argv = {"cmake", "--version"}, .directory = "/"}).out, '\n');
  return !lines.empty() && version_numbers(lines[0].substr(lines[0].rfind(' ') + 1)) >= version_numbers(least);
}

struct CmakeFacts {
  /// The highest folder in which tests are enabled.
  std::optional<std::string> test_folder;
  std::string least_version;
  Strings test_options;
  Strings other_test_options;
  Strings cuda_switches;

  void read(const std::string& file, const std::string& text) {
    const std::vector<SourceToken> tokens = tokenize_source(text, SourceSyntax::cmake);
    for (std::size_t i = 0; i + 1 < tokens.size(); ++i) {
      if (tokens[i].kind == SourceToken::Kind::word && tokens[i + 1].is("("))
        read_call(file, lower(tokens[i].text), inside_brackets(SourceTokens(tokens).subspan(i + 1)));
    }
  }

  void read_call(const std::string& file, const std::string& name, SourceTokens arguments) {
    const std::string first = arguments.empty() ? "" : arguments[0].text;
    if (name == "enable_testing" || (name == "include" && lower(first) == "ctest")) {
      const std::string folder = file.ends_with(".cmake") ? "" : fs::path(file).parent_path().string();
      if (!test_folder || folder.size() < test_folder->size()) test_folder = folder;
    }
    if (name == "cmake_minimum_required" && file == "CMakeLists.txt" && arguments.size() > 1)
      least_version = arguments[1].text.substr(0, arguments[1].text.find("..."));
    const auto has = [&](const char* pattern) {
      return std::ranges::any_of(arguments, [&](const SourceToken& each) { return matches_glob(pattern, each.text); });
    };
    if (!is_identifier(first)) return;
    if ((name.ends_with("option") || (name == "set" && has("BOOL"))) && !has("ON")) read_option(first);
    if (name == "set_property" && has("*BACKEND") && has("STRINGS") && has("cuda") && arguments.size() > 1)
      append_unique(cuda_switches, shell_line({"-D" + arguments[1].text + "=cuda"}));
  }

  /// FOO_BUILD_TESTS turns the tests on, but FOO_BUILD_MPI_TESTS needs more than is known here.
  void read_option(const std::string& option) {
    const Strings words = split(lower(option), '_');
    const Strings negations{"no", "disable", "skip", "without"};
    if (words.empty() || std::ranges::find_first_of(words, negations) != words.end()) return;
    const bool is_main =
        words.size() < 3 || contains({"build", "enable", "with", "use", "unit"}, words[words.size() - 2]);
    if (contains({"test", "tests", "testing", "unittests"}, words.back()))
      append_unique(is_main ? test_options : other_test_options, option);
    if (words.back() == "cuda" && is_main) append_unique(cuda_switches, "-D" + option + "=ON");
  }
};

CmakeFacts read_cmake_project(const ProjectFiles& tree, const std::string& folder) {
  CmakeFacts facts;
  for (const auto& file : tree.own_files()) {
    if (!lies_at(file, folder)) continue;
    if (matches_any_glob({"CMakeLists.txt", "*/CMakeLists.txt", "cmake/*.cmake"}, file.substr(folder.size())))
      facts.read(file, tree.text(file));
  }
  return facts;
}

}  // namespace

std::string find_cuda_switches(const ProjectFiles& tree, const std::string& folder) {
  const Strings switches = read_cmake_project(tree, folder).cuda_switches;
  return switches.empty() ? "" : "${CUDAARCHS:+" + join(switches, " ") + "}";
}

std::optional<CtestSurvey> survey_ctest(ProjectFiles& tree) {
  if (!tree.has_file("CMakeLists.txt")) return std::nullopt;
  const CmakeFacts facts = read_cmake_project(tree, "");
  if (!facts.test_folder) return std::nullopt;
  Strings configure{"cmake", "-S", ".", "-B", "fleet-build", "-DCMAKE_BUILD_TYPE=Release"};
  for (const auto& option : facts.test_options) configure.push_back("-D" + option + "=ON");
  if (!facts.other_test_options.empty())
    tree.note("these options of CMake's have more tests, and were left as they are: " +
              some_of(facts.other_test_options));
  const std::string line(trim(shell_line(configure) + ' ' + find_cuda_switches(tree, "")));
  CtestSurvey survey{{.name = "ctest",
                      .origin = "CMakeLists.txt",
                      .command = shell_line({"ctest", "--test-dir", path_from("fleet-build", *facts.test_folder)}),
                      .build = line + " && cmake --build fleet-build --parallel $(nproc)"}};
  if (matches_glob("[0-9]*", facts.least_version) && !has_cmake_of(facts.least_version))
    survey.tools = {"cmake>=" + facts.least_version};
  return survey;
}

}  // namespace fleet
