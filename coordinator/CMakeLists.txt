find_package(PkgConfig REQUIRED)
pkg_check_modules(PQXX REQUIRED IMPORTED_TARGET libpqxx libpq)
find_path(FLEET_JWT_INCLUDE_DIR jwt/jwt.hpp REQUIRED)

# A libpqxx that was built as C++17 does not link from C++20, which version 8 needs.
add_library(fleet_pqxx STATIC db/connection.cpp)
if(PQXX_libpqxx_VERSION VERSION_LESS 8)
  set_target_properties(fleet_pqxx PROPERTIES CXX_STANDARD 17)
endif()
target_include_directories(fleet_pqxx PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(fleet_pqxx PRIVATE PkgConfig::PQXX)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
list(FILTER sources EXCLUDE REGEX "db/connection\\.cpp$")
add_library(fleet_coordinator STATIC ${sources})
target_include_directories(fleet_coordinator SYSTEM PRIVATE "${FLEET_JWT_INCLUDE_DIR}")
fleet_embed(fleet_coordinator migrations "migrations/*.sql")
fleet_embed(fleet_coordinator statements "sql/*.sql")
target_link_libraries(fleet_coordinator PUBLIC fleet_daemon PRIVATE fleet_pqxx fleet_web Boost::headers OpenSSL::Crypto)

add_executable(fleet-coordinator main.cpp)
target_link_libraries(fleet-coordinator PRIVATE fleet_coordinator CLI11::CLI11)
