#include <algorithm>
#include <cmath>
#include <set>

#include "agent/stages/suite/listings.hpp"
#include "agent/stages/tools/sanitizer_log.hpp"
#include "shared/suites/result_files.hpp"
#include "shared/timing_files/timing_file.hpp"
#include "tests/fuzz/target.hpp"

namespace fleet::fuzz {
namespace {

constexpr const char* kJunit = R"(<?xml version="1.0" encoding="ISO-8859-1"?>
<testsuites><testsuite name="s" failures="1">
<testcase name="a" classname="c" time="1,234.5" file="a.py" line="3"/>
<testcase name="b"><failure message="Timeout">&#233;<![CDATA[trace]]></failure></testcase>
<testcase name="c" status="notrun"><skipped message="SKIP_RETURN_CODE"/><system-out>why</system-out></testcase>
<testsuite name="inner" errors="1"><testcase name="d"><flakyFailure/></testcase></testsuite>
</testsuite></testsuites>)";

constexpr const char* kNvbench = R"({"devices": [{"id": 0, "name": "H100"}], "benchmarks": [{"name": "a", "states": [
{"name": "skipped", "is_skipped": true, "skip_reason": "why"},
{"name": "n=1", "device": 0, "summaries": [
{"tag": "nv/json/bin:nv/cold/sample_times", "data": [{"name": "filename", "value": "t.json-bin/0.bin"}]},
{"tag": "nv/cold/sample_size", "data": [{"name": "value", "value": "1"}]},
{"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "value": "0.7470588"}]}]}]}]})";

constexpr const char* kCtestListing = R"({"backtraceGraph": {"files": ["CMakeLists.txt"],
"nodes": [{"file": 0}, {"file": 0, "line": 4, "parent": 0}]}, "tests": [
{"name": "a", "backtrace": 1, "properties": [{"name": "DEPENDS"}]},
{"name": "b"}]})";

constexpr const char* kSanitizerLog = R"(========= COMPUTE-SANITIZER
========= Warning: Unable to watch
========= Invalid __global__ write of size 4 bytes
=========     at k in k.cu:3
=========     Host Frame: main
========= ERROR SUMMARY: 1 error
)";

bool fuzz_test_results(const std::string& input) {
  const auto tests = unless_refused([&] { return read_test_results(input); });
  if (!tests) return false;
  require(std::ranges::count(*tests, TestStatus::not_run, &TestResult::status) == 0, "each test has an outcome");
  return true;
}

constexpr const char* kLigerTable =
    "kernel_name,kernel_provider,kernel_operation_mode,metric_name,metric_unit,x_name,x_value,y_value_50,"
    "extra_benchmark_config_str,gpu_name,timestamp\nk,liger,full,speed,ms,T,8,0.5,\"{\"\"B\"\": 8}\",L4,2024\n";

bool fuzz_timing_file(const std::string& input) {
  const auto parts = two_parts(input);
  const ReadFile read = [&](const fs::path& /*path*/) { return parts.second; };
  const auto benchmarks = unless_refused([&] { return parse_timing_file(parts.first, "/out/t", read); });
  if (!benchmarks) return false;
  std::set<std::string> names;
  for (const FiledBenchmark& benchmark : *benchmarks) {
    require(names.insert(benchmark.name).second, "benchmarks have distinct names");
    if (!benchmark.fault.empty()) continue;
    require(!benchmark.processes.empty(), "a usable benchmark has a process");
    for (const auto& samples : benchmark.processes) {
      const auto is_sound = [](double time) { return std::isfinite(time) && time > 0; };
      require(!samples.empty() && std::ranges::all_of(samples, is_sound), "a usable benchmark has only times");
    }
  }
  return true;
}

bool fuzz_listing(const std::string& input) {
  const auto gtest = unless_refused([&] { return read_gtest_listing(input, false); });
  const auto ctest = unless_refused([&] { return read_ctest_listing(input); });
  for (const TestResult& test : gtest.value_or(Listing{}).tests)
    require(test.status == TestStatus::not_run || test.status == TestStatus::skipped, "a listed test has not passed");
  std::set<std::string> names;
  for (const TestResult& test : ctest.value_or(Listing{}).tests)
    require(test.status == TestStatus::not_run && names.insert(test.name).second, "CTest's tests are each to run once");
  return gtest || ctest;
}

bool fuzz_sanitizer_log(const std::string& input) {
  const SanitizerLog log = read_sanitizer_log(input);
  require(log.finding.empty() == log.details.empty(), "a finding has details");
  const char* proof = log.saw_no_cuda ? "Target application terminated before first" : "SUMMARY: 0 ";
  require(!log.finding.empty() || !log.trouble.empty() || input.find(proof) != std::string::npos,
          "only a summary of no errors, or word that CUDA never started, is a pass");
  return !log.finding.empty() || log.saw_no_cuda;
}

}  // namespace

Targets result_targets() {
  return {
      {"test_results",
       fuzz_test_results,
       {kJunit, R"({"test_results": [{"name": "a", "status": "xfailed", "message": "m", "duration": NaN}]})"}},
      {"timing_file",
       fuzz_timing_file,
       {std::string(kNvbench) + "\f????", R"({"a": [1.5, 2], "b": []})",
        "M,N,Triton (GB/s),\"a, b (Time (ms))\"\n1,2.0,3.125,\n", kLigerTable,
        R"({"benchmarks": [{"name": "a", "stats": {"data": [1e-3], "rounds": 1}}]})",
        R"({"benchmarks": [{"name": "a", "unit": "ms", "min_effect": 0.05, "processes": [[1, "2"], [Infinity]]}]})",
        R"({"gpu_info": {"name": "L4"}, "benchmarks": [{"name": "a", "times": [1]}, {"name": "a", "median_ms": 2}]})",
        R"({"context": {}, "benchmarks": [{"name": "a", "real_time": 5, "time_unit": "us", "iterations": 9},
                {"name": "a", "run_type": "aggregate"}, {"name": "b", "error_occurred": true}]})"}},
      {"listing",
       fuzz_listing,
       {kCtestListing, R"({"testsuites": [{"name": "S", "testsuite": [{"name": "DISABLED_a", "line": 3}]}]})"}},
      {"sanitizer_log",
       fuzz_sanitizer_log,
       {kSanitizerLog, "========= Target application terminated before first instrumented API call\n"}}};
}

}  // namespace fleet::fuzz
