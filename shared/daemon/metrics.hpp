#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "shared/daemon/http/message.hpp"

namespace fleet {

using Labels = std::map<std::string, std::string>;

/// A set of Prometheus metrics, safe to share between threads. A metric is declared before it is used.
class Metrics {
 public:
  Metrics();
  Metrics(const Metrics&) = delete;
  Metrics& operator=(const Metrics&) = delete;
  ~Metrics();

  void declare_counter(const std::string& name, const std::string& help);
  void declare_gauge(const std::string& name, const std::string& help);
  void declare_histogram(const std::string& name, const std::string& help, std::vector<double> buckets);

  /// Adds to a counter or a gauge, or observes a value in a histogram. Past 64 values of one label in one metric, the
  /// rest count as "other", so that no input can make series without bound.
  void add(const std::string& name, double value, Labels labels = {});

  /// In Prometheus's text format.
  std::string text() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Buckets, in seconds, for cells and for waits.
std::vector<double> work_buckets();
Response metrics_response(std::string text);

}  // namespace fleet
