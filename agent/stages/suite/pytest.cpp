// The other side of this is fleet_runner/pytest_plugin.py.

#include "agent/stages/suite/harness.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

constexpr const char* kPlugin = "fleet_runner.pytest_plugin";

class PytestSession {
 public:
  explicit PytestSession(const BuiltSuite& built) : built_(built) {}

  /// Without `names`, it only lists.
  Sitting run(const std::optional<Strings>& names) {
    UserCommand command = built_.command(built_.suite().command);
    const auto extend = [&](const char* name, const char* separator, const std::string& item) {
      std::string& list = command.variables[name];
      list += (list.empty() ? "" : separator) + item;
    };
    extend("PYTHONPATH", ":", built_.host().runner_folder());
    extend("PYTEST_PLUGINS", ",", kPlugin);
    command.input = dump_json({{"mark", mark_},
                               {"tests", names},
                               {"timeout", built_.test_timeout()},
                               {"root", built_.workspace().root.string()},
                               {"packages", built_.op().external ? Variables{} : built_.workspace().packages}});
    command.watch = [this](std::string& line) { return watch(line); };
    const CommandEnd end = built_.run(command);
    Sitting sitting = witness_.finish(built_, end, "pytest");
    if (!has_collected_ && end.ok())
      error_ =
          "the command did not run pytest, or kept its variables, input or output from it; runner = \"command\" runs "
          "it whole";
    if (!error_.empty()) sitting.trouble = {CellStatus::error, error_};
    return sitting;
  }

 private:
  Sign watch(std::string& line) {
    const std::size_t at = line.find(mark_);
    witness_.hear(std::string_view(line).substr(0, at));
    if (at == std::string::npos) return Sign::none;
    try {
      take(parse_json(line.substr(at + mark_.size())));
    } catch (const InputError&) {
      error_ = "other output cut into pytest's word of a test";
    }
    line.resize(at);
    return Sign::progress;
  }

  void take(const Json& event) {
    std::optional<std::string> started;
    std::optional<TestResult> test;
    read_member(event, "start", started);
    read_member(event, "test", test);
    read_member(event, "collected", has_collected_);
    read_member(event, "error", error_);
    if (started) witness_.start(*started, TestPhase::setup);
    if (event.contains("set_up")) witness_.leave_phase();
    if (!test) return;
    read_member(event.at("test"), "phase", test->phase);
    test->message.insert(0, describe(test->phase));
    witness_.add(*test);
  }

  const BuiltSuite& built_;
  std::string mark_ = random_hex(8);
  Witness witness_;
  bool has_collected_ = false;
  std::string error_;
};

}  // namespace

Harness pytest_harness() {
  return {[](const BuiltSuite& built) { return PytestSession(built).run(std::nullopt); },
          [](const BuiltSuite& built, const Strings& names) { return PytestSession(built).run(names); }};
}

}  // namespace fleet
