#pragma once

#include <variant>

#include "shared/base/json_fwd.hpp"
#include "shared/spec/benchmark_spec.hpp"
#include "shared/spec/checks.hpp"
#include "shared/spec/environment_spec.hpp"
#include "shared/spec/kernel_spec.hpp"
#include "shared/spec/suite_spec.hpp"

namespace fleet {

/// One back end's implementation of an op.
struct Twin {
  Vendor vendor = Vendor::cpu;
  EntryPoint implementation;
  /// The option's value that it does not support; empty if it does.
  std::string lack;
  FLEET_MEMBERS(vendor, implementation, lack);
};

/// The config declares nothing to run, or nothing for this vendor.
struct Nothing {
  static constexpr const char* kTag = "nothing";
  FLEET_MEMBERS();
};

/// A Python function.
struct Callable {
  static constexpr const char* kTag = "callable";
  EntryPoint entry;
  std::vector<Framework> frameworks{Framework::numpy};
  /// Empty where `entry` serves every arch.
  std::vector<Twin> twins;
  FLEET_MEMBERS(entry, frameworks, twins);
};

/// A program that speaks gpuemu's protocol, and starts anew for each call.
struct Script {
  static constexpr const char* kTag = "script";
  EntryPoint entry;
  FLEET_MEMBERS(entry);
};

using Body = std::variant<Nothing, Callable, Script, KernelSpec, SuiteSpec>;

struct Reference {
  EntryPoint entry;
  Framework framework = Framework::numpy;
  DType dtype = DType::float64;
  bool on_gpu = false;
  FLEET_MEMBERS(entry, framework, dtype, on_gpu);
};

/// One subject of the config, with every default resolved: what all kinds have, and the body of its own kind.
struct OpSpec {
  /// With the option that is not at its default, and its environment if it has several: "blur[ks=2]@old".
  std::string name;
  /// Without those.
  std::string family;
  Body body;
  /// Its code may come from outside the snapshot.
  bool external = false;
  std::string environment;
  /// Unset for one of the agent's.
  std::optional<EnvironmentSpec> declared_environment;
  Strings secrets;
  /// Its failure blocks nothing.
  bool optional = false;
  /// For the processes of the op and its reference.
  Variables variables;
  /// Those that the config tests it in.
  std::vector<DType> dtypes;
  /// Where the config defines it; 0 if --set does.
  int line = 0;

  // A suite brings its own cases and checks, and leaves these empty.
  CaseSpace space;
  Reference reference;
  Checks checks;
  std::vector<ExpectedFailure> expected_failures;
  /// For the Triton kernels that a callable launches, by the vendor's name.
  std::map<std::string, ArtifactChecks> artifact_checks;
  BenchmarkSpec benchmark;

  /// Null if its body is of another kind.
  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&body);
  }

  template <typename Kind>
  bool is() const {
    return std::holds_alternative<Kind>(body);
  }

  FLEET_MEMBERS(name, family, body, external, environment, declared_environment, secrets, optional, variables, dtypes,
                line, space, reference, checks, expected_failures, artifact_checks, benchmark);
};
FLEET_DECLARE_JSON(OpSpec);

/// The Python that its body is; null for a body that is none.
inline const EntryPoint* entry_of(const OpSpec& op) {
  return std::visit(
      [](const auto& body) -> const EntryPoint* {
        if constexpr (requires { body.entry.location; }) return &body.entry;
        return nullptr;
      },
      op.body);
}

/// Each case runs once under each of these. Only a callable has a choice.
std::vector<Framework> frameworks_to_run(const OpSpec& op);

/// With those of its environment.
Strings secrets_of(const OpSpec& op);

/// Empty unless it is a callable that has some.
std::vector<Twin> twins_of(const OpSpec& op);

/// With that vendor's twin as its body, or with none if it has only others.
OpSpec as_run_by(OpSpec op, Vendor vendor);

}  // namespace fleet
