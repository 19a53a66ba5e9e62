#include "cli/project/python_package.hpp"

#include <algorithm>

#include "cli/project/cmake_survey.hpp"
#include "cli/project/shell_script.hpp"
#include "cli/project/source_tokens.hpp"
#include "shared/base/glob.hpp"

namespace fleet {
namespace {

class SetupScript {
 public:
  explicit SetupScript(const std::string& text) : tokens_(tokenize_source(text, SourceSyntax::python)) {}

  bool empty() const { return tokens_.empty(); }
  Strings strings() const { return strings_among(tokens_); }

  bool mentions(const std::string& name) const {
    return std::ranges::any_of(tokens_, [&](const SourceToken& token) { return token.is(name); });
  }

  bool imports_framework() const {
    for (std::size_t i = 1; i < tokens_.size(); ++i) {
      if ((tokens_[i - 1].is("import") || tokens_[i - 1].is("from")) && tokens_[i].text.starts_with("torch"))
        return true;
    }
    return false;
  }

  /// The content of the list or dict that `name` is given, directly or by way of variables.
  std::optional<SourceTokens> literal(const std::string& name, int depth = 0) const {
    for (std::size_t i = 0; i + 2 < tokens_.size() && depth < 3; ++i) {
      if (tokens_[i].is(name) && tokens_[i + 1].is("=") && !tokens_[i + 2].is(name))
        return value_at(SourceTokens(tokens_).subspan(i + 2), depth + 1);
    }
    return std::nullopt;
  }

  std::optional<SourceTokens> value_at(SourceTokens value, int depth = 0) const {
    if (value[0].is("[") || value[0].is("{")) return inside_brackets(value);
    return value[0].kind == SourceToken::Kind::word ? literal(value[0].text, depth) : std::nullopt;
  }

  /// Where a function returns the extras, any key of a dict may be one.
  PythonPackage::Sets extras() const {
    PythonPackage::Sets sets;
    if (!mentions("extras_require")) return sets;
    const SourceTokens scope = literal("extras_require").value_or(SourceTokens(tokens_));
    for (std::size_t i = 1; i + 1 < scope.size(); ++i) {
      const bool is_key = i == 1 || scope[i - 2].is("{") || scope[i - 2].is(",");
      if (is_key && scope[i - 1].is_string() && scope[i].is(":"))
        sets[scope[i - 1].text] = strings_among(value_at(scope.subspan(i + 1)).value_or(SourceTokens{}));
    }
    return sets;
  }

 private:
  std::vector<SourceToken> tokens_;
};

std::string find_package_folder(ProjectFiles& tree) {
  const auto is_package = [&](const std::string& folder) {
    const Node project = tree.document(path_from(folder, "pyproject.toml"));
    return tree.has_file(path_from(folder, "setup.py")) || project.find("project") != nullptr ||
           project.find("build-system") != nullptr;
  };
  if (is_package("")) return {};
  Strings folders;
  for (const auto& file : tree.own_files()) {
    const std::string folder = file.substr(0, file.find('/'));
    if (matches_any_glob({"*/setup.py", "*/pyproject.toml"}, file) && is_package(folder))
      append_unique(folders, folder);
  }
  if (folders.size() > 1) tree.note("there are several Python packages, and none was set up: " + some_of(folders));
  return folders.size() == 1 ? folders.front() : "";
}

void add_sets(const Node& table, PythonPackage::Sets& sets) {
  for (const Node& set : table.children) sets[set.key] = lines_of(set);
}

class PackageReader {
 public:
  explicit PackageReader(ProjectFiles& tree)
      : tree_(tree),
        package_{.folder = find_package_folder(tree)},
        pyproject_(tree.document(path("pyproject.toml"))),
        settings_(tree.document(path("setup.cfg"))),
        script_(tree.text(path("setup.py"))) {}

  PythonPackage read() {
    read_roots();
    read_dependencies();
    read_build();
    return std::move(package_);
  }

 private:
  std::string path(const std::string& name) const { return path_from(package_.folder, name); }

  void read_dependencies() {
    const Node& project = node_at(pyproject_, {"project"});
    package_.dependencies = lines_of(node_at(project, {"dependencies"}));
    add_sets(node_at(project, {"optional-dependencies"}), package_.extras);
    add_sets(node_at(pyproject_, {"dependency-groups"}), package_.groups);
    const Strings dynamic = lines_of(node_at(project, {"dynamic"}));
    const bool is_static =
        !project.children.empty() && !contains(dynamic, "dependencies") && !contains(dynamic, "optional-dependencies");
    if (is_static || script_.empty()) package_.metadata = pyproject_.children.empty() ? "" : path("pyproject.toml");
    if (is_static) return;
    find_metadata_inputs();

    add_dependencies(lines_of(node_at(settings_, {"options", "install_requires"})));
    add_sets(node_at(settings_, {"options.extras_require"}), package_.extras);
    package_.extras.merge(script_.extras());
    const Node& poetry = node_at(pyproject_, {"tool", "poetry", "dependencies"});
    for (const Node& dependency : poetry.children) package_.dependencies.push_back(dependency.key);
    if (const auto listed = script_.literal("install_requires")) {
      for (const SourceTokens item : split_at_commas(*listed)) {
        if (item.size() == 1) add_dependencies(strings_among(item));
      }
    } else if (script_.mentions("install_requires") || contains(dynamic, "dependencies")) {
      package_.is_computed = true;
      add_dependencies(script_.strings());
    }
    // An installer runs setup.py before there is anything for it to import.
    if (!script_.empty() && !script_.imports_framework())
      package_.metadata = path(project.children.empty() ? "setup.py" : "pyproject.toml");
  }

