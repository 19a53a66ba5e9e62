#include "coordinator/db/database.hpp"

#include <fmt/format.h>

#include <future>

#include "coordinator/db/counters.hpp"
#include "shared/base/embedded.hpp"
#include "shared/base/text.hpp"

namespace fleet {

namespace embedded {
std::span<const EmbeddedFile> statements();
}

namespace {

struct Statement {
  std::string sql;
  /// For one that is run often, and whose best plan does not depend on its values.
  bool is_prepared = false;
};
using Statements = std::map<std::string, Statement, std::less<>>;

Statements read_statements() {
  constexpr std::string_view kMarker = "-- name: ";
  Statements statements;
  for (const EmbeddedFile& file : embedded::statements()) {
    std::string name;
    for (const auto& line : split(file.text, '\n')) {
      if (line.starts_with(kMarker)) {
        const Strings words = split(line.substr(kMarker.size()), ' ');
        name = fmt::format("{}.{}", file.name.substr(0, file.name.find('.')), words.at(0));
        statements[name].is_prepared = words.back() == "(prepared)";
      } else {
        statements[name].sql += line + '\n';
      }
    }
  }
  return statements;
}

/// Giving up on a silent server takes longer than an agent waits to be told of an outage. So the attempt goes on by
/// itself, and this thread's next call takes it up.
std::unique_ptr<Connection> connect_briefly(const std::string& url) {
  thread_local std::map<std::string, std::future<std::unique_ptr<Connection>>> attempts;
  auto& attempt = attempts[url];
  if (!attempt.valid()) attempt = std::async(std::launch::async, [url] { return std::make_unique<Connection>(url); });
  if (attempt.wait_for(Seconds(0.5)) != std::future_status::ready)
    throw DatabaseError(DatabaseError::Kind::unavailable, "the database does not answer");
  return attempt.get();
}

}  // namespace

Param::Param(double value) : text(fmt::format("{}", value)) {}

Param::Param(const std::vector<std::int64_t>& array) : text(fmt::format("{{{}}}", fmt::join(array, ","))) {}

const SqlText& Row::field(std::string_view column) const {
  const auto found = fields_.find(column);
  if (found == fields_.end()) throw std::logic_error(fmt::format("the statement has no column '{}'", column));
  return found->second;
}

const std::string& Row::text(std::string_view column) const {
  const SqlText& value = field(column);
  if (!value) throw std::logic_error(fmt::format("column '{}' is NULL", column));
  return *value;
}

Rows Transaction::run(std::string_view statement, std::initializer_list<Param> parameters) {
  static const Statements statements = read_statements();
  const auto sql = statements.find(statement);
  if (sql == statements.end()) throw std::logic_error(fmt::format("there is no statement '{}'", statement));
  std::vector<SqlText> values;
  for (const Param& parameter : parameters) values.push_back(parameter.text);
  Rows rows;
  for (SqlRow& row : connection_.execute(sql->second.sql, values, sql->second.is_prepared ? sql->first : ""))
    rows.emplace_back(std::move(row));
  return rows;
}

Rows Database::run(std::string_view statement, std::initializer_list<Param> parameters) {
  Rows rows;
  use([&](Connection& connection) { rows = Transaction(connection).run(statement, parameters); });
  return rows;
}

void Database::commit(const std::function<void(Transaction&)>& body) {
  use([&](Connection& connection) {
    Transaction transaction(connection);
    const Clock::time_point start = Clock::now();
    connection.transact([&] { body(transaction); });
    counters().add("fleet_database_transaction_seconds", since(start).count());
    for (const auto& action : transaction.after_commit_) action();
  });
}

void Database::use(const std::function<void(Connection&)>& work) {
  constexpr int kTries = 5;
  for (int tries = 1;; ++tries) {
    std::unique_ptr<Connection> connection = borrow();
    try {
      work(*connection);
      give_back(std::move(connection));
      return;
    } catch (const DatabaseError& error) {
      if (error.kind() == DatabaseError::Kind::unavailable) {
        const std::scoped_lock lock(mutex_);
        idle_.clear();  // They lead to the same server.
        failure_ = error.what();
      }
      if (error.kind() != DatabaseError::Kind::conflict || tries == kTries) throw;
    } catch (...) {
      give_back(std::move(connection));
      throw;
    }
  }
}

std::unique_ptr<Connection> Database::borrow() {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) {
    if (Clock::now() < failed_until_) throw DatabaseError(DatabaseError::Kind::unavailable, failure_);
    const bool has_failed = !failure_.empty();
    lock.unlock();
    try {
      auto connection = has_failed ? connect_briefly(url_) : std::make_unique<Connection>(url_);
      lock.lock();
      failure_.clear();
      return connection;
    } catch (const DatabaseError& error) {
      lock.lock();
      failure_ = error.what();
      failed_until_ = after(Seconds(0.25));
      throw;
    }
  }
  std::unique_ptr<Connection> connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

void Database::give_back(std::unique_ptr<Connection> connection) {
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(connection));
}

}  // namespace fleet
