#include "shared/protocol/benchmark.hpp"

#include "shared/base/json.hpp"

namespace fleet {

FLEET_DEFINE_JSON(TimingSummary, processes, samples, median, mean, deviation, min, p5, p25, p75, p95, p99, max);
FLEET_DEFINE_JSON(Roofline, intensity, flops_per_second, bytes_per_second, bound, efficiency, peak_flops_per_second,
                  peak_bytes_per_second);
FLEET_DEFINE_JSON(BenchmarkResult, name, head, base, verdict, base_state, reason, min_effect, change, interval, p_value,
                  mann_whitney_p, cohens_d, timer, speedup, reference_timer, roofline, notes);
FLEET_DEFINE_JSON(AccuracyResult, base_state, reason, base_worst_error, regressed);
FLEET_DEFINE_JSON(Platform, product, uuid, driver, versions);
FLEET_DEFINE_JSON(CardState, core_mhz, memory_mhz, celsius, throttle_reasons);
FLEET_DEFINE_JSON(Recording, name, side, definition, min_effect, timer, platform, processes, card_states);

}  // namespace fleet
