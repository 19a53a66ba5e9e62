#include "cli/project/python_imports.hpp"

#include <algorithm>

#include "cli/project/source_tokens.hpp"

namespace fleet {
namespace {

constexpr std::string_view kStandardModules =
    " "
    "abc annotationlib argparse array ast asyncio atexit base64 bdb binascii bisect builtins bz2 cProfile calendar "
    "cmath cmd code codecs codeop collections colorsys compileall compression concurrent configparser contextlib "
    "contextvars copy copyreg csv ctypes curses dataclasses datetime dbm decimal difflib dis distutils doctest email "
    "encodings ensurepip enum errno faulthandler fcntl filecmp fileinput fnmatch fractions ftplib functools gc getopt "
    "getpass gettext glob graphlib grp gzip hashlib heapq hmac html http imaplib imp importlib inspect io ipaddress "
    "itertools json keyword linecache locale logging lzma mailbox marshal math mimetypes mmap modulefinder msvcrt "
    "multiprocessing netrc ntpath numbers opcode operator optparse os pathlib pdb pickle pickletools pipes pkgutil "
    "platform plistlib poplib posix posixpath pprint profile pstats pty pwd py_compile pyclbr pydoc pyexpat queue "
    "quopri random re readline reprlib resource rlcompleter runpy sched secrets select selectors shelve shlex shutil "
    "signal site smtplib socket socketserver sqlite3 ssl stat statistics string stringprep struct subprocess symtable "
    "sys sysconfig syslog tabnanny tarfile tempfile termios textwrap threading time timeit tkinter token tokenize "
    "tomllib trace traceback tracemalloc tty types typing unicodedata unittest urllib uuid venv warnings wave weakref "
    "webbrowser winreg wsgiref xml xmlrpc zipapp zipfile zipimport zlib zoneinfo ";

/// From the tokens after "import" or "from". What "from a import b" names may be the module a.b.
Strings read_import(SourceTokens rest, bool is_from) {
  Strings modules;
  std::string prefix;
  if (is_from) {
    if (rest.size() < 3) return {};
    modules.push_back(rest[0].text);
    prefix = rest[0].text + (rest[0].text.ends_with('.') ? "" : ".");
    rest = rest.subspan(2);
  }
  const auto end =
      std::ranges::find_if(rest, [](const SourceToken& token) { return token.starts_line || token.is(";"); });
  const SourceTokens names = !rest.empty() && rest[0].is("(") ? inside_brackets(rest) : SourceTokens(rest.begin(), end);
  for (const SourceTokens name : split_at_commas(names)) modules.push_back(prefix + name[0].text);
  return modules;
}

/// An indented import stands under a condition, and so does all that follows a skip of the whole file.
Strings read_sure_imports(const std::string& text) {
  const std::vector<SourceToken> tokens = tokenize_source(text, SourceSyntax::python);
  Strings modules;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const SourceToken& token = tokens[i];
    if (token.is("pytest.importorskip") || token.is("allow_module_level")) break;
    if (token.is_unindented && (token.is("import") || token.is("from")))
      std::ranges::copy(read_import(SourceTokens(tokens).subspan(i + 1), token.is("from")),
                        std::back_inserter(modules));
  }
  return modules;
}

class ImportWalk {
 public:
  ImportWalk(const ProjectFiles& tree, Strings python_path) : tree_(tree), roots_(std::move(python_path)) {}

  void add_test(const std::string& test) {
    visit(test);
    for (fs::path folder = test; !folder.empty();) {
      folder = folder.parent_path();
      visit(folder / "conftest.py");
      // pytest puts the first folder that is no package on the path.
      if (!tree_.has_file(folder / "__init__.py")) append_unique(roots_, folder);
    }
  }

  std::set<std::string> finish() {
    while (!waiting_.empty()) {
      const std::string file = std::move(waiting_.back());
      waiting_.pop_back();
      for (const auto& module : read_sure_imports(tree_.text(file))) follow(module, file);
    }
    return std::move(outside_);
  }

 private:
  void visit(const std::string& file) {
    if (tree_.has_file(file) && seen_.insert(file).second) waiting_.push_back(file);
  }

  /// Whether the module's top lies in `folder`.
  bool visit_module(fs::path folder, const Strings& parts) {
    const std::string top = folder / parts.front();
    for (const auto& part : parts) {
      folder /= part;
      visit(folder / "__init__.py");
      visit(folder.string() + ".py");
    }
    return tree_.has_file(top + ".py") || tree_.has_file(top + "/__init__.py");
  }

  void follow(const std::string& module, const std::string& importer) {
    const Strings parts = split(module, '.');
    if (parts.empty()) return;
    if (module.starts_with('.')) {
      fs::path folder = importer;
      for (std::size_t dots = module.find_first_not_of('.'); dots > 0; --dots) folder = folder.parent_path();
      visit_module(folder, parts);
      return;
    }
    if (module.starts_with('_') || kStandardModules.find(' ' + parts.front() + ' ') != std::string_view::npos) return;
    // A folder without __init__.py gives way to an installed package, as tests/triton does.
    const auto holds = [&](const std::string& root) {
      const std::string inner = fs::path(root) / parts.front() / (parts.size() > 1 ? parts[1] : "");
      return visit_module(root, parts) || tree_.has_file(inner + ".py") || tree_.has_folder(inner);
    };
    if (std::ranges::none_of(roots_, holds)) outside_.insert(module);
  }

  const ProjectFiles& tree_;
  Strings roots_;
  Strings waiting_;
  std::set<std::string> seen_;
  std::set<std::string> outside_;
};

}  // namespace

std::set<std::string> find_outside_imports(const ProjectFiles& tree, const Strings& tests, const Strings& python_path) {
  ImportWalk walk(tree, python_path);
  for (const auto& test : tests) walk.add_test(test);
  return walk.finish();
}

}  // namespace fleet
