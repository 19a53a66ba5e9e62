#pragma once

#include <chrono>
#include <concepts>
#include <initializer_list>
#include <mutex>
#include <string_view>
#include <type_traits>

#include "coordinator/db/connection.hpp"
#include "shared/base/names.hpp"
#include "shared/base/time.hpp"

namespace fleet {

/// A bound parameter. Its constructors are implicit, so that a list of them reads as the values do.
struct Param {
  Param(std::string value) : text(std::move(value)) {}
  Param(const char* value) : text(value) {}
  Param(std::nullopt_t /*null*/) {}
  Param(double value);
  Param(const std::vector<std::int64_t>& array);
  template <std::integral Integer>
  Param(Integer value) : text(std::to_string(value)) {}
  template <NamedEnum Enum>
  Param(Enum value) : text(name_of(value)) {}
  template <typename T>
  Param(const std::optional<T>& value) : text(value ? Param(*value).text : std::nullopt) {}

  SqlText text;
};

/// Asking for a column that is missing, or NULL where a value is wanted, is a logic error.
class Row {
 public:
  explicit Row(SqlRow fields) : fields_(std::move(fields)) {}

  const SqlText& field(std::string_view column) const;
  const std::string& text(std::string_view column) const;
  std::int64_t integer(std::string_view column) const { return std::stoll(text(column)); }
  int count(std::string_view column) const { return std::stoi(text(column)); }
  double real(std::string_view column) const { return std::stod(text(column)); }
  bool boolean(std::string_view column) const { return text(column) == "t"; }
  template <NamedEnum Enum>
  Enum named(std::string_view column) const {
    return parse_name<Enum>(column, text(column));
  }

 private:
  SqlRow fields_;
};

using Rows = std::vector<Row>;

class Transaction {
 public:
  explicit Transaction(Connection& connection) : connection_(connection) {}

  /// Runs a statement of coordinator/sql, named as "file.statement".
  Rows run(std::string_view statement, std::initializer_list<Param> parameters = {});
  void run_script(const std::string& sql) { connection_.execute(sql, {}); }
  /// For what must not happen twice, or for work that is undone: counting and logging.
  void after_commit(std::function<void()> action) { after_commit_.push_back(std::move(action)); }

 private:
  friend class Database;

  Connection& connection_;
  std::vector<std::function<void()>> after_commit_;
};

/// A pool of connections, safe to share between threads.
class Database {
 public:
  explicit Database(std::string url) : url_(std::move(url)) {}

  /// Returns once the work is committed. `body` runs again after a deadlock, so it may change nothing else.
  template <typename Body, typename... Arguments>
  auto transact(Body body, const Arguments&... arguments) {
    using Result = std::invoke_result_t<Body, Transaction&, const Arguments&...>;
    if constexpr (std::is_void_v<Result>) {
      commit([&](Transaction& transaction) { body(transaction, arguments...); });
    } else {
      Result result{};
      commit([&](Transaction& transaction) { result = body(transaction, arguments...); });
      return result;
    }
  }

  /// One statement, which commits by itself. That saves two trips to the server.
  Rows run(std::string_view statement, std::initializer_list<Param> parameters = {});

  const std::string& url() const { return url_; }

 private:
  void commit(const std::function<void(Transaction&)>& body);
  void use(const std::function<void(Connection&)>& work);
  std::unique_ptr<Connection> borrow();
  void give_back(std::unique_ptr<Connection> connection);

  std::string url_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_;
  /// After a failure to connect, callers share it for a moment, and do not each wait for their own.
  std::string failure_;
  Clock::time_point failed_until_;
};

}  // namespace fleet
