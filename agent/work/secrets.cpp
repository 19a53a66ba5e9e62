#include "agent/work/secrets.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "shared/base/json.hpp"

namespace fleet {
namespace {

/// Shorter values of such variables are switches and numbers.
constexpr std::size_t kShortestCredential = 8;

void add_credentials(const Variables& variables, Strings& values) {
  for (const auto& [name, value] : variables) {
    const auto ends_name = [text = "_" + lower(name)](const std::string& word) { return text.ends_with("_" + word); };
    const bool is_credential = std::ranges::any_of(
        split("token secret password pat apikey api_key access_key secret_key private_key", ' '), ends_name);
    if (is_credential && value.size() >= kShortestCredential && !value.starts_with('/')) values.push_back(value);
  }
}

void add_credentials(const RunSettings& settings, const std::vector<OpSpec>& ops, Strings& values) {
  add_credentials(settings.build_variables, values);
  for (const OpSpec& op : ops) {
    add_credentials(op.is<SuiteSpec>() ? op.as<SuiteSpec>()->variables : op.variables, values);
    if (op.declared_environment) add_credentials(op.declared_environment->variables, values);
  }
}

void mask_strings(const Masker& masker, Json& json) {
  if (json.is_string()) json = storable(masker.mask(json.get_ref<const std::string&>()));
  if (!json.is_structured()) return;
  for (const auto& [key, value] : json.items()) {
    // These hold one of a few words of our own.
    if (!contains({"status", "kind", "phase", "verdict", "base_state", "side", "bottleneck", "order"}, key))
      mask_strings(masker, value);
  }
}

template <typename Record>
void mask_record(const Masker& masker, Record& record) {
  Json json = record;
  mask_strings(masker, json);
  record = json.get<Record>();
}

}  // namespace

Variables gather_secrets(const Shard& shard, const AgentSettings& settings) {
  if (!shard.trusted) return {};
  if (!settings.has_own_secrets) return shard.secrets;
  Variables secrets;
  for (const OpSpec& op : shard.ops) {
    for (const auto& name : secrets_of(op)) {
      if (const auto value = get_env(name.c_str())) secrets[name] = *value;
    }
  }
  return secrets;
}

std::string find_missing_secret(const OpSpec& op, const Variables& secrets, const AgentSettings& settings) {
  for (const auto& name : secrets_of(op)) {
    if (secrets.contains(name) && trim(secrets.at(name)).size() < kShortestSecret)
      return fmt::format("the secret {} is too short to be masked; it needs {} bytes", name, kShortestSecret);
    if (secrets.contains(name)) continue;
    if (settings.has_own_secrets)
      return fmt::format("it needs the secret {0}; set the variable {0} for fleetctl", name);
    return fmt::format(
        "it needs the secret {0}, which its project lacks, or the coordinator has no key for; see 'fleetctl secret set "
        "{0}'",
        name);
  }
  return {};
}

Masker make_masker(const Shard& shard, const Variables& secrets, const AgentSettings& settings) {
  Strings values;
  for (const auto& [name, value] : secrets) values.push_back(value);
  for (const auto& [name, environment] : settings.environments) add_credentials(environment.variables, values);
  add_credentials(shard.settings, shard.ops, values);
  if (shard.base) add_credentials(shard.base->settings, shard.base->ops, values);
  return values.empty() ? Masker() : Masker(values);
}

void mask_outcome(const Masker& masker, Outcome& outcome) {
  if (masker.is_empty()) return;
  try {
    mask_record(masker, outcome.result);
    std::map<std::string, int> namesakes;
    for (TestResult& test : outcome.result.tests) {
      if (const int before = namesakes[test.name]++) test.name += fmt::format(" ({})", before + 1);
    }
    for (Recording& recording : outcome.recordings) mask_record(masker, recording);
  } catch (const InputError&) {
    outcome = {{CellStatus::error, "its result cannot be told without giving away a secret that is an ordinary word"}};
  }
}

}  // namespace fleet
