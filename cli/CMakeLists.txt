find_package(LibArchive REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_library(fleet_cli STATIC ${sources})
fleet_embed(fleet_cli templates "templates/*.*")
target_link_libraries(fleet_cli PUBLIC fleet_shared PRIVATE fleet_web Boost::headers LibArchive::LibArchive pugixml::pugixml)

add_executable(fleetctl main.cpp)
target_link_libraries(fleetctl PRIVATE fleet_cli CLI11::CLI11)
