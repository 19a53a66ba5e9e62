#include "shared/daemon/metrics.hpp"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <functional>
#include <mutex>
#include <set>

namespace fleet {

struct Metrics::State {
  struct Metric {
    std::function<void(double, const Labels&)> add;
    std::map<std::string, std::set<std::string>> label_values;
  };

  prometheus::Registry registry;
  std::mutex mutex;
  std::map<std::string, Metric> metrics;
};

Metrics::Metrics() : state_(std::make_unique<State>()) {}

Metrics::~Metrics() = default;

void Metrics::declare_counter(const std::string& name, const std::string& help) {
  auto* family = &prometheus::BuildCounter().Name(name).Help(help).Register(state_->registry);
  state_->metrics[name].add = [family](double value, const Labels& labels) { family->Add(labels).Increment(value); };
}

void Metrics::declare_gauge(const std::string& name, const std::string& help) {
  auto* family = &prometheus::BuildGauge().Name(name).Help(help).Register(state_->registry);
  state_->metrics[name].add = [family](double value, const Labels& labels) { family->Add(labels).Increment(value); };
}

void Metrics::declare_histogram(const std::string& name, const std::string& help, std::vector<double> buckets) {
  auto* family = &prometheus::BuildHistogram().Name(name).Help(help).Register(state_->registry);
  state_->metrics[name].add = [family, buckets = std::move(buckets)](double value, const Labels& labels) {
    family->Add(labels, buckets).Observe(value);
  };
}

void Metrics::add(const std::string& name, double value, Labels labels) {
  constexpr std::size_t kMostLabelValues = 64;
  const std::scoped_lock lock(state_->mutex);
  State::Metric& metric = state_->metrics.at(name);
  for (auto& [label, text] : labels) {
    std::set<std::string>& known = metric.label_values[label];
    if (known.size() < kMostLabelValues) known.insert(text);
    if (!known.contains(text)) text = "other";
  }
  metric.add(value, labels);
}

std::string Metrics::text() const {
  return prometheus::TextSerializer().Serialize(state_->registry.Collect());
}

std::vector<double> work_buckets() {
  return {0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3600};
}

Response metrics_response(std::string text) {
  return {200, std::move(text), "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace fleet
