#include "coordinator/store/test_quarantines.hpp"

#include <fmt/core.h>

#include <chrono>

#include "shared/config/config.hpp"
#include "shared/daemon/http/message.hpp"

namespace fleet {
namespace {

constexpr int kMostQuarantineDays = 90;
/// They go along with every suite's cell.
constexpr int kMostTestQuarantines = 500;
constexpr std::size_t kLongestQuarantinedName = 2000;
constexpr std::size_t kLongestQuarantineReason = 500;

void require_line(std::string_view what, const std::string& text, std::size_t longest) {
  if (trim(text).empty() || text.size() > longest || printable(text) != text || text.find('\n') != std::string::npos)
    throw InputError(fmt::format("{} must be one line of 1 to {} bytes, without control characters", what, longest));
}

bool is_date(std::string_view text) {
  if (text.size() != 10 || text[4] != '-' || text[7] != '-') return false;
  const auto number = [&](std::size_t at, std::size_t digits) {
    return static_cast<int>(std::max<std::int64_t>(parse_integer(text.substr(at, digits)).value_or(0), 0));
  };
  return number(0, 4) > 0 && (std::chrono::year(number(0, 4)) / number(5, 2) / number(8, 2)).ok();
}

void validate_terms(const TestQuarantineRequest& request) {
  require_name("a project's name", request.project);
  if (request.project == Config{}.project)
    throw InputError("all configs without a name would share this quarantine; give yours a project.name");
  require_line("a test's name", request.test, kLongestQuarantinedName);
  if (request.test.find_first_not_of("*?:/.") == std::string::npos)
    throw InputError(
        fmt::format("'{}' would quarantine whole suites; to let one fail, make it optional", request.test));
  require_name("a quarantine's owner", request.owner);
  require_line("a quarantine's reason", request.reason, kLongestQuarantineReason);
  if (!request.repository.empty()) require_name("a repository's name", request.repository);
}

void validate_expiry(Transaction& transaction, const TestQuarantineRequest& request) {
  if (request.days.has_value() == request.until.has_value())
    throw InputError("a quarantine needs one expiry: either 'days' or 'until'");
  if (request.days && (*request.days < 1 || *request.days > kMostQuarantineDays))
    throw InputError(fmt::format("a quarantine lasts from 1 to {} days, not {}", kMostQuarantineDays, *request.days));
  if (!request.until) return;
  const std::string& day = *request.until;
  if (!is_date(day)) throw InputError(fmt::format("'{}' is no date of the form YYYY-MM-DD", abridged(day, 40)));
  const double days = transaction.run("test_quarantines.days_until", {day}).at(0).real("days");
  if (days <= 0) throw InputError(day + " has passed");
  if (days > kMostQuarantineDays + 1)
    throw InputError(fmt::format("{} is too far off: a quarantine lasts {} days at most", day, kMostQuarantineDays));
}

}  // namespace

std::int64_t quarantine_test(Transaction& transaction, const TestQuarantineRequest& request, const std::string& by) {
  validate_terms(request);
  validate_expiry(transaction, request);
  const Row others = transaction.run("test_quarantines.count_others", {request.project, request.test}).at(0);
  if (others.count("quarantines") >= kMostTestQuarantines) {
    throw HttpError(409, fmt::format("project '{}' has {} quarantines, which is the limit; lift some, or use a glob",
                                     request.project, kMostTestQuarantines));
  }
  return transaction
      .run("test_quarantines.add", {request.project, request.test, request.repository, request.owner, request.reason,
                                    by, request.days, request.until})
      .at(0)
      .integer("id");
}

std::string lift_test_quarantine(Transaction& transaction, const std::string& project, std::int64_t id) {
  const Rows lifted = transaction.run("test_quarantines.lift", {project, id});
  if (lifted.empty())
    throw HttpError(404, fmt::format("project '{}' has no quarantine {}", abridged(project, 200), id));
  return lifted.front().text("test");
}

}  // namespace fleet
