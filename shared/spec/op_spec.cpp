#include "shared/spec/op_spec.hpp"

#include <fmt/core.h>

#include "shared/base/json.hpp"
#include "shared/spec/run_settings.hpp"

namespace fleet {

FLEET_DEFINE_JSON(OpSpec);
FLEET_DEFINE_JSON(RunSettings);

void require_min_effect(std::string_view what, double fraction) {
  if (fraction > 0 && fraction < 1) return;
  throw InputError(fmt::format("{} must be a fraction between 0 and 1, such as 0.02 for 2%, not {}", what, fraction));
}

std::vector<Framework> frameworks_to_run(const OpSpec& op) {
  return op.is<Callable>() ? op.as<Callable>()->frameworks : std::vector{Framework::numpy};
}

Strings secrets_of(const OpSpec& op) {
  Strings names = op.declared_environment ? op.declared_environment->secrets : Strings{};
  for (const auto& name : op.secrets) append_unique(names, name);
  return names;
}

std::vector<Twin> twins_of(const OpSpec& op) {
  return op.is<Callable>() ? op.as<Callable>()->twins : std::vector<Twin>{};
}

OpSpec as_run_by(OpSpec op, Vendor vendor) {
  const std::vector<Twin> twins = twins_of(op);
  const auto own = std::ranges::find(twins, vendor, &Twin::vendor);
  if (own != twins.end() && own->lack.empty()) {
    std::get<Callable>(op.body).entry = own->implementation;
  } else if (!twins.empty()) {
    op.body = Nothing{};
  }
  return op;
}

}  // namespace fleet
