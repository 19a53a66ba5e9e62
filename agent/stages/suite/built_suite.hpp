#pragma once

#include "agent/stages/build/kernel.hpp"
#include "agent/stages/build/workshop.hpp"
#include "agent/system/user_command.hpp"
#include "shared/protocol/result.hpp"

namespace fleet {

/// What is reused only as a whole.
FLEET_ENUM(Together, test, file, suite);

struct Reusable {
  Strings tests;
  Together together = Together::file;
};

/// A suite in one snapshot, built, and ready for its commands.
class BuiltSuite {
 public:
  /// Throws BuildFailure or Stopped.
  BuiltSuite(const OpSpec& op, Revision revision, DType dtype, const Station& at, const Workshop& workshop);

  const OpSpec& op() const { return cell_.op; }
  const SuiteSpec& suite() const { return suite_; }
  const Cell& cell() const { return cell_; }
  Host& host() const { return host_; }
  const Workspace& workspace() const { return *cell_.workspace; }
  const fs::path& directory() const { return directory_; }
  const fs::path& output_folder() const { return output_.path(); }
  double test_timeout() const { return suite_.test_timeout.value_or(cell_.settings.test_timeout); }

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
  /// The snapshot's file that a tool means by `path`; empty if none.
  const std::string& find_file(const std::string& path) const;
  /// Lets a command import `fleet_runner`.
  void offer_runner(UserCommand& command) const;
  /// Null if there is none.
  const TestQuarantine* quarantine_of(const TestResult& test) const;

  std::vector<TestQuarantine> quarantines;
  /// pytest leaves these out when it is asked for all its tests.
  Reusable reusable;
  /// If set, it hears of each failure as it happens.
  std::function<void(const TestResult&)> on_failure;
  /// If set, it gives the words to put before each command.
  std::function<Strings()> launcher;

 private:
  Host& host_;
  const SuiteSpec& suite_;
  /// With the suite's own build.
  Revision revision_;
  Cell cell_;
  fs::path directory_;
  Scratch output_;
  mutable std::map<std::string, std::string> files_;
};

}  // namespace fleet
