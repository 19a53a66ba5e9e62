#include <cmath>
#include <cstring>

#include "shared/timing_files/formats.hpp"

namespace fleet {
namespace {

constexpr double kMicrosecondsPerSecond = 1e6;

/// Null if the state has no such summary.
Json summary_value(const Json& state, std::string_view tag, std::string_view name = "value") {
  for (const Json& summary : member_or(state, "summaries", Json::array())) {
    if (member_or<std::string>(summary, "tag", "") != tag) continue;
    for (const Json& item : member_or(summary, "data", Json::array())) {
      if (member_or<std::string>(item, "name", "") == name) return member_or(item, "value", Json());
    }
  }
  return {};
}

/// Empty unless a file beside the document holds samples with this mean. A document is often renamed, and the folder
/// that it names then belongs to the next run.
Values find_samples(const Json& state, const fs::path& document, const ReadFile& read, double mean) {
  const Json named = summary_value(state, "nv/json/bin:nv/cold/sample_times", "filename");
  if (!named.is_string()) return {};
  const fs::path file = named.get<std::string>();
  for (const fs::path& folder : {fs::path(document.string() + "-bin"),
                                 document.parent_path() / file.parent_path().filename(), document.parent_path()}) {
    const std::string bytes = read(folder / file.filename()).value_or("");
    Values samples;
    for (std::size_t at = 0; at + sizeof(float) <= bytes.size(); at += sizeof(float)) {
      float seconds = 0;
      std::memcpy(&seconds, &bytes[at], sizeof seconds);
      samples.push_back(seconds * kMicrosecondsPerSecond);
    }
    if (!samples.empty() && std::fabs((mean_of(samples) / mean) - 1) < 1e-5) return samples;
  }
  return {};
}

std::string product_of(const Json& state, const Json& document) {
  for (const Json& device : member_or(document, "devices", Json::array())) {
    if (member_or(device, "id", Json()) == member_or(state, "device", Json(-1)))
      return member_or<std::string>(device, "name", "");
  }
  return {};
}

}  // namespace

std::vector<FiledBenchmark> read_nvbench_entry(const Json& entry, const Json& document, const fs::path& path,
                                               const ReadFile& read) {
  const auto name = member_or<std::string>(entry, "name", "");
  std::vector<FiledBenchmark> benchmarks;
  for (const Json& state : list_in(entry, "states")) {
    FiledBenchmark& benchmark = benchmarks.emplace_back();
    benchmark.name = trim(name + " " + member_or<std::string>(state, "name", ""));
    benchmark.product = product_of(state, document);
    if (member_or(state, "is_skipped", false)) {
      benchmark.fault =
          "it was skipped: " + abridged(member_or<std::string>(state, "skip_reason", "no cause is given"), 300);
      benchmark.is_skipped = true;
      continue;
    }
    const Json on_gpu = summary_value(state, "nv/cold/time/gpu/mean");
    const bool is_cpu_only = on_gpu.is_null();
    const double mean =
        number_in(is_cpu_only ? summary_value(state, "nv/cpu_only/time/cpu/mean") : on_gpu) * kMicrosecondsPerSecond;
    const double calls =
        number_in(summary_value(state, is_cpu_only ? "nv/cpu_only/sample_size" : "nv/cold/sample_size"));
    const Values samples = find_samples(state, path, read, mean);
    benchmark.is_mean = samples.empty();
    benchmark.processes = {benchmark.is_mean ? Values{mean} : samples};
    benchmark.calls = std::fmax(calls, static_cast<double>(benchmark.processes.front().size()));
  }
  return benchmarks;
}

}  // namespace fleet
