#include "coordinator/store/run_facts.hpp"

#include <fmt/core.h>

#include <set>

#include "coordinator/store/secrets.hpp"
#include "coordinator/store/snapshots.hpp"

namespace fleet {
namespace {

/// They go along with every shard.
constexpr std::size_t kMostChangedFilesSent = 3000;

std::optional<Strings> list_changed_files(const Manifest& head, const Manifest& base, const fs::path& directory) {
  std::set<std::string> paths;
  for (const auto& path : find_changed_files(head, base)) paths.insert(fs::path(path).lexically_relative(directory));
  const auto spans_lines = [](const std::string& path) { return path.find('\n') != std::string::npos; };
  if (paths.size() > kMostChangedFilesSent || std::ranges::any_of(paths, spans_lines)) return std::nullopt;
  return Strings(paths.begin(), paths.end());
}

}  // namespace

RunFacts gather_facts(Transaction& transaction, const RunRequest& request, const Submitter& submitter,
                      const Manifest& manifest, const Config& config, const std::optional<BaseChoice>& base,
                      Plan& plan) {
  const bool is_from_github = !submitter.project.empty();
  RunFacts facts{
      .realm = is_from_github ? find_realm(transaction, config.project, request.source.repository) : config.project,
      .event = request.selection.event,
      .commit = request.source.commit,
      .base_commit = base ? base->commit : "",
      .branch = request.source.branch,
      .pull = request.source.pull,
      .archs = plan.gpu_archs};
  bool has_suites = false;
  bool has_secrets = false;
  for (const Subject& subject : config.subjects) {
    const auto* suite = subject.spec.as<SuiteSpec>();
    has_suites = has_suites || suite != nullptr;
    has_secrets = has_secrets || !secrets_of(subject.spec).empty();
    facts.prepares = facts.prepares || subject.spec.declared_environment || (suite != nullptr && !suite->build.empty());
  }
  if (base && has_suites)
    facts.changed_files =
        list_changed_files(manifest, *load_manifest(transaction, base->snapshot), config.settings.directory);
  if (has_secrets && facts.realm != config.project) {
    plan.notices.push_back(
        fmt::format("project '{}' is not linked to this repository, so the run has none of its secrets; "
                    "'fleetctl secret set NAME --repository {}' links it",
                    config.project, request.source.repository));
  }
  return facts;
}

}  // namespace fleet
