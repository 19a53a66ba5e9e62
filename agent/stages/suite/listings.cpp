#include "agent/stages/suite/listings.hpp"

#include <algorithm>
#include <set>

#include "shared/timing_files/formats.hpp"

namespace fleet {
namespace {

TestResult read_listed(const std::string& group, const Json& test, bool runs_disabled) {
  const std::string name = group + '.' + member_or<std::string>(test, "name", "");
  const bool is_disabled = !runs_disabled && (("/" + name).find("/DISABLED_") != std::string::npos ||
                                              name.find(".DISABLED_") != std::string::npos);
  return {.name = name,
          .status = is_disabled ? TestStatus::skipped : TestStatus::not_run,
          .message = is_disabled ? "it is disabled" : "",
          .location = Location{member_or<std::string>(test, "file", ""), member_or(test, "line", 1)}};
}

/// The line of the outermost call that led to add_test.
std::optional<Location> find_definition(const Json& test, const Json& graph) {
  const Json& nodes = list_in(graph, "nodes");
  const Json& files = list_in(graph, "files");
  std::optional<Location> place;
  std::size_t at = member_or(test, "backtrace", nodes.size());
  for (int depth = 0; at < nodes.size() && depth < 64; ++depth, at = member_or(nodes[at], "parent", nodes.size())) {
    const std::size_t file = member_or(nodes[at], "file", files.size());
    if (file < files.size() && files[file].is_string() && nodes[at].contains("line"))
      place = {files[file].get<std::string>(), member_or(nodes[at], "line", 1)};
  }
  return place;
}

bool is_tied_to_others(const Json& test) {
  return std::ranges::any_of(member_or(test, "properties", Json::array()), [](const Json& property) {
    const auto name = member_or<std::string>(property, "name", "");
    return name.starts_with("FIXTURES_") || contains({"DEPENDS", "RESOURCE_LOCK", "RUN_SERIAL"}, name);
  });
}

}  // namespace

Listing read_gtest_listing(std::string_view bytes, bool runs_disabled) {
  const Json document = parse_json(storable(bytes));
  Listing listing;
  for (const Json& group : list_in(document, "testsuites")) {
    for (const Json& test : list_in(group, "testsuite"))
      listing.tests.push_back(read_listed(member_or<std::string>(group, "name", ""), test, runs_disabled));
  }
  return listing;
}

Listing read_ctest_listing(std::string_view bytes) {
  const Json document = parse_json(storable(bytes));
  const Json graph = member_or(document, "backtraceGraph", Json());
  Listing listing;
  std::set<std::string> seen;
  for (const Json& test : list_in(document, "tests")) {
    const auto name = member_or<std::string>(test, "name", "");
    // Tests in two folders may share a name, and then run and count as one.
    if (seen.insert(name).second) listing.tests.push_back({.name = name, .location = find_definition(test, graph)});
    listing.is_indivisible = listing.is_indivisible || is_tied_to_others(test);
  }
  return listing;
}

}  // namespace fleet
