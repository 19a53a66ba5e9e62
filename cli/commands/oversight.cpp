// Commands for those who answer for a fleet: quarantine and audit.

#include <fmt/core.h>

#include "cli/commands/outcome.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

/// Each column is a heading and a JSON pointer into an item.
int print_listing(const Console& console, const Json& reply, const char* key,
                  const std::vector<std::pair<const char*, const char*>>& columns, const char* if_empty) {
  std::vector<TableRow> rows(1);
  for (const auto& [heading, pointer] : columns) rows.front().emplace_back(heading);
  for (const Json& item : reply.at(key)) {
    TableRow& row = rows.emplace_back();
    for (const auto& [heading, pointer] : columns) {
      const Json& value = item.at(Json::json_pointer(pointer));
      row.emplace_back(join(split(value.is_string() ? value.get<std::string>() : dump_json(value), '\n'), " "));
    }
  }
  return answer(console, reply, rows, if_empty);
}

int print_quarantines(const Console& console, const Json& reply) {
  return print_listing(console, reply, "quarantines",
                       {{"ID", "/id"},
                        {"AGENT", "/card/agent"},
                        {"POOL", "/pool"},
                        {"DEVICE", "/card/device"},
                        {"MODEL", "/card/product"},
                        {"SINCE", "/since"},
                        {"EVIDENCE", "/evidence"}},
                       "No device is quarantined.\n");
}

}  // namespace

int list_quarantines(const QuarantineArgs& /*args*/, const Console& console) {
  return print_quarantines(console, Coordinator(Coordinator::Kind::remote, console).api().get("/quarantines"));
}

int add_quarantine(const QuarantineArgs& args, const Console& console) {
  const std::string route =
      fmt::format("/agents/{}/quarantine?pool={}", url_encode(args.agent), url_encode(args.pool_or_default()));
  return print_quarantines(console, Coordinator(Coordinator::Kind::remote, console).api().post(route, args.ailment));
}

int release_quarantine(const QuarantineArgs& args, const Console& console) {
  const std::string route = fmt::format("/quarantines/{}", args.id);
  return print_quarantines(console,
                           parse_json(Coordinator(Coordinator::Kind::remote, console).api().exchange("DELETE", route)));
}

int show_audit(const AuditArgs& args, const Console& console) {
  std::string route = fmt::format("/audit?limit={}", args.limit);
  if (!args.actor.empty()) route += "&actor=" + url_encode(args.actor);
  if (!args.action.empty()) route += "&action=" + url_encode(args.action);
  if (args.before) route += fmt::format("&before={}", *args.before);
  return print_listing(console, Coordinator(args, console).api().get(route), "entries",
                       {{"ID", "/id"},
                        {"TIME", "/time"},
                        {"ACTOR", "/actor"},
                        {"FROM", "/address"},
                        {"ACTION", "/action"},
                        {"SUBJECT", "/subject"}},
                       "There is no such entry.\n");
}

}  // namespace fleet
