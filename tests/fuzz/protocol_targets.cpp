#include "shared/base/json.hpp"
#include "shared/perf/timeline.hpp"
#include "shared/protocol/agent.hpp"
#include "shared/protocol/runs.hpp"
#include "shared/report/annotations.hpp"
#include "shared/report/markdown.hpp"
#include "shared/snapshot/manifest.hpp"
#include "tests/fuzz/target.hpp"

namespace fleet::fuzz {
namespace {

template <typename Message>
std::optional<Message> read_message(const std::string& text) {
  return unless_refused([&] { return parse_json(text).get<Message>(); });
}

template <typename Message>
bool round_trips(const std::string& text) {
  const auto message = read_message<Message>(text);
  if (!message) return false;
  const std::string sent = dump_json(*message);
  require(dump_json(parse_json(sent).get<Message>()) == sent, "a message survives being passed on");
  return true;
}

bool fuzz_protocol(const std::string& input) {
  const auto [type, text] = two_parts(input);
  if (type == "enrolment") return round_trips<Enrolment>(text);
  if (type == "sync") return round_trips<SyncRequest>(text);
  if (type == "reply") return round_trips<SyncReply>(text);
  if (type == "reports") return round_trips<ReportBatch>(text);
  if (type == "run") return round_trips<RunRequest>(text);
  if (type == "pin") return round_trips<PinRequest>(text);
  return type == "manifest" && round_trips<Manifest>(text);
}

/// An agent's results end up in a pull request.
bool fuzz_report(const std::string& input) {
  const auto run = read_message<RunReport>(input);
  if (!run) return false;
  require(format_markdown(*run, {.takes_commands = true}).size() <= kMarkdownBytes, "a report fits GitHub's limit");
  for (const Annotation& annotation : annotate(*run)) require(!annotation.rule.empty(), "an annotation has a rule");
  return true;
}

CellResult full_result() {
  return {.status = CellStatus::failed,
          .reason = "wrong",
          .failure = Failure{.mismatch = Mismatch{.index = {1, 2}}, .trace = "trace", .location = Location{"a.py", 3}},
          .benchmarks = {BenchmarkResult{}},
          .kernel = KernelReport{},
          .tests = {{"test", TestStatus::failed, "message"}}};
}

/// With a member on each line, which the mutator can drop or repeat.
std::string seed(const std::string& type, const Json& message) {
  return type + '\f' + dump_json(message, 0);
}

}  // namespace

Targets protocol_targets() {
  const Shard shard{
      .ops = {OpSpec{.body = Callable{}, .space = {.inputs = {{}}, .dims = {{}}}}}, .cells = {{}}, .base = BaseCode{}};
  const RunReport run{.cells = {CellReport{.op = "a", .arch = "sm_90", .result = full_result()}}};
  return {{"protocol",
           fuzz_protocol,
           {seed("enrolment", Enrolment{.agent = {.devices = {{}}}}), seed("sync", SyncRequest{}),
            seed("reply", SyncReply{.granted = {shard}}),
            seed("reports", ReportBatch{.reports = {{.result = full_result(), .recordings = {{}}}}}),
            seed("run", RunRequest{}), seed("pin", PinRequest{}), seed("manifest", Manifest{{{"a"}}})}},
          {"report", fuzz_report, {dump_json(run, 0)}}};
}

}  // namespace fleet::fuzz
