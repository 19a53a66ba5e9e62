#include "shared/timing_files/timing_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "shared/perf/results.hpp"
#include "shared/timing_files/formats.hpp"

namespace fleet {
namespace {

std::string without_bare_words(std::string_view text) {
  const Strings words{"nan", "-nan", "inf", "-inf", "infinity", "-infinity"};
  std::string clean;
  for (std::size_t begin = 0, end = 1; begin < text.size(); begin = end++) {
    if (text[begin] == '"') {
      for (; end < text.size() && text[end] != '"'; ++end) end += text[end] == '\\' ? 1 : 0;
      ++end;
    } else if (text[begin] == '-' || std::isalpha(static_cast<unsigned char>(text[begin])) != 0) {
      while (end < text.size() && std::isalpha(static_cast<unsigned char>(text[end])) != 0) ++end;
    }
    const std::string_view token = text.substr(begin, end - begin);
    clean += token.size() > 2 && token.front() != '"' && contains(words, lower(token)) ? "null" : token;
  }
  return clean;
}

/// As KernelFoundry writes them, in milliseconds.
bool holds_times_by_test(const Json& document) {
  return document.is_object() && !document.empty() && !document.contains("benchmarks") &&
         std::all_of(document.begin(), document.end(), [](const Json& times) {
           return times.is_array() && (times.empty() || times.front().is_number());
         });
}

void mark_faults(std::vector<FiledBenchmark>& benchmarks, const char* lack) {
  for (FiledBenchmark& benchmark : benchmarks) {
    if (!benchmark.fault.empty() || are_times(benchmark.processes)) continue;
    const bool has_gap = benchmark.processes.empty() || std::ranges::any_of(benchmark.processes, &Values::empty);
    benchmark.fault = has_gap ? lack : "a sample is NaN, infinite, zero, negative or no number";
  }
}

class TimingFile {
 public:
  TimingFile(std::string_view text, const fs::path& path, const ReadFile& read)
      : path_(path), read_(read), document_(parse_lenient_json(text)) {}

  std::vector<FiledBenchmark> read() {
    if (holds_times_by_test(document_)) {
      read_times_by_test();
    } else {
      read_entries();
    }
    const char* lack = document_.contains("context")
                           ? "it has only aggregates; run without --benchmark_report_aggregates_only"
                           : "it lacks samples";
    mark_faults(benchmarks_, lack);
    return std::move(benchmarks_);
  }

 private:
  void read_times_by_test() {
    for (const auto& [test, times] : document_.items()) {
      Values samples;
      for (const Json& time : times) samples.push_back(1000 * number_in(time));
      add({test, {samples}, static_cast<double>(samples.size())}, false);
    }
  }

  void read_entries() {
    if (!document_.is_object() || !document_.contains("benchmarks"))
      throw InputError(
          "it has no 'benchmarks', so it is no file of gpufleet, Google Benchmark, NVBench, pytest-benchmark or "
          "gpucheck");
    std::size_t number = 0;
    for (const Json& entry : list_in(document_, "benchmarks")) {
      ++number;
      try {
        read_entry(entry);
      } catch (const InputError& error) {
        throw InputError(fmt::format("benchmark {}: {}", number, error.what()));
      }
    }
  }

  void read_entry(const Json& entry) {
    const auto has = [&](const char* key) { return find_member(entry, key) != nullptr; };
    if (has("processes")) {
      add(read_own_entry(entry), false);
    } else if (has("states")) {
      for (FiledBenchmark& state : read_nvbench_entry(entry, document_, path_, read_)) add(std::move(state), false);
    } else if (has("stats")) {
      add(read_pytest_entry(entry, document_), false);
    } else if (has("times") || has("median_ms")) {
      FiledBenchmark benchmark = read_gpucheck_entry(entry);
      const Json gpu = member_or(document_, "gpu_info", Json());
      if (gpu.is_object()) benchmark.product = member_or<std::string>(gpu, "name", "");
      add(std::move(benchmark), true);
    } else if (has("real_time") || has("run_type") || has("error_occurred")) {
      // These two sum up a whole family of benchmarks, and are not times.
      if (!contains({"BigO", "RMS"}, member_or<std::string>(entry, "aggregate_name", "")))
        add(read_google_entry(entry), true);
    } else {
      throw InputError("it has none of 'processes', 'real_time', 'states', 'stats' and 'times'");
    }
  }

  /// With `repeats`, entries of one name are samples of one process.
  void add(FiledBenchmark benchmark, bool repeats) {
    if (benchmark.min_effect) require_min_effect("'min_effect'", *benchmark.min_effect);
    const auto [place, is_new] = places_.emplace(benchmark.name, benchmarks_.size());
    if (is_new) {
      benchmarks_.push_back(std::move(benchmark));
      return;
    }
    if (!repeats) throw InputError(fmt::format("the name '{}' is used twice", abridged(benchmark.name, 200)));
    FiledBenchmark& known = benchmarks_[place->second];
    if (known.fault.empty()) std::tie(known.fault, known.is_skipped) = std::tie(benchmark.fault, benchmark.is_skipped);
    known.calls += benchmark.calls;
    for (const Values& samples : benchmark.processes) {
      known.processes.resize(1);
      known.processes.front().insert(known.processes.front().end(), samples.begin(), samples.end());
    }
  }

  const fs::path& path_;
  const ReadFile& read_;
  Json document_;
  std::vector<FiledBenchmark> benchmarks_;
  std::map<std::string, std::size_t> places_;
};

}  // namespace

Json parse_lenient_json(std::string_view text) {
  return parse_json(without_bare_words(text));
}

std::vector<FiledBenchmark> parse_timing_file(std::string_view bytes, const fs::path& path, const ReadFile& read,
                                              const TableLayout& layout) {
  const std::string text = decode_text_file(bytes);
  // A pipe has no name to go by.
  if (lower(path.extension().string()) == ".json" || trim(text).find_first_of("{[") == 0)
    return TimingFile(text, path, read).read();
  std::vector<FiledBenchmark> benchmarks = read_timing_table(text, path.stem().string(), layout);
  mark_faults(benchmarks, "it lacks samples");
  return benchmarks;
}

std::vector<FiledBenchmark> read_timing_file(const fs::path& path, const TableLayout& layout) {
  const auto read = [](const fs::path& file) {
    std::error_code missing;
    return fs::is_regular_file(file, missing) ? std::optional(read_file(file)) : std::nullopt;
  };
  try {
    return parse_timing_file(read_file(path), path, read, layout);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", path.string(), error.what()));
  } catch (const std::system_error& error) {
    throw InputError(error.what());
  }
}

}  // namespace fleet
