#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

// The only door to libpqxx. It is compiled as C++17, unless libpqxx needs more.

namespace fleet {

class DatabaseError : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t { unavailable, conflict, bad_data, other };

  DatabaseError(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

/// A value in Postgres's text form, or NULL.
using SqlText = std::optional<std::string>;
using SqlRow = std::map<std::string, SqlText, std::less<>>;

/// The variables that lead Postgres's own programs to a database, without a password on their command line.
std::map<std::string, std::string> connection_variables(const std::string& url);

/// Every method throws DatabaseError. Drop the connection after one that says `unavailable`.
class Connection {
 public:
  explicit Connection(const std::string& url);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  /// Commits if `body` returns, and rolls back if it throws.
  void transact(const std::function<void()>& body);
  /// Outside transact(), it commits by itself. Without parameters, `sql` may hold several statements. Given a name, its
  /// plan is kept.
  std::vector<SqlRow> execute(const std::string& sql, const std::vector<SqlText>& parameters,
                              const std::string& name = {});

  void listen(const std::string& channel, std::function<void(const std::string&)> receive);
  void await_notifications(long milliseconds);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fleet