  /// As few as will do, since a change to any makes the environment anew.
  void find_metadata_inputs() {
    Strings patterns;
    for (const auto& root : package_.roots) {
      for (const char* name : {"*/__init__.py", "*/*version*", "*/__about__.py"})
        patterns.push_back(path_from(root, name));
    }
    const std::string mentions =
        tree_.text(path("setup.py")) + tree_.text(path("setup.cfg")) + tree_.text(path("pyproject.toml"));
    for (const auto& file : tree_.own_files()) {
      const std::string name = fs::path(file).filename();
      const bool is_named = file == path(name) && mentions.find(name) != std::string::npos &&
                            !contains({"setup.py", "setup.cfg", "pyproject.toml"}, name);
      if (is_named || (matches_any_glob(patterns, file) && !file.starts_with(path("test"))))
        package_.metadata_inputs.push_back(file);
    }
  }

  void add_dependencies(const Strings& more) { std::ranges::copy(more, std::back_inserter(package_.dependencies)); }

  void read_roots() {
    const Node& setuptools = node_at(pyproject_, {"tool", "setuptools"});
    Strings folders = lines_of(node_at(setuptools, {"package-dir", ""}));
    std::ranges::copy(lines_of(node_at(setuptools, {"packages", "find", "where"})), std::back_inserter(folders));
    std::ranges::copy(lines_of(node_at(settings_, {"options.packages.find", "where"})), std::back_inserter(folders));
    if (const Strings pair = strings_among(script_.literal("package_dir").value_or(SourceTokens{}));
        pair.size() > 1 && pair[0].empty())
      folders.push_back(pair[1]);
    for (const std::string usual : {"src", "python"}) {
      const auto is_module = [&](const std::string& file) {
        return file.ends_with(".py") && lies_at(file, path(usual));
      };
      if (std::ranges::any_of(tree_.own_files(), is_module)) folders.push_back(usual);
    }
    folders.emplace_back(".");
    for (const auto& folder : folders) {
      if (tree_.has_folder(path(folder))) append_unique(package_.roots, path(folder));
    }
  }

  /// Where the folders that Python imports lie, as seen from the package's own.
  std::string find_install_target() const {
    for (const auto& root : package_.roots) {
      const std::string pattern = path_from(root, "*/__init__.py");
      if (std::ranges::any_of(tree_.own_files(), [&](const std::string& file) { return matches_glob(pattern, file); }))
        return fs::path("/" + root).lexically_relative("/" + package_.folder);
    }
    return ".";
  }

  void read_build() {
    const std::string backend = node_at(pyproject_, {"build-system", "build-backend"}).text;
    Strings tools{"setuptools", "ninja"};
    if (matches_any_glob({"scikit_build_core*", "mesonpy", "maturin", "py_build_cmake*"}, backend)) {
      // These build only wheels, so the wheel's package takes the place of its sources.
      package_.build = shell_line({"python3", "-m", "pip", "install", "--no-build-isolation", "--no-deps", "--upgrade",
                                   "--target", find_install_target(), "."});
      if (const std::string switches = find_cuda_switches(tree_, package_.folder); !switches.empty())
        package_.build.insert(0, "CMAKE_ARGS=\"" + switches + "\" ");
      tools = {"pip", "ninja"};
      if (tree_.has_file(path("CMakeLists.txt"))) tools.emplace_back("cmake");
    } else if (script_.mentions("ext_modules")) {
      package_.build = "python3 setup.py build_ext --inplace";
    } else if (!node_at(pyproject_, {"tool", "setuptools", "ext-modules"}).children.empty()) {
      package_.build = "python3 -c 'import setuptools; setuptools.setup()' build_ext --inplace";
    } else {
      return;
    }
    if (!package_.folder.empty()) package_.build.insert(0, shell_line({"cd", "./" + package_.folder}) + " && ");
    package_.build_requirements = lines_of(node_at(pyproject_, {"build-system", "requires"}));
    std::ranges::copy(tools, std::back_inserter(package_.build_requirements));
  }

  ProjectFiles& tree_;
  PythonPackage package_;
  Node pyproject_;
  Node settings_;
  SetupScript script_;
};

}  // namespace

PythonPackage find_python_package(ProjectFiles& tree) {
  return PackageReader(tree).read();
}

}  // namespace fleet
