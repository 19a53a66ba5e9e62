#include "shared/config/op_spec.hpp"

#include "shared/base/json.hpp"

namespace fleet {

FLEET_DEFINE_JSON(EntryPoint, kind, location, function);
FLEET_DEFINE_JSON(InputSpec, name, shape, dtype, range, fill, in_place);
FLEET_DEFINE_JSON(Scalar, name, literal, is_option);
FLEET_DEFINE_JSON(DimSpec, name, values, expression, min, max, multiple_of, is_declared, has_min);
FLEET_DEFINE_JSON(Twin, vendor, implementation, lack);
FLEET_DEFINE_JSON(BenchmarkSpec, cases, dtypes, flops, bytes, min_effect, rival, rival_framework);
FLEET_DEFINE_JSON(BenchmarkChoice, skip, names, min_effect, times_only);
FLEET_DEFINE_JSON(TaskSpec, builders, build_arguments, archs, tests_reference, is_opencl, profiler, reference_profiler);
FLEET_DEFINE_JSON(SuiteSpec, command, runner, build, variables, build_timeout, test_timeout, retries, most_parts,
                  results, timings, artifacts, timing_command, task);
FLEET_DEFINE_JSON(OpSpec, name, family, implementation, reference, make_inputs, frameworks, reference_framework,
                  reference_dtype, reference_on_gpu, external, environment, variables, inputs, scalars, dims, cases,
                  seed, values, layouts, huge, gradients, checks, expected_failures, twins, benchmark, kernel, suite,
                  dtypes, line);
FLEET_DEFINE_JSON(RunSettings, directory, python_path, build_command, build_variables, build_timeout, test_timeout,
                  fail_on, fail_on_regression, warn_threshold, sanitizers, profilers, only_case, benchmarks,
                  benchmark_count);

const Twin* find_twin(const OpSpec& op, Vendor vendor) {
  const auto found = std::ranges::find(op.twins, vendor, &Twin::vendor);
  return found != op.twins.end() ? &*found : nullptr;
}

OpSpec as_run_by(OpSpec op, Vendor vendor) {
  const Twin* twin = find_twin(op, vendor);
  if (!op.twins.empty())
    op.implementation = twin != nullptr && twin->lack.empty() ? std::optional(twin->implementation) : std::nullopt;
  return op;
}

}  // namespace fleet
