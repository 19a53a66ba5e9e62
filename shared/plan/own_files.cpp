#include "shared/plan/own_files.hpp"

#include <algorithm>

namespace fleet {
namespace {

PathSet named_in(const Strings& words, const Dependencies& sources) {
  return sources.resolve(mentions_in_script(join(words, "\n")), sources.folder());
}

/// A search path only says where to look.
Strings values_that_name(const Variables& variables) {
  Strings values;
  for (const auto& [name, value] : variables) {
    if (name != "PYTHONPATH") values.push_back(value);
  }
  return values;
}

/// A flag can include a file. Of a folder that it names, only what is included counts.
Mentions mentions_in_flags(const KernelSpec& kernel) {
  constexpr std::string_view kInclude = "-include";
  Mentions mentions;
  for (const KernelSource& source : kernel.sources) {
    for (const auto& flag : source.flags) {
      if (flag.starts_with('@') || flag.starts_with("--options-file") || flag.starts_with("-optf"))
        mentions.insert({Mention::Kind::any_file});
      for (const Mention& word : mentions_in_script(flag.substr(flag.starts_with(kInclude) ? kInclude.size() : 0)))
        mentions.insert({Mention::Kind::header, word.text});
    }
  }
  return mentions;
}

/// Whether the word after it is surely no value of its own, as that of --ignore or --cov would be.
bool takes_no_value(const std::string& word) {
  return !word.starts_with('-') || word.find('=') != std::string::npos ||
         word.find_first_not_of("-qvxsl") == std::string::npos || (word.starts_with("-r") && word.size() > 2);
}

class TestFinder {
 public:
  TestFinder(const Config& config, const SuiteSpec& suite, const Dependencies& sources)
      : config_(config), suite_(suite), sources_(sources), tree_(sources.tree()) {}

  PathSet find() {
    for (const Strings& words : {suite_.build, values_that_name(suite_.variables)})
      files_.merge(named_in(words, sources_));
    for (const Strings& command : {suite_.command, suite_.timing_command}) {
      if (!command.empty()) add_command(command);
    }
    return std::move(files_);
  }

 private:
  void add_command(const Strings& command) {
    files_.merge(named_in(command, sources_));
    const auto pytest = std::ranges::find_if(command, [](const fs::path& word) {
      return contains({"pytest", "pytest-3", "py.test"}, word.filename().string());
    });
    const bool is_python_program = std::ranges::any_of(command, [&](const std::string& word) {
      return word.ends_with(".py") && tree_.has(plain_path(sources_.folder() / word));
    });
    if (pytest != command.end()) {
      add_pytest_files(find_arguments({pytest, command.end()}));
    } else if (suite_.runner == TestRunner::pytest) {
      add_pytest_files({});
    } else if (suite_.runner != TestRunner::command || !is_python_program) {
      add_what_may_be_tests();
    }
  }

  /// The files to which pytest's arguments confine it. Empty if they may not.
  PathSet find_arguments(const Strings& words) const {
    PathSet named;
    for (std::size_t i = 1; i < words.size(); ++i) {
      if (words[i].starts_with('-')) continue;
      const fs::path path = sources_.folder() / words[i].substr(0, words[i].find("::"));
      if (is_within(sources_.folder() / "any", path)) return {};
      if (!takes_no_value(words[i - 1])) continue;
      const Strings files = tree_.under(plain_path(path));
      if (files.empty()) return {};
      named.insert(files.begin(), files.end());
    }
    return named;
  }

  void add_pytest_files(PathSet tests) {
    const bool collects_all = tests.empty();
    for (const auto& name : collects_all ? Strings{"test_*.py", "*_test.py", "conftest.py"} : Strings{})
      std::ranges::copy(tree_.ending_in(name), std::inserter(tests, tests.end()));
    PathSet folders{""};
    for (fs::path folder = sources_.folder(); !folder.empty(); folder = folder.parent_path()) folders.insert(folder);
    for (const auto& test : tests) {
      for (fs::path folder = fs::path(test).parent_path(); folders.insert(folder).second;)
        folder = folder.parent_path();
    }
    files_.merge(tests);
    for (const fs::path folder : folders) {
      files_.insert(folder / "conftest.py");
      for (const char* name :
           {"pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg"})
        add_pytest_settings(folder / name, collects_all);
    }
    for (const fs::path path : named_in(suite_.command, sources_)) {
      if (contains({".ini", ".toml", ".cfg"}, path.extension().string())) add_pytest_settings(path, collects_all);
    }
    if (join(suite_.command).find("--doctest") != std::string::npos && collects_all) add_doctests();
  }

  /// They can name plugins, and tests whose names are not the usual ones.
  void add_pytest_settings(const fs::path& path, bool collects_all) {
    if (!tree_.has(path)) return;
    files_.insert(path);
    std::string settings;
    bool is_pytests = false;
    for (const auto& line : split(decode_text_file(tree_.read(path)), '\n')) {
      if (line.starts_with('[')) {
        is_pytests = line.find("pytest") != std::string::npos;
      } else if (is_pytests && !line.starts_with("pythonpath") &&
                 (collects_all || (!line.starts_with("testpaths") && !line.starts_with("python_files")))) {
        settings += line + '\n';
      }
    }
    files_.merge(sources_.resolve(mentions_in_script(settings), path.parent_path()));
    if (settings.find("--doctest") != std::string::npos && collects_all) add_doctests();
  }

  void add_doctests() { files_.merge(named_in({"*.py", "*.txt", "*.rst", "*.md"}, sources_)); }

  /// Nothing says which files the tests of any other command are in, but their names and the build.
  void add_what_may_be_tests() {
    add_pytest_files({});
    files_.merge(named_in(config_.settings.build_command, sources_));
    for (const auto& [path, file] : tree_.files()) {
      if (describes_a_build(path) || lower(path).find("test") != std::string::npos) files_.insert(path);
    }
  }

  const Config& config_;
  const SuiteSpec& suite_;
  const Dependencies& sources_;
  const SourceTree& tree_;
  PathSet files_;
};

}  // namespace

PathSet find_entry_files(const Config& config, const Subject& subject, const Dependencies& sources) {
  const OpSpec& op = subject.spec;
  PathSet files;
  for (const FileReference& file : config.files) {
    if (file.subject == op.family) files.insert(plain_path(sources.folder() / file.path));
  }
  if (op.checks.preset == TolerancePreset::gpucheck) files.insert(plain_path(sources.folder() / "pyproject.toml"));
  std::vector entries{std::optional(op.reference.entry), op.space.make_inputs, op.checks.check, op.benchmark.rival};
  if (const EntryPoint* own = entry_of(op)) entries.emplace_back(*own);
  for (const Twin& twin : twins_of(op)) entries.emplace_back(twin.implementation);
  for (const auto& entry : entries) {
    if (!entry) continue;
    if (entry->kind == EntryPoint::Kind::module) {
      files.merge(sources.resolve({Mention{Mention::Kind::module, entry->location}}, sources.folder()));
    } else {
      files.insert(plain_path(sources.folder() / entry->location));
    }
  }
  return files;
}

PathSet find_own_files(const Config& config, const Subject& subject, const Dependencies& sources) {
  PathSet files = find_entry_files(config, subject, sources);
  files.merge(named_in(values_that_name(subject.spec.variables), sources));
  if (const auto* kernel = subject.spec.as<KernelSpec>())
    files.merge(sources.resolve(mentions_in_flags(*kernel), sources.folder()));
  if (const auto* suite = subject.spec.as<SuiteSpec>()) files.merge(TestFinder(config, *suite, sources).find());
  return files;
}

}  // namespace fleet
