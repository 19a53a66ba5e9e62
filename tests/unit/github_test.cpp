#include <fmt/core.h>

#include "coordinator/github/submodules.hpp"
#include "shared/base/glob.hpp"
#include "shared/plan/verdict.hpp"
#include "shared/report/annotations.hpp"
#include "shared/report/markdown.hpp"
#include "shared/snapshot/fault_location.hpp"
#include "tests/unit/support.hpp"

namespace fleet {
namespace {

/// 500 ops × 4 dtypes × 5 arches.
RunReport large_run(const std::string& name, const std::function<CellResult(int)>& result_of) {
  RunReport run{.id = 1, .status = RunStatus::failed, .base = BaseChoice{.commit = "b"}, .config = "fleet.toml"};
  for (int i = 0; i < 10'000; ++i) {
    run.cells.push_back({.op = fmt::format("{}{}", name, i / 20),
                         .dtype = static_cast<DType>(i % 4),
                         .arch = fmt::format("sm_{}", 80 + (i / 4 % 5)),
                         .result = result_of(i),
                         .line = 1 + (i / 20)});
  }
  return run;
}

TEST(Markdown, AFewFailuresAmongTenThousandCellsMakeAShortComment) {
  const RunReport run = large_run("op", [](int i) {
    return i / 20 == 321 && i % 4 == 2
               ? CellResult{.status = CellStatus::failed, .reason = "wrong", .failure = Failure{"g1"}}
               : CellResult{CellStatus::passed};
  });
  const std::string text = format_markdown(run, {});
  EXPECT_LT(text.size(), 1000U);
  EXPECT_THAT(text, HasSubstr("| `op321` | \u274C failed in float16 |"));
  EXPECT_THAT(text, HasSubstr("499 ops that passed everywhere"));
  EXPECT_THAT(text, HasSubstr("fleetctl run --op=op321 --dtype=float16 --arch=sm_80"));
  EXPECT_EQ(annotate(run).size(), 1U);
}

TEST(Markdown, TenThousandCellsThatFailInEveryWayKeepEverySectionWithinTheLimit) {
  const std::string long_text(5000, '`');
  RunReport run = large_run(std::string(190, '|'), [&](int i) {
    CellResult result{.status = i % 5 == 0 ? CellStatus::error : CellStatus::failed,
                      .reason = std::to_string(i) + long_text.substr(0, 600)};
    result.failure = {.case_id = "g1", .trace = i < 400 ? long_text : ""};
    result.fails_at_base = i % 5 == 1;
    result.regressed = i % 5 == 2;
    if (result.regressed) {
      result.benchmarks.push_back({.name = "n=1",
                                   .head = TimingSummary{.median = 2},
                                   .base = TimingSummary{.median = 1},
                                   .verdict = SpeedVerdict::slower,
                                   .change = i / 1e4,
                                   .interval = {{0, 1}}});
    }
    return result;
  });
  run.notices.assign(100, long_text);
  const std::string text = format_markdown(run, {.left_out = Strings(1000, "op")});
  EXPECT_LE(text.size(), kMarkdownBytes);
  for (const char* part :
       {"New failures", "Slower", "**+100.0%**", "the base shares", "Without an answer", "1000 ops", "Notices"})
    EXPECT_THAT(text, HasSubstr(part));
}

TEST(FaultLocation, ReadsCompilersAndTracebacks) {
  const Manifest manifest{{{"ci/ops.py"}, {"ci/util.h"}, {"src/a b.cu"}, {"src/util.h"}}};
  const auto place = [&](const std::string& trace) {
    const auto found = locate_fault(trace, manifest, "/work", "ci");
    return found ? fmt::format("{}:{}", found->path, found->line) : "none";
  };
  EXPECT_EQ(place("../src/a b.cu(3): warning #177-D: unused\n/work/src/a b.cu(12): error: expected a \";\""),
            "src/a b.cu:12");
  EXPECT_EQ(place("\x1b[01mutil.h:7:1: \x1b[01;31mfatal error: x"), "ci/util.h:7");
  EXPECT_EQ(place("  File \"ci/ops.py\", line 4, in f\n  File \"/usr/lib/torch.py\", line 9, in g\nValueError"),
            "ci/ops.py:4");
  EXPECT_EQ(place("  File \"ci/ops.py\", line 4, in f\nRuntimeError: nvcc said\n/work/src/util.h:2:5: error: x"),
            "src/util.h:2");
  EXPECT_EQ(
      place("/usr/include/util.h:2:5: error: x\n../../../util.h:2: error: which one?\n" + std::string(100'000, 'x')),
      "none");
}

TEST(Glob, StarsKeepToTheirPart) {
  EXPECT_TRUE(matches_glob("src/**/*.cu", "src/k.cu"));
  EXPECT_TRUE(matches_glob("src/**/*.cu", "src/a/b/k.cu"));
  EXPECT_FALSE(matches_glob("src/*.cu", "src/a/k.cu"));
  EXPECT_FALSE(matches_glob("release/*", "release"));
}

TEST(Glob, TheLastMatchDecides) {
  EXPECT_TRUE(matches_any_glob({"**", "!docs/**"}, "src/k.cu"));
  EXPECT_FALSE(matches_any_glob({"**", "!docs/**"}, "docs/a"));
  EXPECT_TRUE(matches_any_glob({"!docs/**", "**"}, "docs/a"));
  EXPECT_TRUE(matches_any_glob({"!docs/**"}, "src/k.cu"));
  EXPECT_FALSE(matches_any_glob({"!docs/**", "include/**"}, "src/k.cu"));
  EXPECT_FALSE(matches_any_glob({}, "src/k.cu"));
}

TEST(GitHubUrls, TheApiAndSubmodules) {
  EXPECT_EQ(github::api_url_of("https://github.com"), "https://api.github.com");
  EXPECT_EQ(github::api_url_of("https://git.example.com"), "https://git.example.com/api/v3");
  const auto resolve = [](const std::string& url) {
    return github::resolve_submodule_url(url, "https://github.com/a/b.git", "https://github.com",
                                         {"https://example.com/free"});
  };
  for (const char* url : {"../c.git", "../../a/c.git/", "git@github.com:a/c.git", "ssh://git@github.com/a/c.git"})
    EXPECT_EQ(resolve(url), "https://github.com/a/c.git");
  for (const char* url : {"acme@acme.ghe.com:a/c.git", "ssh://acme@acme.ghe.com/a/c.git"}) {
    EXPECT_EQ(github::resolve_submodule_url(url, "https://acme.ghe.com/a/b.git", "https://acme.ghe.com", {}),
              "https://acme.ghe.com/a/c.git");
    EXPECT_THAT(refusal_of([&] { resolve(url); }), HasSubstr("submodule_urls"));
  }
  EXPECT_EQ(resolve("https://example.com/free/x"), "https://example.com/free/x");
  for (const char* url : {"https://github.com.example.com/a", "https://github.com@example.com/a",
                          "https://example.com/free/../x", "/srv/git", "--upload-pack=x"})
    EXPECT_THAT(refusal_of([&] { resolve(url); }), HasSubstr("submodule_urls"));
}

}  // namespace
}  // namespace fleet
