#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>

namespace fleet {

/// Works each answer out once. Safe to share between threads.
template <typename Answer>
class Memo {
 public:
  /// It stays valid as long as this object.
  const Answer& get(const std::string& question, const std::function<Answer()>& work_out) {
    const std::scoped_lock lock(mutex_);
    const auto known = answers_.find(question);
    return known != answers_.end() ? known->second : answers_.emplace(question, work_out()).first->second;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Answer> answers_;
};

}  // namespace fleet
