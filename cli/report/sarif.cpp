#include "cli/report/sarif.hpp"

#include "shared/base/json.hpp"
#include "shared/base/version.hpp"
#include "shared/http/transport.hpp"

namespace fleet {
namespace {

std::string uri_of(std::string_view path) {
  std::string uri;
  for (const char c : path) uri += c == '/' || c == '.' ? std::string(1, c) : url_encode({&c, 1});
  return uri;
}

/// In a message, brackets would make a link and braces a placeholder.
Json message_of(std::string_view text) {
  std::string plain;
  for (const char c : text) {
    if (c == '[' || c == ']') plain += '\\';
    plain.append(c == '{' || c == '}' ? 2 : 1, c);
  }
  return {{"text", plain}};
}

Json describe_rules() {
  Json rules = Json::array();
  for (const auto& [id, meaning] : {std::pair{"failed", "A wrong result, a build error, a crash or a hang"},
                                    {"regressed", "Slower or less accurate than the base"},
                                    {"flaky", "A test that passed only on a retry"},
                                    {"quarantined", "A test that failed under a quarantine"},
                                    {"incomplete", "A cell that could not be tested"},
                                    {"config", "A config that cannot be used"}}) {
    rules.push_back({{"id", id}, {"shortDescription", {{"text", meaning}}}});
  }
  return rules;
}

}  // namespace

std::string format_sarif(const std::vector<Annotation>& annotations, const std::string& trouble) {
  Json results = Json::array();
  for (const Annotation& each : annotations) {
    const Json place{{"artifactLocation", {{"uri", uri_of(each.location.path)}}},
                     {"region", {{"startLine", each.location.line}}}};
    results.push_back({{"ruleId", each.rule},
                       {"level", each.is_error ? "error" : "warning"},
                       {"message", message_of(each.title + '\n' + each.message)},
                       {"locations", Json::array({{{"physicalLocation", place}}})}});
  }
  Json invocation{{"executionSuccessful", trouble.empty()}};
  if (!trouble.empty())
    invocation["toolExecutionNotifications"].push_back({{"level", "error"}, {"message", message_of(trouble)}});
  const Json run{{"tool", {{"driver", {{"name", "gpufleet"}, {"version", version()}, {"rules", describe_rules()}}}}},
                 {"invocations", Json::array({invocation})},
                 {"results", results}};
  return dump_json({{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                    {"version", "2.1.0"},
                    {"runs", Json::array({run})}},
                   2) +
         '\n';
}

}  // namespace fleet
