file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/shared/daemon/")
add_library(fleet_shared STATIC ${sources})
target_include_directories(fleet_shared PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(fleet_shared
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE Boost::headers CURL::libcurl OpenSSL::Crypto pugixml::pugixml tomlplusplus::tomlplusplus yaml-cpp
    ${CSV_LIBRARY})
set_source_files_properties(base/version.cpp PROPERTIES COMPILE_DEFINITIONS FLEET_VERSION="${PROJECT_VERSION}")

set(hot tensor/convert.cpp cases/values.cpp judge/allowance.cpp judge/compare.cpp judge/draws.cpp stats/series.cpp)
# Fused multiply-adds would make a case's inputs depend on the machine.
set_source_files_properties(${hot} PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;-ffp-contract=off;-fno-trapping-math")

# Unoptimised and instrumented, the numeric code would outlast its tests' patience.
if(FLEET_SANITIZE MATCHES "address|thread")
  file(GLOB numeric CONFIGURE_DEPENDS stats/*.cpp)
  list(APPEND numeric ${hot} judge/distribution.cpp judge/samples.cpp perf/decision.cpp)
  set_property(SOURCE ${numeric} APPEND PROPERTY COMPILE_OPTIONS -O2)
  set_source_files_properties(${numeric} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endif()

# What the coordinator and the agent share, and fleetctl need not link.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS daemon/*.cpp)
add_library(fleet_daemon STATIC ${sources})
target_link_libraries(fleet_daemon PUBLIC fleet_shared spdlog::spdlog prometheus-cpp::core
  PRIVATE Boost::headers CURL::libcurl OpenSSL::SSL)
