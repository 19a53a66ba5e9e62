#include "coordinator/db/connection.hpp"

#include <pqxx/pqxx>

namespace fleet {
namespace {

using Kind = DatabaseError::Kind;

Kind kind_of(const std::string& sqlstate) {
  const std::string group = sqlstate.substr(0, 2);
  if (group.empty() || group == "08" || group == "53" || group == "57") return Kind::unavailable;
  if (group == "40") return Kind::conflict;
  return group == "22" ? Kind::bad_data : Kind::other;
}

template <typename Action>
auto translated(Action action) {
  try {
    return action();
  } catch (const pqxx::transaction_rollback& error) {
    throw DatabaseError(Kind::conflict, error.what());
  } catch (const pqxx::sql_error& error) {
    throw DatabaseError(kind_of(error.sqlstate()), error.what());
  } catch (const pqxx::failure& error) {
    throw DatabaseError(Kind::unavailable, error.what());
  }
}

class Receiver : public pqxx::notification_receiver {
 public:
  Receiver(pqxx::connection& connection, const std::string& channel, std::function<void(const std::string&)> receive)
      : pqxx::notification_receiver(connection, channel), receive_(std::move(receive)) {}

  void operator()(const std::string& payload, int /*backend*/) override { receive_(payload); }

 private:
  std::function<void(const std::string&)> receive_;
};

}  // namespace

struct Connection::State {
  explicit State(const std::string& url) : connection(url) {
    connection.set_client_encoding("UTF8");
    // Planning is all that these small statements cost; compiling them would take far longer than running them.
    pqxx::nontransaction(connection).exec("SET client_min_messages = error; SET jit = off");
  }

  pqxx::connection connection;
  pqxx::work* work = nullptr;
  std::unique_ptr<Receiver> receiver;
};

Connection::Connection(const std::string& url) : state_(translated([&] { return std::make_unique<State>(url); })) {}

Connection::~Connection() = default;

void Connection::transact(const std::function<void()>& body) {
  translated([&] {
    pqxx::work work(state_->connection);
    state_->work = &work;
    body();
    work.commit();
  });
}

std::vector<SqlRow> Connection::execute(const std::string& sql, const std::vector<SqlText>& parameters) {
  std::vector<const char*> values;
  values.reserve(parameters.size());
  for (const SqlText& parameter : parameters) {
    // libpq would cut the value short without a word.
    if (parameter && parameter->find('\0') != std::string::npos)
      throw DatabaseError(Kind::bad_data, "text cannot hold NUL");
    values.push_back(parameter ? parameter->c_str() : nullptr);
  }
  const pqxx::result result = translated([&] {
    return values.empty() ? state_->work->exec(sql)
                          : state_->work->exec_params(sql, pqxx::prepare::make_dynamic_params(values));
  });
  std::vector<SqlRow> rows;
  for (const auto& found : result) {
    SqlRow& row = rows.emplace_back();
    for (const auto& field : found)
      row[field.name()] = field.is_null() ? SqlText() : std::string(field.c_str(), field.size());
  }
  return rows;
}

void Connection::listen(const std::string& channel, std::function<void(const std::string&)> receive) {
  state_->receiver =
      translated([&] { return std::make_unique<Receiver>(state_->connection, channel, std::move(receive)); });
}

void Connection::await_notifications(long milliseconds) {
  translated([&] { return state_->connection.await_notification(milliseconds / 1000, milliseconds % 1000 * 1000); });
}

}  // namespace fleet
