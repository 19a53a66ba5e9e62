#include "cli/project/environment_survey.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "cli/project/python_imports.hpp"
#include "shared/base/glob.hpp"

namespace fleet {
namespace {

/// "flash-attn" for "Flash_Attn>=2".
std::string name_of_requirement(std::string_view requirement) {
  std::string name = lower(trim(requirement));
  name.erase(std::ranges::find_if(
                 name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '_' && c != '.'; }),
             name.end());
  std::ranges::replace_if(name, [](char c) { return c == '_' || c == '.'; }, '-');
  return name;
}

/// Only well-known ones: to install whatever an index has under a module's name would let anybody supply it.
Strings packages_for_module(const std::string& module) {
  static const Strings same = split(
      "numpy scipy pandas torch torchvision triton jax tensorflow einops transformers datasets safetensors accelerate "
      "pytest hypothesis parameterized expecttest packaging psutil tqdm matplotlib tabulate sympy numba pydantic "
      "tokenizers huggingface_hub typing_extensions ml_dtypes setuptools jinja2 requests rich filelock",
      ' ');
  static const Variables others{{"yaml", "pyyaml"},
                                {"PIL", "pillow"},
                                {"sklearn", "scikit-learn"},
                                {"absl", "absl-py"},
                                {"torch.testing._internal", "expecttest numpy"},
                                {"torch.utils.cpp_extension", "ninja setuptools"}};
  Strings packages;
  if (const std::string top = module.substr(0, module.find('.')); contains(same, top)) packages.push_back(top);
  for (const auto& [prefix, names] : others) {
    if ((module + '.').starts_with(prefix + '.')) std::ranges::copy(split(names, ' '), std::back_inserter(packages));
  }
  return packages;
}

/// What the scripts that run the tests install first.
struct Installs {
  Strings extras;
  Strings groups;
  Strings files;
  Strings packages;
  Strings constraints;
  /// What it asks for that the environment will not have.
  Strings lost;

  void read(const ShellCommand& command) {
    for (const char* name : {"PIP_CONSTRAINT", "UV_CONSTRAINT"}) {
      if (!command.variables.contains(name)) continue;
      for (const auto& file : split(command.variables.at(name), ' '))
        append_unique(constraints, path_from(command.folder, file));
    }
    read_installer(command);
  }

  void read_installer(const ShellCommand& command) {
    const Strings& words = command.words;
    const auto verb = std::ranges::find_first_of(words, Strings{"install", "sync", "run"});
    const auto is_installer = [](const std::string& word) {
      return matches_any_glob({"**/pip", "**/pip3", "**/uv"}, word);
    };
    if (verb == words.end() || std::none_of(words.begin(), verb, is_installer)) return;
    // What comes from another index is for one vendor's cards.
    const bool takes_packages = *verb == "install" && std::ranges::none_of(words, [](const std::string& word) {
      return matches_any_glob({"-i", "-f", "--*index*", "--find-links"}, word.substr(0, word.find('=')));
    });
    std::string option;
    for (auto word = verb + 1; word != words.end(); ++word) {
      std::string value = *word;
      if (word->starts_with('-')) {
        option = word->substr(0, word->starts_with("--") ? word->find('=') : 2);
        value.erase(0, option.size() + (word->starts_with("--") ? 1 : 0));
        if (value.empty()) continue;
      }
      if (*verb == "install") add_for_install(option, value, command.folder, takes_packages);
      if (is_known(value)) add(option, value, command.folder, takes_packages);
      option.clear();
    }
  }

  /// After "uv run", -c would be the program's.
  void add_for_install(const std::string& option, const std::string& value, const std::string& folder,
                       bool takes_packages) {
    if (contains({"-c", "--constraint", "--constraints"}, option)) {
      append_unique(constraints, path_from(folder, value));
    } else if (!is_known(value) || value.starts_with("git+") || value.ends_with(".whl") || option == "--override" ||
               (!takes_packages && option.empty() && !value.starts_with('.'))) {
      append_unique(lost, value.substr(value.rfind('/') + 1));  // A URL may hold a password.
    }
  }

  void add(const std::string& option, const std::string& value, const std::string& folder, bool takes_packages) {
    const Strings switches{"", "-U", "--upgrade", "--quiet", "--user", "--system", "--pre", "--no-cache-dir"};
    if (option == "-r" || option == "--requirement") {
      files.push_back(path_from(folder, value));
    } else if (option == "--extra" || option == "--group") {
      (option == "--extra" ? extras : groups).push_back(value);
    } else if (value.starts_with(".[")) {
      for (const auto& extra : split(value.substr(2, value.size() - 3), ',')) extras.emplace_back(trim(extra));
    } else if (takes_packages && contains(switches, option) && value.find('/') == std::string::npos &&
               !value.ends_with(".whl") &&
               !contains({"pip", "uv", "wheel", "build", "-", ""}, name_of_requirement(value))) {
      packages.push_back(value);
    }
  }
};

/// Those that the scripts ask for, or else the one that is named for tests.
Strings choose_sets(const PythonPackage::Sets& sets, const Strings& asked, const Strings& usual) {
  Strings chosen;
  for (const auto& name : asked) {
    if (sets.contains(name)) append_unique(chosen, name);
  }
  for (const auto& name : usual) {
    if (chosen.empty() && sets.contains(name)) chosen.push_back(name);
  }
  return chosen;
}

class EnvironmentSurveyor {
 public:
  EnvironmentSurveyor(ProjectFiles& tree, const PythonPackage& package, const PytestSurvey& tests)
      : tree_(tree), package_(package), tests_(tests) {
    for (const ShellCommand& command : tests.commands) installs_.read(command);
  }

