#pragma once

#include "agent/cell/kernel.hpp"
#include "agent/host/user_command.hpp"

namespace fleet {

/// A suite in one snapshot, built, and ready for its commands.
class Stage {
 public:
  /// `job` gives the device, dtype and log, and `shard` the snapshot. Throws BuildFailure or Stopped.
  Stage(const Job& job, Host& host, Workspaces& workspaces, const Shard& shard, const OpSpec& op);

  const OpSpec& op() const { return op_; }
  const SuiteSpec& suite() const { return suite_; }
  /// With this stage's workspace.
  const Job& job() const { return job_; }
  Host& host() const { return host_; }
  const Workspace& workspace() const { return *job_.workspace; }
  const fs::path& directory() const { return directory_; }
  const fs::path& output_folder() const { return output_.path(); }
  double test_timeout() const { return suite_.test_timeout.value_or(settings_.test_timeout); }

  /// With the suite's variables, folder and timeout.
  UserCommand command(Strings argv) const;
  /// Throws Stopped, or any other exception if the machine lacks the program or room.
  CommandEnd run(const UserCommand& command) const;
  /// Goes on from a subject: "was killed by SIGSEGV", "took longer than test_timeout = 5 s".
  std::string describe(const CommandEnd& end) const;

  /// Nothing unless it is a plain file where users' code may write.
  std::optional<std::string> read(const fs::path& file) const;
  /// Makes what a tool told of a test fit to be reported: storable, short, and with a line of the snapshot.
  void tidy(TestResult& test) const;

 private:
  Host& host_;
  const OpSpec& op_;
  const SuiteSpec& suite_;
  RunSettings settings_;
  Job job_;
  fs::path directory_;
  Scratch output_;
};

}  // namespace fleet
