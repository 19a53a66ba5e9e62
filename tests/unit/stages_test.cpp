#include "shared/judge/likeness.hpp"
#include "tests/unit/fake_agent.hpp"

namespace fleet {
namespace {

using Stages = FakeAgent;

/// Gives (2x, x), each spoilt as told.
FakeFunction pair_with(const std::function<void(Vector&, Vector&)>& spoil) {
  return [=](FakeCall& call) {
    call.outputs = {scaled(call.x, 2), call.x};
    spoil(call.outputs[0], call.outputs[1]);
  };
}

FakeFunction raising_at(std::size_t size, const std::string& message, const FakeFunction& otherwise) {
  return [=](FakeCall& call) {
    if (call.x.size() == size) throw RunnerFault(RunnerFault::Kind::code, "raised " + message);
    otherwise(call);
  };
}

const FakeFunction sound = pair_with([](Vector& /*first*/, Vector& /*second*/) {});

FakeFunction shifted_by(double shift, double second_factor = 1) {
  return pair_with([=](Vector& first, Vector& second) {
    first = scaled(first, 1, shift);
    second = scaled(second, second_factor);
  });
}

/// Each fault differs from all of the others.
std::map<std::string, FakeFunction> faults() {
  return {{"shifted", shifted_by(1)},
          {"shifted the other way", shifted_by(-1)},
          {"second output NaN", shifted_by(0, NAN)},
          {"second output Inf", shifted_by(0, INFINITY)},
          {"first element", pair_with([](Vector& first, Vector& /*second*/) { first.front() += 1000; })},
          {"last element", pair_with([](Vector& first, Vector& /*second*/) { first.back() += 1000; })},
          {"too long", pair_with([](Vector& first, Vector& /*second*/) { first.push_back(0); })},
          {"too short", pair_with([](Vector& first, Vector& /*second*/) { first.pop_back(); })},
          {"one output", doubles},
          {"raises", raising_at(5, "RuntimeError: not written yet", sound)},
          {"raises another", raising_at(5, "RuntimeError: index 7 is out of range", sound)},
          {"raises elsewhere", raising_at(9, "RuntimeError: not written yet", sound)},
          {"crashes", faulting(RunnerFault::Kind::crash, "was killed by SIGSEGV")},
          {"aborts", faulting(RunnerFault::Kind::crash, "was killed by SIGABRT")},
          {"overruns", [](FakeCall& call) {
             sound(call);
             call.misdeeds = {{FindingKind::overrun, "x", "outside its input 'x'"}};
           }}};
}

class AtBase : public FakeAgent {
 protected:
  bool is_excused(const FakeFunction& base, const FakeFunction& head) {
    define("reference", sound);
    define("base:pair", base);
    define("head:pair", head);
    const CellResult result = last_result(compared(shard_of(entry_for("pair", "values = ['normal']", "[5, 9]"))));
    EXPECT_EQ(result.status, CellStatus::failed) << result.reason;
    return result.fails_at_base;
  }
};

TEST_F(AtBase, AFaultIsExcusedByItselfAndByNoOther) {
  for (const auto& [at_base, base] : faults()) {
    for (const auto& [at_head, head] : faults())
      EXPECT_EQ(is_excused(base, head), at_base == at_head) << at_base << ", and then " << at_head;
  }
}

TEST_F(AtBase, AnOldFaultHidesNoNewOneInAnotherOutputOrALaterCase) {
  EXPECT_FALSE(is_excused(shifted_by(1), shifted_by(1, NAN)));
  EXPECT_FALSE(is_excused(shifted_by(1), shifted_by(1, 1.01)));
  EXPECT_FALSE(is_excused(raising_at(5, "E", sound), raising_at(5, "E", shifted_by(1))));
  const auto wrong_at = [](std::size_t inner) {
    return pair_with([=](Vector& first, Vector& /*second*/) { first[0] = first[inner] = first[4] = 1000; });
  };
  EXPECT_FALSE(is_excused(wrong_at(1), wrong_at(2)));
  const auto with_extra = [](const FakeFunction& function) {
    return [=](FakeCall& call) {
      function(call);
      call.outputs.push_back(call.x);
    };
  };
  EXPECT_FALSE(is_excused(with_extra(sound), with_extra(shifted_by(1))));
  const auto nan_beside = [](double factor) {
    return pair_with([=](Vector& first, Vector& /*second*/) {
      first = scaled(first, factor);
      first.front() = NAN;
    });
  };
  EXPECT_FALSE(is_excused(nan_beside(1), nan_beside(3)));
}

TEST_F(AtBase, AFaultThatIsPartlyMendedOrOnlyVariesIsStillOld) {
  EXPECT_TRUE(is_excused(shifted_by(1, NAN), shifted_by(1)));
  EXPECT_TRUE(is_excused(shifted_by(1), shifted_by(1.5)));
  EXPECT_FALSE(is_excused(shifted_by(1), shifted_by(3)));
  EXPECT_TRUE(is_excused(raising_at(5, "OSError: 0x7f3a12345678 in /tmp/a1.so, /a/k.c:3, after 0.25 s", sound),
                         raising_at(5, "OSError: 0x55d087654321 in /tmp/b2.so, /b/k.c:9, after 1e-1 s", sound)));
  EXPECT_FALSE(is_excused(raising_at(5, "E: off by 0.01", sound), raising_at(5, "E: off by 900.5", sound)));
  EXPECT_FALSE(is_excused(raising_at(5, "E: status 0x1", sound), raising_at(5, "E: status 0x7", sound)));
}

TEST_F(Stages, ABrokenBuildIsOldOnlyIfTheBaseHasEachOfItsErrors) {
  const Shard shard = compared(shard_of(entry_for("double")));
  break_build("head", "k.c:9:2: error: 'a' undeclared\nmake: *** [all] Error 1");
  EXPECT_FALSE(last_result(shard).fails_at_base);
  break_build("base", "k.c:3:2: error: 'b' undeclared\nmake: *** [all] Error 1");
  EXPECT_FALSE(last_result(shard).fails_at_base);
  break_build("base", "k.c:3:2: error: 'b' undeclared\nk.c:4:2: error: 'a' undeclared\nmake: *** [all] Error 1");
  EXPECT_TRUE(last_result(shard).fails_at_base);
  break_build("head", "k.c:4:2: error: 'a' undeclared\nk.c:9:2: error: 'a' undeclared");
  EXPECT_FALSE(last_result(shard).fails_at_base);
  break_build("base", "k.o: undefined reference to `a'\nerror: ld returned 1 exit status");
  break_build("head", "k.o: undefined reference to `b'\nerror: ld returned 1 exit status");
  EXPECT_FALSE(last_result(shard).fails_at_base);
}

TEST_F(Stages, AnExpectedFailureEndsThemAndOneThatPassesIsToldOf) {
  const std::string keys = "values = ['normal']\nxfail = { reason = 'known' }";
  define("bad", [](FakeCall& call) { call.outputs = {call.x}; });
  const CellResult failing = last_result(entry_for("bad", keys));
  EXPECT_EQ(failing.status, CellStatus::xfailed);
  EXPECT_EQ(failing.cases, 1);
  EXPECT_THAT(last_result(entry_for("double", keys)).notes, testing::Contains(HasSubstr("remove this xfail")));
}

TEST_F(Stages, AnErrorThatGrowsWithinTheAutomaticToleranceIsARegression) {
  const auto off_by = [](double roundings) {
    return [=](FakeCall& call) {
      doubles(call);
      call.outputs[0].back() *= 1 + (roundings * 0x1p-23);
    };
  };
  const Shard shard = compared(shard_of(entry_for("near", "values = ['normal']", "[500]")));
  define("head:near", off_by(6));
  define("base:near", off_by(6));
  EXPECT_EQ(last_result(shard).status, CellStatus::passed);
  define("base:near", doubles);
  const CellResult grown = last_result(shard);
  EXPECT_TRUE(grown.regressed);
  EXPECT_THAT(grown.reason, HasSubstr("the worst error grew from 0 to"));
}

TEST_F(Stages, AWrongResultInAFurtherTrialFailsTheCell) {
  bool has_compared = false;
  define("base:near", [&](FakeCall& call) {
    has_compared = true;
    doubles(call);
  });
  define("head:near", [&](FakeCall& call) { call.outputs = {scaled(call.x, has_compared ? 3 : 2.001)}; });
  const std::string keys = "values = ['normal']\ntolerances.float32 = { atol = 0, rtol = 1e-3 }";
  const CellResult result = last_result(compared(shard_of(entry_for("near", keys))));
  EXPECT_EQ(std::pair(result.status, result.regressed), std::pair(CellStatus::failed, false));
  EXPECT_THAT(result.notes, testing::Contains(HasSubstr("varies from run to run")));
}

TEST(Likeness, IsUnprovenWhereNothingIsKnownOfTheCase) {
  const Finding shape{.kind = FindingKind::shape, .cause = "[2]", .case_id = "a"};
  EXPECT_EQ(compare_findings({{.kind = FindingKind::shape, .cause = "[1]", .case_id = "b"}}, {shape}),
            Likeness::unproven);
  EXPECT_EQ(compare_findings({{.kind = FindingKind::crash, .case_id = "b"}}, {shape}), Likeness::different);
  EXPECT_EQ(compare_findings({shape}, {}), Likeness::unproven);
  EXPECT_EQ(compare_findings({}, {shape}), Likeness::unproven);
}

TEST(Likeness, AReportKeepsTheFirstCasesAndAllThatShowSomethingElse) {
  Findings all;
  for (int i = 0; i < 100; ++i) all.push_back({.output = i == 70 ? "b" : "a", .case_id = std::to_string(i)});
  Strings kept;
  for (const Finding& each : representative(all)) kept.push_back(each.case_id);
  EXPECT_EQ(kept, (Strings{"0", "1", "2", "3", "70"}));
}

}  // namespace
}  // namespace fleet