  std::optional<ProposedEnvironment> run(const Strings& tools) {
    require(tools);
    if (!tests_.suites.empty()) {
      const bool is_whole = take_whole_environment();
      if (!is_whole) take_declarations();
      take_installs(is_whole);
      if (is_whole) return std::move(result_);
      require(package_.build_requirements);
      require({"pytest"});
      require(tests_.plugins);
      take_imports();
    }
    // A framework must be the build for the machine's cards, which its agent's is.
    const Strings frameworks{"torch", "triton", "jax", "tensorflow"};
    const auto is_framework = [&](const std::string& name) { return contains(frameworks, name); };
    const bool has_source = !result_.pyproject.empty() || !result_.requirements.empty();
    result_.system_packages = !has_source || std::ranges::any_of(declared_, is_framework);
    const auto is_usual = [&](const std::string& package) {
      return is_framework(package) || contains({"pytest", "numpy", "setuptools"}, package);
    };
    if (has_source || !result_.variables.empty() || !std::ranges::all_of(result_.packages, is_usual))
      return std::move(result_);
    if (!result_.packages.empty())
      tree_.note("no list of dependencies was found, so the agent's Python must have " + join(result_.packages));
    return std::nullopt;
  }

 private:
  void declare(const Strings& requirements) {
    for (const auto& requirement : requirements) declared_.insert(name_of_requirement(requirement));
  }

  void require(const Strings& requirements) {
    for (const auto& requirement : requirements) {
      if (declared_.insert(name_of_requirement(requirement)).second) result_.packages.push_back(requirement);
    }
  }

  void take_installs(bool is_whole) {
    for (const auto& package : installs_.packages) {
      const bool is_settled = is_whole || declared_.contains(name_of_requirement(package));
      if (!is_settled) require({package});
      if (is_settled && package.find_first_of("<>=") != std::string::npos && !contains(result_.packages, package))
        append_unique(installs_.lost, package);
    }
    // A file in 'requirements' would be installed, where these only choose versions.
    Strings constraints;
    for (const auto& file : installs_.constraints) {
      const bool is_usable = tree_.has_file(file) && file.find_first_of(" $*?[{") == std::string::npos;
      append_unique(is_usable ? constraints : installs_.lost, is_usable ? file : fs::path(file).filename().string());
    }
    for (const auto& file : constraints) add_file(file);
    if (!constraints.empty()) result_.variables["UV_CONSTRAINT"] = join(constraints, " ");
    for (const auto& file : installs_.files) {
      if (is_whole || !tree_.has_file(file)) append_unique(installs_.lost, fs::path(file).filename());
    }
    if (!installs_.lost.empty())
      tree_.note(
          "the tests are installed with these, which were left out; add what they need to [environments.default]: " +
          shown_line(installs_.lost));
  }

  /// The files that a requirements file names with these options.
  Strings files_named_in(const std::string& file, const Strings& options) const {
    Strings files;
    for (const ShellCommand& line : read_shell_script(tree_.text(file))) {
      const std::string text = join(line.words, " ");
      for (const auto& option : options) {
        const std::size_t start = text.find_first_not_of(" =", option.size());
        if (text.starts_with(option) && start != std::string::npos)
          files.push_back(path_from(fs::path(file).parent_path(), text.substr(start)));
      }
    }
    return files;
  }

  void add_file(const std::string& file) {
    if (!tree_.has_file(file) || contains(result_.files, file)) return;
    result_.files.push_back(file);
    for (const auto& inner : files_named_in(file, {"-r", "--requirement", "-c", "--constraint"})) add_file(inner);
  }

  bool has_metadata() const {
    return !package_.metadata.empty() && (package_.is_computed || !package_.dependencies.empty() ||
                                          !result_.extras.empty() || !result_.groups.empty());
  }

  /// pixi's and conda's files tell all that a project needs.
  bool take_whole_environment() {
    if (tree_.has_file("pixi.toml")) result_.pixi = "pixi.toml";
    for (const char* file : {"environment.yml", "environment.yaml"}) {
      if (tree_.has_file(file) && result_.pixi.empty() && !has_metadata() && find_requirement_files().empty())
        result_.conda = file;
    }
    const std::string file = result_.pixi + result_.conda;
    if (file.empty()) return false;
    if (tree_.text(file).find("pytest") == std::string::npos) require({"pytest"});
    return true;
  }

