#include "coordinator/db/connection.hpp"

#include <libpq-fe.h>

#include <pqxx/pqxx>
#include <set>
#include <string_view>

namespace fleet {
namespace {

using Kind = DatabaseError::Kind;

Kind kind_of(std::string_view sqlstate) {
  const std::string_view group = sqlstate.substr(0, 2);
  if (group.empty() || group == "08" || group == "53" || group == "57" || group == "58" || sqlstate == "25006" ||
      sqlstate == "25P03")
    return Kind::unavailable;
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

/// A cut network must show within a lease. What the URL itself says comes later, and so wins.
std::string with_timeouts(std::string url) {
  const bool is_uri = url.rfind("postgresql://", 0) == 0 || url.rfind("postgres://", 0) == 0;
  if (!is_uri && url.find('=') == std::string::npos) return url;
  std::string options;
  for (const char* option :
       {"connect_timeout=3", "keepalives_idle=2", "keepalives_interval=1", "tcp_user_timeout=3000"})
    options += std::string(option) + (is_uri ? "&" : " ");
  if (!is_uri) return options + url;
  const std::size_t query = url.find('?');
  if (query != std::string::npos && query + 1 < url.size()) return url.insert(query + 1, options);
  options.pop_back();
  return url.substr(0, query) + "?" + options;
}

// Every statement is written for an index, and a plan that is kept must not rest on a table being small today.
// Compiling one would take far longer than running it. The rest frees the locks of a coordinator that is cut off.
constexpr const char* kSessionSettings =
    "SET client_min_messages = error; SET enable_seqscan = off; SET jit = off;"
    "SET tcp_keepalives_idle = 2; SET tcp_keepalives_interval = 1; SET tcp_user_timeout = 4000";

using Values = std::vector<const char*>;
using Receive = std::function<void(const std::string&)>;

// 7.10 has replaced the ways to pass parameters and to listen, and 8 has dropped some of the old ones.
#if PQXX_VERSION_MAJOR * 100 + PQXX_VERSION_MINOR >= 710

pqxx::params as_parameters(const Values& values) {
  pqxx::params parameters;
  for (const char* value : values) value != nullptr ? parameters.append(pqxx::zview(value)) : parameters.append();
  return parameters;
}

pqxx::result run_text(pqxx::transaction_base& where, const std::string& sql, const Values& values) {
  return where.exec(sql, as_parameters(values));
}

pqxx::result run_prepared(pqxx::transaction_base& where, const std::string& name, const Values& values) {
  return where.exec(pqxx::prepped(name), as_parameters(values));
}

struct Receiver {
  Receiver(pqxx::connection& connection, const std::string& channel, Receive receive) {
    connection.listen(channel, [receive = std::move(receive)](pqxx::notification notification) {
      receive(std::string(notification.payload));
    });
  }
};

#else

pqxx::result run_text(pqxx::transaction_base& where, const std::string& sql, const Values& values) {
  return where.exec_params(sql, pqxx::prepare::make_dynamic_params(values));
}

pqxx::result run_prepared(pqxx::transaction_base& where, const std::string& name, const Values& values) {
  return where.exec_prepared(name, pqxx::prepare::make_dynamic_params(values));
}

class Receiver : public pqxx::notification_receiver {
 public:
  Receiver(pqxx::connection& connection, const std::string& channel, Receive receive)
      : pqxx::notification_receiver(connection, channel), receive_(std::move(receive)) {}

  void operator()(const std::string& payload, int /*backend*/) override { receive_(payload); }

 private:
  Receive receive_;
};

#endif

}  // namespace

struct Connection::State {
  explicit State(const std::string& url) : connection(with_timeouts(url)) {
    connection.set_client_encoding("UTF8");
    pqxx::nontransaction(connection).exec(kSessionSettings);
  }

  pqxx::result run(pqxx::transaction_base& where, const std::string& sql, const Values& values,
                   const std::string& name) {
    if (name.empty()) return values.empty() ? where.exec(sql) : run_text(where, sql, values);
    if (prepared.find(name) == prepared.end()) connection.prepare(name, sql);
    prepared.insert(name);
    return run_prepared(where, name, values);
  }

  pqxx::connection connection;
  pqxx::work* work = nullptr;
  std::set<std::string> prepared;
  std::unique_ptr<Receiver> receiver;
};

std::map<std::string, std::string> connection_variables(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(PQconninfoParse(url.c_str(), nullptr),
                                                                             PQconninfoFree);
  if (!options) throw DatabaseError(Kind::other, "the database's URL cannot be read");
  std::map<std::string, std::string> variables;
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->envvar != nullptr && option->val != nullptr) variables[option->envvar] = option->val;
  }
  return variables;
}

Connection::Connection(const std::string& url) : state_(translated([&] { return std::make_unique<State>(url); })) {}

Connection::~Connection() = default;

void Connection::transact(const std::function<void()>& body) {
  translated([&] {
    pqxx::work work(state_->connection);
    const auto forget = [](State* state) { state->work = nullptr; };
    const std::unique_ptr<State, decltype(forget)> under_way(state_.get(), forget);
    state_->work = &work;
    body();
    work.commit();
  });
}

std::vector<SqlRow> Connection::execute(const std::string& sql, const std::vector<SqlText>& parameters,
                                        const std::string& name) {
  Values values;
  values.reserve(parameters.size());
  for (const SqlText& parameter : parameters) {
    // libpq would cut the value short without a word.
    if (parameter && parameter->find('\0') != std::string::npos)
      throw DatabaseError(Kind::bad_data, "text cannot hold NUL");
    values.push_back(parameter ? parameter->c_str() : nullptr);
  }
  const pqxx::result result = translated([&] {
    if (state_->work != nullptr) return state_->run(*state_->work, sql, values, name);
    pqxx::nontransaction alone(state_->connection);
    return state_->run(alone, sql, values, name);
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
