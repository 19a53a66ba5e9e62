#include "shared/config/op_spec.hpp"

#include "shared/base/json.hpp"

namespace fleet {

FLEET_DEFINE_JSON(EntryPoint, kind, location, function);
FLEET_DEFINE_JSON(InputSpec, name, shape, dtype, range, fill);
FLEET_DEFINE_JSON(Scalar, name, literal);
FLEET_DEFINE_JSON(DimSpec, name, values, expression, min, max, multiple_of);
FLEET_DEFINE_JSON(ToleranceSpec, dtype, atol, rtol);
FLEET_DEFINE_JSON(Invariants, non_negative, shape_preserved, no_nan, no_inf);
FLEET_DEFINE_JSON(Checks, preset, tolerances, check_nan, check_inf, invariants, output_dtype);
FLEET_DEFINE_JSON(BenchmarkSpec, cases, dtypes, flops, bytes, min_effect, rival, rival_framework);
FLEET_DEFINE_JSON(BenchmarkChoice, skip, names, min_effect, times_only);
FLEET_DEFINE_JSON(OpSpec, name, implementation, reference, make_inputs, frameworks, reference_framework,
                  reference_dtype, reference_on_gpu, external, environment, inputs, scalars, dims, cases, seed, checks,
                  benchmark, kernel, dtypes, line);
FLEET_DEFINE_JSON(RunSettings, directory, python_path, build_command, build_variables, build_timeout, test_timeout,
                  fail_on, fail_on_regression, warn_threshold, sanitizers, profilers, benchmarks, benchmark_count);

}  // namespace fleet
