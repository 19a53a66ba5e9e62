#include "shared/timing_files/formats.hpp"

#include <fmt/core.h>

#include <cmath>

namespace fleet {
namespace {

double microseconds_in(const std::string& unit) {
  if (const auto found = find_microseconds_in(unit)) return *found;
  throw InputError(fmt::format("the unit '{}' is none of ns, us, ms and s", abridged(unit, 40)));
}

std::string name_in(const Json& entry) {
  auto name = member_or<std::string>(entry, "name", "");
  if (name.empty()) throw InputError("it has no 'name'");
  return name;
}

Values times_in(const Json& list, double unit) {
  if (!list.is_array()) throw InputError(fmt::format("samples must be a list, not {}", list.type_name()));
  Values times;
  for (const Json& sample : list) times.push_back(number_in(sample) * unit);
  return times;
}

}  // namespace

std::optional<double> find_microseconds_in(const std::string& unit) {
  const std::map<std::string, double> units{{"ns", 1e-3},   {"us", 1},   {"\u00B5s", 1},
                                            {"\u03BCs", 1}, {"ms", 1e3}, {"s", 1e6}};
  const auto found = units.find(lower(trim(unit)));
  return found != units.end() ? std::optional(found->second) : std::nullopt;
}

double number_in(const Json& value) {
  if (value.is_string()) return parse_number(trim(value.get_ref<const std::string&>())).value_or(NAN);
  return value.is_number() ? value.get<double>() : NAN;
}

FiledBenchmark read_own_entry(const Json& entry) {
  FiledBenchmark benchmark{
      .name = name_in(entry),
      .product = member_or<std::string>(member_or(entry, "platform", Json::object()), "product", "")};
  read_member(entry, "min_effect", benchmark.min_effect);
  if (const auto timer = member_or<std::string>(entry, "timer", ""); !timer.empty())
    benchmark.timers = {abridged(timer, 40) + " version " + std::to_string(member_or(entry, "timer_version", 1))};
  if (find_member(entry, "unit") == nullptr) throw InputError("it has no 'unit'");
  const double unit = microseconds_in(member_or<std::string>(entry, "unit", ""));
  for (const Json& process : list_in(entry, "processes")) {
    benchmark.processes.push_back(times_in(process, unit));
    benchmark.calls += static_cast<double>(process.size());
  }
  return benchmark;
}

FiledBenchmark read_gpucheck_entry(const Json& entry) {
  const Values times = times_in(member_or(entry, "times", Json::array()), microseconds_in("s"));
  if (!times.empty()) return {name_in(entry), {times}, static_cast<double>(times.size())};
  const double median = number_in(member_or(entry, "median_ms", Json())) * microseconds_in("ms");
  return {name_in(entry), {{median}}, member_or(entry, "samples", 1.0)};
}

FiledBenchmark read_pytest_entry(const Json& entry, const Json& document) {
  const Json stats = member_or(entry, "stats", Json::object());
  // --benchmark-save leaves the rounds out.
  const Json rounds = member_or(stats, "data", Json::array({member_or(stats, "median", Json())}));
  const Json cpu = member_or(member_or(document, "machine_info", Json::object()), "cpu", Json::object());
  const std::string parameters = dump_json(member_or(entry, "params", Json()));
  return {.name = member_or(entry, "fullname", name_in(entry)),
          .processes = {times_in(rounds, microseconds_in("s"))},
          .calls = member_or(stats, "rounds", 1.0) * member_or(stats, "iterations", 1.0),
          .product = member_or<std::string>(cpu, "brand_raw", ""),
          // An object is written by its repr, which may hold an address.
          .parameters = parameters.find("UNSERIALIZABLE[") == std::string::npos ? parameters : "",
          .stamp = member_or<std::string>(document, "datetime", "")};
}

FiledBenchmark read_google_entry(const Json& entry) {
  FiledBenchmark benchmark{member_or(entry, "run_name", name_in(entry))};
  if (member_or<std::string>(entry, "run_type", "") == "aggregate") return benchmark;
  if (member_or(entry, "error_occurred", false)) {
    benchmark.fault =
        "it failed: " + abridged(member_or<std::string>(entry, "error_message", "no cause is given"), 300);
  } else if (member_or(entry, "skipped", false)) {
    benchmark.fault =
        "it was skipped: " + abridged(member_or<std::string>(entry, "skip_message", "no cause is given"), 300);
    benchmark.is_skipped = true;
  }
  const double unit = microseconds_in(member_or<std::string>(entry, "time_unit", "ns"));
  benchmark.processes = {{number_in(member_or(entry, "real_time", Json())) * unit}};
  benchmark.calls = member_or(entry, "iterations", 1.0);
  return benchmark;
}

}  // namespace fleet
