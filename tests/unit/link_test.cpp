#include <set>

#include "agent/link/departure.hpp"
#include "agent/link/lease.hpp"
#include "agent/link/refusals.hpp"
#include "shared/base/embedded.hpp"
#include "shared/base/json.hpp"
#include "shared/protocol/agent.hpp"
#include "tests/unit/support.hpp"

namespace fleet {

namespace embedded {
std::span<const EmbeddedFile> statements();
}

namespace {

/// Leases here are long, so that this is ample for a busy machine.
constexpr double kSlack = 20;

TEST(Lease, CountsFromWhenTheAgentAskedAndNotFromTheAnswer) {
  Lease lease(Seconds(1000));
  Clock::advance(Seconds(400));
  EXPECT_NEAR(lease.left().count(), 600, kSlack);
  const Clock::time_point asked = Clock::now();
  Clock::advance(Seconds(250));
  lease.renew(asked, Seconds(1000));
  EXPECT_NEAR(lease.left().count(), 750, kSlack);
  Clock::advance(Seconds(751));
  EXPECT_LT(lease.left().count(), 0);
}

TEST(Lease, IsNotRevivedByAnAnswerThatTookLongerThanItGrants) {
  Lease lease(Seconds(1000));
  const Clock::time_point asked = Clock::now();
  Clock::advance(Seconds(501));
  lease.renew(asked, Seconds(500));
  EXPECT_LT(lease.left().count(), 0);
}

TEST(Lease, LastsWhileTheDatabaseIsSaidToBeAwayAndHalfItsLengthBeyond) {
  Lease lease(Seconds(1000));
  lease.ride_out_outage();
  EXPECT_NEAR(lease.left().count(), 1000, kSlack);
  for (int answers = 0; answers < 10; ++answers) {
    Clock::advance(Seconds(400));
    ASSERT_GT(lease.left().count(), 0);
    lease.ride_out_outage();
  }
  EXPECT_NEAR(lease.left().count(), 500, kSlack);
}

TEST(Refusal, IsRetriedOnlyIfItMayPass) {
  for (const int status : {0, 408, 429, 500, 503}) EXPECT_TRUE(may_pass(ApiError(status, ""))) << status;
  for (const int status : {400, 401, 403, 409, 410}) EXPECT_FALSE(may_pass(ApiError(status, ""))) << status;
}

/// It looks at the clock every 0.1 s.
bool stays(const Departure& departure, Seconds watched = Seconds(0.15)) {
  return sleep_for(watched, departure.token());
}

TEST(Departure, TakesNoWorkForIdlenessHoweverLongItIs) {
  Departure departure({.idleness = Seconds(1000)}, {});
  departure.set_holds_work(true);
  Clock::advance(Seconds(5000));
  EXPECT_TRUE(stays(departure));
  departure.set_holds_work(false);
  Clock::advance(Seconds(900));
  EXPECT_TRUE(stays(departure));
  Clock::advance(Seconds(101));
  EXPECT_FALSE(stays(departure, Seconds(kSlack)));
}

/// The keys of json_build_object() in a piece of SQL.
std::set<std::string> keys_in(std::string_view sql) {
  const Strings pieces = split(sql, '\'');
  std::set<std::string> keys;
  for (std::size_t i = 1; i + 1 < pieces.size(); i += 2) {
    if (is_identifier(pieces[i]) && pieces[i + 1].starts_with(',')) keys.insert(pieces[i]);
  }
  return keys;
}

std::set<std::string> members_of(const Json& object) {
  std::set<std::string> members;
  for (const auto& member : object.items()) members.insert(member.key());
  return members;
}

TEST(Shard, HasTheSameMembersInSqlAsInItsType) {
  std::string_view sql = std::ranges::find(embedded::statements(), "shards.sql", &EmbeddedFile::name)->text;
  sql.remove_prefix(sql.find("-- name: assignment"));
  sql = sql.substr(0, sql.find(';'));
  const std::size_t cells = sql.find("FROM shards");
  auto members = members_of(Shard{});
  members.erase("secrets");  // Postgres has no key to open them with.
  EXPECT_EQ(keys_in(sql.substr(0, cells)), members);
  auto of_cell = members_of(CellAssignment{});
  for (const char* of_suites : {"mode", "counts_base"}) of_cell.erase(of_suites);  // direct_suites sets these.
  EXPECT_EQ(keys_in(sql.substr(cells)), of_cell);
}

}  // namespace
}  // namespace fleet
