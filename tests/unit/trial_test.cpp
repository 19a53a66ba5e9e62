#include "shared/base/json.hpp"
#include "tests/unit/fake_agent.hpp"

namespace fleet {
namespace {

using testing::Contains;
using Trials = FakeAgent;
using Shards = FakeAgent;

TEST_F(Trials, EveryWrongOutputOfEveryCaseIsAFinding) {
  define("reference", [](FakeCall& call) { call.outputs = {call.x, call.x, call.x}; });
  define("bad", [](FakeCall& call) { call.outputs = {scaled(call.x, 1, 1), call.x, scaled(call.x, NAN)}; });
  const CellResult result = last_result(entry_for("bad"));
  EXPECT_EQ(result.reason, "output '0': 1 of 1 element outside the tolerance");
  Strings found;
  for (const Finding& each : result.findings)
    found.push_back(name_of(each.kind) + ' ' + each.output + ' ' + each.case_id.substr(each.case_id.rfind(':') + 1));
  EXPECT_THAT(found, testing::IsSupersetOf({"values 0 n=1", "nan 2 n=1", "values 0 n=5", "nan 2 n=5"}));
  EXPECT_THAT(found, testing::Not(Contains(HasSubstr(" 1 "))));
}

/// `bytes` is told which call this is, from 1.
FakeFunction keeping(const std::function<std::int64_t(std::size_t)>& bytes, Seconds takes = Seconds(0)) {
  return [=, calls = std::make_shared<std::size_t>()](FakeCall& call) {
    call.keeps = bytes(++*calls);
    call.takes = takes;
    doubles(call);
  };
}

TEST_F(Trials, ACacheThatFillsIsNoLeak) {
  for (const std::size_t entries : {1U, 9U, 128U, 1024U}) {
    const std::string name = "caches" + std::to_string(entries);
    define(name, keeping([=](std::size_t call) { return call <= entries ? 4096 : 0; }));
    EXPECT_EQ(last_result(entry_for(name)).status, CellStatus::passed) << entries;
  }
}

TEST_F(Trials, ACacheThatOnlySomeCallsAddToHasLongerToFill) {
  define("samples", keeping([](std::size_t call) { return call % 12 == 2 && call / 12 < 1024 ? 65536 : 0; }));
  EXPECT_EQ(last_result(entry_for("samples")).status, CellStatus::passed);
}

TEST_F(Trials, ALeakInEveryCallOrOnlyInSomeFails) {
  for (const std::size_t period : {1U, 8U, 32U}) {
    const std::string name = "leaks" + std::to_string(period);
    define(name, keeping([=](std::size_t call) { return call % period == 2 % period ? 65536 : 0; }));
    const CellResult result = last_result(entry_for(name));
    ASSERT_EQ(result.status, CellStatus::failed) << period;
    EXPECT_EQ(result.findings.at(0).kind, FindingKind::leak);
    EXPECT_EQ(result.findings.at(0).count, 65536 / period) << result.reason;
  }
}

TEST_F(Trials, ALargeLeakIsNotFedUntilMemoryRunsOut) {
  define("leaks", keeping([](std::size_t /*call*/) { return std::int64_t{64} << 20U; }));
  EXPECT_EQ(last_result(entry_for("leaks")).findings.at(0).total, 64U);
}

TEST_F(Trials, GrowthThatIsTooSlowToFollowIsNeitherGreenNorRed) {
  define("slow", keeping([](std::size_t /*call*/) { return 4096; }, Seconds(1)));
  const CellResult result = last_result(entry_for("slow"));
  EXPECT_EQ(result.status, CellStatus::not_tested);
  EXPECT_THAT(result.reason, HasSubstr("too few to tell a leak from a cache"));
}

TEST_F(Trials, AnOpIsNotBlamedForWhatItsPredecessorLeft) {
  define("leaves", [](FakeCall& call) {
    call.left.insert("bias");
    doubles(call);
  });
  define("heir", [](FakeCall& call) { call.outputs = {scaled(call.x, 2, call.left.contains("bias") ? 1 : 0)}; });
  const CellResult result = last_result(entry_for("leaves") + entry_for("heir"));
  EXPECT_EQ(result.status, CellStatus::passed);
  EXPECT_THAT(result.notes, Contains(HasSubstr("passed only in a fresh process")));
}

TEST_F(Trials, AFirstCaseThatFailsAfterAnotherDtypeSaysSoAndIsReproduced) {
  define("typed_once", [](FakeCall& call) {
    call.left.insert(call.x[0] == static_cast<float>(call.x[0]) ? "float32" : "float64");
    call.outputs = {scaled(call.x, 2, call.left.size() > 1 ? 1 : 0)};
  });
  Shard shard = shard_of(entry_for("typed_once", "values = ['normal']\ndtypes = ['float32', 'float64']"));
  shard.cells.push_back({2, "typed_once", DType::float64});
  const Failure failure = last_result(shard).failure.value_or(Failure{});
  EXPECT_EQ(failure.condition, "only after the op has run in its other dtypes");

  ++shard.run;
  shard.cells.erase(shard.cells.begin());
  shard.settings.only_case = failure.smallest_case;
  EXPECT_THAT(last_result(shard).notes,
              Contains("it passes alone, and fails after the op has run in its other dtypes"));
}

TEST_F(Trials, AResultThatComesAndGoesIsNotRetriedIntoAPass) {
  int calls = 0;
  define("racy", [&](FakeCall& call) { call.outputs = {scaled(call.x, 2, calls++ == 0 ? 1 : 0)}; });
  const CellResult result = last_result(entry_for("double") + entry_for("racy"));
  EXPECT_EQ(result.status, CellStatus::failed);
  EXPECT_THAT(result.notes, Contains(HasSubstr("varies from call to call")));
}

TEST_F(Trials, ACrashThatEarlierOpsDoNotExplainIsNotRetriedIntoAPass) {
  int calls = 0;
  define("once", [&](FakeCall& call) {
    if (calls++ == 0) throw RunnerFault(RunnerFault::Kind::crash, "was killed by SIGABRT");
    doubles(call);
  });
  const CellResult result = last_result(entry_for("double") + entry_for("once"));
  EXPECT_EQ(result.reason, "the op was killed by SIGABRT");
  EXPECT_THAT(result.notes, Contains(HasSubstr("earlier ops do not explain it")));
}

TEST_F(Trials, ALackOfMemoryIsTriedAgainOnceWithTheDeviceAlone) {
  define("hungry", [&](FakeCall& call) {
    if (runners().times_cleared == 0) throw RunnerFault(RunnerFault::Kind::out_of_memory, "raised MemoryError");
    doubles(call);
  });
  const CellResult fed = last_result(entry_for("hungry"));
  EXPECT_EQ(fed.status, CellStatus::passed);
  EXPECT_THAT(fed.notes, Contains(HasSubstr("passed only alone on the device")));

  define("hungry", faulting(RunnerFault::Kind::out_of_memory, "raised MemoryError"));
  EXPECT_EQ(last_result(entry_for("hungry")).status, CellStatus::failed);
  EXPECT_EQ(runners().times_cleared, 2);
}

TEST_F(Trials, AReferenceThatIsKilledOnceAtAnyCallChangesNoVerdict) {
  define("bad", [](FakeCall& call) { call.outputs = {scaled(call.x, 2, 7)}; });
  for (int fatal = 1; fatal <= 16; ++fatal) {
    int calls = 0;
    define("reference", [&](FakeCall& call) {
      if (++calls == fatal) throw RunnerFault(RunnerFault::Kind::out_of_memory, "was killed by SIGKILL");
      doubles(call);
    });
    EXPECT_EQ(last_result(entry_for("bad")).status, CellStatus::failed) << "at call " << fatal;
  }
}

TEST_F(Trials, TheTimeoutCountsAllPlainCasesAndOnlyCutsVariationsOff) {
  define("slow", [](FakeCall& call) {
    doubles(call);
    call.takes = Seconds(120);
  });
  EXPECT_EQ(last_result(entry_for("slow")).status, CellStatus::passed);
  EXPECT_EQ(last_result(entry_for("slow", "values = ['normal']", "[1, 2, 3]")).status, CellStatus::timed_out);
  const CellResult varied = last_result(entry_for("slow", ""));
  EXPECT_EQ(varied.status, CellStatus::not_tested);
  EXPECT_THAT(varied.reason, HasSubstr("test_timeout = 300 s cut off"));
}

TEST_F(Trials, OnlyTheOpCanFailACellAndOnlyTheMachineSendsItElsewhere) {
  using enum RunnerFault::Kind;
  for (const auto& [culprit, kind, status, is_of_machine] : {std::tuple("double", code, CellStatus::failed, false),
                                                             {"double", timeout, CellStatus::timed_out, false},
                                                             {"double", outside_snapshot, CellStatus::error, false},
                                                             {"double", missing_package, CellStatus::error, true},
                                                             {"reference", crash, CellStatus::error, false},
                                                             {"reference", timeout, CellStatus::error, false},
                                                             {"reference", machine, CellStatus::error, true}}) {
    define(culprit, faulting(kind, "broke"));
    const AttemptReport report = run(shard_of(entry_for("double"))).back();
    const CellResult result = report.result.value_or(CellResult{});
    EXPECT_EQ(std::pair(result.status, report.machine_fault), std::pair(status, is_of_machine)) << result.reason;
    EXPECT_EQ(result.findings.empty(), status == CellStatus::error);
    define(culprit, doubles);
  }
}

TEST_F(Trials, AReplyOfAnotherKindIsNoAnswer) {
  const CellResult result = last_result(entry_for("double", "make_inputs = 'ops:make'"));
  EXPECT_EQ(result.status, CellStatus::error);
  EXPECT_EQ(result.reason, "make_inputs garbled its runner's reply: it is not made");
}

TEST(RunnerMessages, AnUnknownOneIsAnError) {
  const auto refusal = [](const char* text) { return refusal_of([&] { parse_json(text).get<message::Request>(); }); };
  EXPECT_THAT(refusal(R"({"cal": {}})"), HasSubstr("unknown kind 'cal'; did you mean 'call'?"));
  EXPECT_THAT(refusal(R"({"call": {}, "time": {}})"), HasSubstr("one member"));
  EXPECT_THAT(refusal(R"({"call": {"refusal": "some"}})"), HasSubstr("call: refusal: unknown value"));
  EXPECT_TRUE(std::holds_alternative<message::Time>(Json(message::Request(message::Time{})).get<message::Request>()));
}

TEST_F(Shards, CellsThatHaveNotBegunInTimeAreHandedBack) {
  define("slow", [](FakeCall& call) {
    doubles(call);
    call.takes = Seconds(3);
  });
  Shard shard = shard_of(entry_for("double") + entry_for("slow") + entry_for("late"));
  shard.seconds = 10;
  const std::vector<AttemptReport> endings = run(shard);
  ASSERT_EQ(endings.size(), 3U);
  EXPECT_TRUE(endings[0].result && endings[1].result);
  EXPECT_EQ(endings[2].handed_back, "its shard has had its 10 s");
}

}  // namespace
}  // namespace fleet
