#include "shared/plan/touched.hpp"

#include "shared/plan/quick.hpp"
#include "tests/unit/support.hpp"

namespace fleet {
namespace {

/// Content by path. "-> target" is a link.
using Sources = std::map<std::string, std::string>;

Manifest manifest_with(const Sources& files) {
  Manifest manifest;
  for (const auto& [path, text] : files) {
    manifest.files.push_back(text.starts_with("-> ") ? SnapshotFile{.path = path, .link = text.substr(3)}
                                                     : SnapshotFile{path, text, std::ssize(text)});
  }
  return manifest;
}

bool runs_after(const std::string& config, const Sources& base, const Sources& head,
                const std::string& path = "fleet.toml") {
  return find_touched_ops(parse_config(config, "fleet.toml"), path, manifest_with(head), manifest_with(base),
                          [](const SnapshotFile& file) { return file.digest; })
      .left_out.empty();
}

/// The files, in order, of which an edit makes the config's ops run. "listed" is there for `paths` to match.
std::string watched_by(const std::string& config, Sources base, const std::string& config_path = "fleet.toml") {
  const Sources edited = base;
  base.emplace("listed", "");
  Strings watched;
  for (const auto& [path, text] : edited) {
    Sources head = base;
    head[path] += '\n';
    if (!text.starts_with("-> ") && runs_after(config, base, head, config_path)) watched.push_back(path);
  }
  return join(watched, " ");
}

std::string listed_op(const std::string& before = "") {
  return with_op("paths = ['listed']", before);
}

std::string listed_suite(const std::string& command, const std::string& keys = "") {
  return "[[suites]]\nname = 's'\npaths = ['listed']\ncommand = '" + command + "'\n" + keys;
}

TEST(Touched, NegationsTakeFilesOutAndLaterGlobsPutThemBack) {
  const Sources files{{"docs/a", ""}, {"docs/k/b", ""}, {"src/c", ""}};
  EXPECT_EQ(watched_by(with_op("paths = ['**', '!./docs/**']"), files), "src/c");
  EXPECT_EQ(watched_by(with_op("paths = ['!docs', '!absent']"), files), "src/c");
  EXPECT_EQ(watched_by(with_op("paths = ['docs/k', '!docs', 'docs/k']"), files), "docs/k/b");
  EXPECT_EQ(watched_by(with_op("paths = ['docs', '!docs']"), files), "docs/a docs/k/b src/c");
  EXPECT_EQ(watched_by(with_op("paths = ['..', '!../docs']"), files, "ci/fleet.toml"), "src/c");
  EXPECT_EQ(watched_by(listed_op("[build]\ncommand = 'make'\npaths = ['!docs']"), files), "src/c");
  EXPECT_EQ(watched_by(listed_op("[build]\ncommand = 'make'\npaths = ['scr']"), files), "docs/a docs/k/b src/c");
  EXPECT_EQ(watched_by(with_op("paths = ['!*.py']"), {{"ops.py", "import a"}, {"a.py", ""}, {"b.py", ""}}),
            "a.py ops.py");
  EXPECT_THAT(refusal_of([] { op_with("paths = ['!']"); }), HasSubstr("empty"));
  EXPECT_THAT(refusal_of([] { op_with("paths = ['!/docs']"); }), HasSubstr("absolute"));
}

TEST(Touched, ImportsAreFollowedInEveryForm) {
  for (const char* source :
       {"import os, pkg.a as no", "from pkg import (\n  x as no,  # why\n  a,\n)", "from pkg.a import *",
        "def f():\r\n  if x: import \\\r\n pkg . a", "x = '#'; import pkg.a", "patch('pkg.a.f')",
        "'''import no'''\n# import no\nmodel.eval()\nraise x from no\nimport pkg.a", "run('python -m pkg.a')"}) {
    EXPECT_EQ(
        watched_by(listed_op("[project]\npython_path = ['.', 'lib']"), {{"ops.py", source},
                                                                        {"no.py", ""},
                                                                        {"lib/pkg/__init__.py", "from . import b"},
                                                                        {"lib/pkg/a.py", "from .sub.c import f"},
                                                                        {"lib/pkg/b.py", ""},
                                                                        {"lib/pkg/d.py", "import ops"},
                                                                        {"lib/pkg/sub/b.py", ""},
                                                                        {"lib/pkg/sub/c.py", "from .. import d"}}),
        "lib/pkg/__init__.py lib/pkg/a.py lib/pkg/b.py lib/pkg/d.py lib/pkg/sub/c.py ops.py")
        << source;
  }
}

TEST(Touched, WhatCannotBeAnalysedDependsOnAllPython) {
  for (const char* source : {"import importlib", "__import__(x)", "exec(x)", "x = 'open", "x = (", "pytest.main()"}) {
    EXPECT_EQ(watched_by(listed_op(), {{"ops.py", source}, {"far/a.py", "open('k.cu')"}, {"k.cu", ""}, {"README", ""}}),
              "far/a.py k.cu ops.py")
        << source;
  }
}

TEST(Touched, FilesThatLiteralsNameCount) {
  const auto watched = [](const std::string& source) {
    return watched_by(listed_op(),
                      {{"ops.py", source}, {"data/a b.npy", ""}, {"k/x_1.cu", "#include <t.h>"}, {"t.h", ""}});
  };
  for (const char* source : {"HERE / 'x_1.cu'", "f'{HERE}/x_{n}.cu'", "'x_%d.cu' % n", "name + '.cu'", "glob('k/*')",
                             "system('nvcc k/x_1.cu -o out')"})
    EXPECT_EQ(watched(source), "k/x_1.cu ops.py t.h") << source;
  for (const char* source : {"listdir('data')", "load('../data/a b.npy')"})
    EXPECT_EQ(watched(source), "data/a b.npy ops.py") << source;
  EXPECT_EQ(watched("'''See k/x_1.cu'''\nx.split('.'), '/', f'{x}', 'bad data here'"), "ops.py");
}

TEST(Touched, AKernelsIncludesAreFollowed) {
  const std::string config =
      "[[kernels]]\nname = 'k'\nsource = 'a/k.cu'\npaths = ['listed']\nflags = '-Iinc -include pre.h'\n";
  Sources files{{"a/k.cu", "#if 0\n # include \"same.h\"\n#endif\n// #include X\n"},
                {"a/same.h", "#include <lib/t.tile>"},
                {"b/same.h", ""},
                {"inc/lib/t.tile", "#include \\\n\"../deep.h\""},
                {"inc/deep.h", ""},
                {"inc/idle.h", ""},
                {"pre.h", ""}};
  EXPECT_EQ(watched_by(config, files), "a/k.cu a/same.h inc/deep.h inc/lib/t.tile pre.h");
  files["pre.h"] = "#include TILE";
  EXPECT_THAT(watched_by(config, files), HasSubstr("inc/idle.h"));
}

TEST(Touched, AdditionsRemovalsAndLinksCount) {
  const Sources without{{"listed", ""}, {"ops.py", "import fast"}};
  Sources with = without;
  with["fast.py"] = "";
  EXPECT_TRUE(runs_after(listed_op(), without, with));
  EXPECT_TRUE(runs_after(listed_op(), with, without));
  EXPECT_EQ(watched_by(with_op("paths = ['kernels']"), {{"docs", ""}, {"kernels", "-> real"}, {"real/k.cu", ""}}),
            "real/k.cu");
  EXPECT_EQ(watched_by(listed_op(), {{"ops.py", "-> far/real.py"},
                                     {"far/real.py", "import pkg.a\nfrom . import near"},
                                     {"far/near.py", ""},
                                     {"pkg", "-> step"},
                                     {"step", "-> v1"},
                                     {"v1/a.py", ""},
                                     {"v1/b.py", ""}}),
            "far/near.py far/real.py v1/a.py");
  EXPECT_EQ(watched_by(listed_op(), {{"a", "-> ."}, {"b", "-> ."}, {"c", ""}}), "c") << "paths without end";
}

TEST(Touched, AnImportedFileMayStillChangeTheBuild) {
  const std::string config = listed_op("[build]\ncommand = 'make'") +
                             "[[ops]]\nname = 'b'\nmodule = 'b:b'\nreference = 'b:r'\npaths = ['listed']";
  EXPECT_EQ(watched_by(config, {{"ops.py", "import gen"}, {"gen.py", ""}}), "gen.py");
}

TEST(Touched, PytestsFilesAreTheSuitesOwn) {
  const Sources files{{"README", ""},      {"conftest.py", ""},   {"helper.py", ""},
                      {"idle.py", ""},     {"a/conftest.py", ""}, {"a/test_a.py", "import helper"},
                      {"b/b_test.py", ""}, {"b/golden", ""}};
  for (const char* command : {"python3 -m pytest -q a", "pytest a/test_a.py::test_x -k fast"})
    EXPECT_EQ(watched_by(listed_suite(command), files), "a/conftest.py a/test_a.py conftest.py helper.py") << command;
  EXPECT_EQ(watched_by(listed_suite("pytest b"), files), "b/b_test.py b/golden conftest.py");
  for (const char* command : {"pytest", "pytest . a", "pytest --ignore a", "pytest a && pytest", "make check"}) {
    EXPECT_EQ(watched_by(listed_suite(command), files), "a/conftest.py a/test_a.py b/b_test.py conftest.py helper.py")
        << command;
  }
  EXPECT_EQ(watched_by(
                listed_suite("pytest"),
                {{"pyproject.toml", "[project]\nname = 'idle'\n[tool.pytest.ini_options]\npython_files = 'check_*.py'"},
                 {"check_a.py", ""},
                 {"idle.py", ""}}),
            "check_a.py pyproject.toml");
}

TEST(Touched, PytestsSettingsMayLieElsewhere) {
  EXPECT_EQ(watched_by(listed_suite("pytest -c ci/gpu.ini"),
                       {{"ci/gpu.ini", "[pytest]\naddopts = -p plugin"}, {"plugin.py", ""}, {"idle.py", ""}}),
            "ci/gpu.ini plugin.py");
}

TEST(Touched, OtherSuitesOwnWhatTheirCommandsAndBuildsName) {
  const Sources files{{"CMakeLists.txt", "add_executable(t ${TOP}/check.cu)"},
                      {"README", ""},
                      {"bench.py", "import util"},
                      {"check.cu", "#include \"k.cuh\""},
                      {"k.cuh", ""},
                      {"run.sh", "# README\npython3 bench.py"},
                      {"util.py", ""}};
  EXPECT_EQ(watched_by(listed_suite("python3 bench.py"), files), "bench.py util.py");
  EXPECT_EQ(watched_by(listed_suite("python3 bench.py", "build = 'nvcc check.cu'"), files),
            "bench.py check.cu k.cuh util.py");
  EXPECT_EQ(watched_by(listed_suite("ctest --test-dir out"), files), "CMakeLists.txt check.cu k.cuh");
  EXPECT_EQ(watched_by(listed_suite("sh run.sh"), files), "CMakeLists.txt bench.py check.cu k.cuh run.sh util.py");
}

TEST(Quick, NamesWhatEachOpLeavesOut) {
  const Config config = parse_config(with_op("", "[validation]\ndtypes = ['float32', 'float16']") +
                                         "[[ops]]\nname = 'b'\nmodule = 'b:b'\nreference = 'b:r'\n"
                                         "dtypes = ['float16', 'bfloat16']",
                                     "fleet.toml");
  using LeftOut = std::map<std::string, Strings>;
  EXPECT_EQ(find_dtypes_left_out(config, {.quick = true}), (LeftOut{{"bfloat16", {"b"}}, {"float16", {"a"}}}));
  EXPECT_EQ(find_dtypes_left_out(config, {.quick = true, .ops = {"b"}}), (LeftOut{{"bfloat16", {"b"}}}));
  EXPECT_THAT(find_dtypes_left_out(config, {}), IsEmpty());
}

}  // namespace
}  // namespace fleet
