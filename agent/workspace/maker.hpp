#pragma once

#include "agent/workspace/host.hpp"
#include "agent/workspace/revision.hpp"

namespace fleet {

/// Runs the commands that make one revision's environment, without a GPU and within its timeout.
class Maker {
 public:
  Maker(Host& host, std::shared_ptr<const Scope> scope, const Revision& revision, JobLog& log, std::stop_token stop);

  Host& host() const { return host_; }
  const Scope& scope() const { return *scope_; }
  const EnvironmentSpec& spec() const { return spec_; }
  const std::stop_token& stop() const { return stop_; }
  void remark(const std::string& text) const;

  /// It may write the environment's folder. Returns the end of what it printed. Throws Stopped or BuildFailure, which
  /// is the machine's where a registry or a tool was not to be had.
  std::string run(const std::shared_ptr<const Environment>& environment, const Strings& argv,
                  const fs::path& directory) const;
  /// What a job would find as `python3`; without an executable if nothing.
  Interpreter find_python(const std::shared_ptr<const Environment>& environment) const;

 private:
  Host& host_;
  std::shared_ptr<const Scope> scope_;
  std::string name_;
  EnvironmentSpec spec_;
  Variables variables_;
  JobLog& log_;
  std::stop_token stop_;
  Deadline deadline_;
};

}  // namespace fleet
