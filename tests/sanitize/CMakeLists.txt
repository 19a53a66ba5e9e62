set(FLEET_REPORTS "${PROJECT_BINARY_DIR}/reports")
add_library(sanitizer_runtime OBJECT EXCLUDE_FROM_ALL runtime.cpp)
target_compile_definitions(sanitizer_runtime PRIVATE FLEET_REPORTS="${FLEET_REPORTS}")
if(NOT FLEET_SANITIZE MATCHES "address|thread")
  return()
endif()

find_program(FLEET_BWRAP bwrap REQUIRED)
configure_file(bwrap.in "${PROJECT_BINARY_DIR}/path/bwrap" @ONLY)

# All that `scripts/sanitize --short` builds. What concurrency_test.cpp calls belongs here.
fleet_partial_program(concurrency_tests
  tests/unit/concurrency_test.cpp
  agent/system/slot_gate.cpp
  shared/base/digest.cpp
  shared/base/environment.cpp
  shared/base/fd.cpp
  shared/base/files.cpp
  shared/base/process.cpp
  shared/base/text.cpp
  shared/base/time.cpp
  shared/daemon/metrics.cpp)
target_link_libraries(concurrency_tests PRIVATE GTest::gmock GTest::gtest_main prometheus-cpp::core)

# The linker takes the first copy of each template, and the library's unoptimised ones would make this take 20 minutes.
file(GLOB statistics CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/shared/stats/*.cpp")
target_sources(replay_timings PRIVATE ${statistics} "${PROJECT_SOURCE_DIR}/shared/perf/decision.cpp")
target_compile_options(replay_timings PRIVATE -O2)
target_link_libraries(replay_timings PRIVATE Boost::headers)

foreach(program concurrency_tests fleet-agent fleet-coordinator fleetctl replay_timings unit_tests)
  target_link_libraries(${program} PRIVATE sanitizer_runtime)
endforeach()