  Strings find_requirement_files() const {
    Strings files;
    const auto take_first = [&](const std::string& names) {
      for (const auto& name : split(names, ' ')) {
        if (const std::string file = path_from(package_.folder, name); tree_.has_file(file)) {
          append_unique(files, file);
          return;
        }
      }
    };
    for (const auto& file : installs_.files) {
      if (tree_.has_file(file)) append_unique(files, file);
    }
    if (!has_metadata())
      take_first("requirements.txt requirements/common.txt requirements/base.txt requirements/runtime.txt");
    if (installs_.files.empty() && result_.extras.empty() && result_.groups.empty()) {
      take_first(
          "requirements-test.txt requirements_test.txt requirements-tests.txt test-requirements.txt "
          "test_requirements.txt "
          "requirements/test.txt requirements/tests.txt tests/requirements.txt test/requirements.txt "
          "requirements-dev.txt "
          "requirements_dev.txt dev-requirements.txt requirements/dev.txt");
    }
    return files;
  }

  Strings read_requirements(const std::string& file, int depth = 0) const {
    Strings requirements;
    for (const auto& line : split(tree_.text(file), '\n')) {
      const std::string text(trim(line.substr(0, std::min({line.find(" #"), line.find(" --"), line.find('\\')}))));
      if (text.starts_with("-r") && depth < 3) {
        const std::string inner = path_from(fs::path(file).parent_path(), std::string(trim(text.substr(2))));
        std::ranges::copy(read_requirements(inner, depth + 1), std::back_inserter(requirements));
      } else if (!text.empty() && std::isalnum(static_cast<unsigned char>(text.front())) != 0) {
        requirements.push_back(text);
      }
    }
    return requirements;
  }

  void choose_extras_and_groups() {
    const Strings for_tests{"test", "tests", "testing"};
    result_.extras = choose_sets(package_.extras, installs_.extras, for_tests);
    result_.groups = choose_sets(package_.groups, installs_.groups, for_tests);
    if (result_.extras.empty() && result_.groups.empty()) result_.extras = choose_sets(package_.extras, {}, {"dev"});
    if (result_.extras.empty() && result_.groups.empty()) result_.groups = choose_sets(package_.groups, {}, {"dev"});
  }

  void take_declarations() {
    choose_extras_and_groups();
    for (const auto& file : find_requirement_files()) {
      const Strings listed = read_requirements(file);
      // The project itself is not there when its environment is made.
      const Strings lines = split(tree_.text(file), '\n');
      const auto is_project = [](const std::string& line) { return line.starts_with("-e .") || line.starts_with('.'); };
      if (std::ranges::any_of(lines, is_project)) {
        require(listed);
        std::ranges::copy(files_named_in(file, {"-c", "--constraint"}), std::back_inserter(installs_.constraints));
      } else {
        result_.requirements.push_back(file);
        declare(listed);
      }
    }
    Strings own = has_metadata() || !package_.is_computed ? package_.dependencies : Strings{};
    for (const auto& name : result_.extras) std::ranges::copy(package_.extras.at(name), std::back_inserter(own));
    for (const auto& name : result_.groups) std::ranges::copy(package_.groups.at(name), std::back_inserter(own));
    if (has_metadata()) {
      result_.pyproject = package_.metadata;
      result_.files = package_.metadata_inputs;
      declare(own);
      return;
    }
    if (package_.is_computed && result_.requirements.empty())
      tree_.note("setup.py works out its dependencies as it runs; add those that are missing to 'packages'");
    result_.extras = result_.groups = {};
    require(own);
  }

  void take_imports() {
    const std::set<std::string> modules = find_outside_imports(tree_, tests_.test_files, tests_.python_path);
    // PyTorch brings the Triton that suits it, under a name that depends on the vendor.
    if (modules.contains("torch") || declared_.contains("torch")) declared_.insert("triton");
    Strings unknown;
    for (const auto& module : modules) {
      const std::string top = module.substr(0, module.find('.'));
      const Strings packages = packages_for_module(module);
      require(packages);
      const auto supplies = [&](const std::string& name) {
        return name.find(name_of_requirement(top)) != std::string::npos;
      };
      const bool may_be_built = !package_.build.empty() && is_named_by_build(top);
      if (packages.empty() && std::ranges::none_of(declared_, supplies) && !may_be_built) append_unique(unknown, top);
    }
    if (!unknown.empty()) {
      tree_.note(
          fmt::format("the tests import {}, for which no package was found; add what they lack to 'packages' in "
                      "[environments.default]",
                      some_of(unknown)));
    }
  }

  bool is_named_by_build(const std::string& module) const {
    return std::ranges::any_of(Strings{"setup.py", "CMakeLists.txt", "pyproject.toml"}, [&](const std::string& file) {
      return tree_.text(path_from(package_.folder, file)).find(module) != std::string::npos;
    });
  }

  ProjectFiles& tree_;
  const PythonPackage& package_;
  const PytestSurvey& tests_;
  Installs installs_;
  std::set<std::string> declared_;
  ProposedEnvironment result_;
};

}  // namespace

std::optional<ProposedEnvironment> survey_environment(ProjectFiles& tree, const PythonPackage& package,
                                                      const PytestSurvey& tests, const Strings& tools) {
  return EnvironmentSurveyor(tree, package, tests).run(tools);
}

}  // namespace fleet
