file(GLOB own CONFIGURE_DEPENDS *.cpp)
find_package(LibArchive REQUIRED)

if(NOT FLEET_SANITIZE STREQUAL "fuzz")
  # Never built: it gives clang-tidy the flags of these sources.
  add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL ${own})
  target_link_libraries(fuzz_sources PRIVATE fleet_daemon LibArchive::LibArchive)
  return()
endif()

fleet_partial_program(fuzzer
  tests/fuzz/*.cpp
  agent/stages/suite/listings.cpp
  agent/stages/tools/sanitizer_log.cpp
  cli/project/archive.cpp
  coordinator/github/events.cpp
  coordinator/github/submodules.cpp
  shared/arch/*.cpp
  shared/base/csv.cpp
  shared/base/digest.cpp
  shared/base/environment.cpp
  shared/base/fd.cpp
  shared/base/files.cpp
  shared/base/glob.cpp
  shared/base/json.cpp
  shared/base/text.cpp
  shared/cases/*.cpp
  shared/config/*.cpp
  shared/daemon/http/target.cpp
  shared/http/transport.cpp
  shared/judge/finding.cpp
  shared/judge/likeness.cpp
  shared/judge/regions.cpp
  shared/kernels/build_obstacles.cpp
  shared/kernels/call_graph.cpp
  shared/kernels/compiler.cpp
  shared/kernels/hipcc.cpp
  shared/kernels/includes.cpp
  shared/kernels/nvcc.cpp
  shared/kernels/ocloc.cpp
  shared/perf/kernel_times.cpp
  shared/perf/results.cpp
  shared/plan/verdict.cpp
  shared/protocol/*.cpp
  shared/report/*.cpp
  shared/snapshot/*.cpp
  shared/spec/*.cpp
  shared/stats/describe.cpp
  shared/suites/grades.cpp
  shared/suites/result_files.cpp
  shared/tensor/*.cpp
  shared/timing_files/*.cpp)
target_link_libraries(fuzzer PRIVATE CURL::libcurl LibArchive::LibArchive pugixml::pugixml tomlplusplus::tomlplusplus yaml-cpp
  ${CSV_LIBRARY})
# Otherwise the tables of coverage keep every function from being dropped.
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer -Wl,-z,start-stop-gc)
