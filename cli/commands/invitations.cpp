#include "cli/commands/invitations.hpp"

#include <unistd.h>

#include "cli/commands/outcome.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"

namespace fleet {

int show_invitations(const InvitationArgs& args, const Console& console) {
  Coordinator coordinator(Coordinator::Kind::remote, console);
  const Json reply =
      coordinator.api().get(args.pool.empty() ? "/invitations" : "/invitations?pool=" + url_encode(args.pool));
  std::vector<TableRow> rows{{"ID", "POOL", "AGENT", "INVITED BY", "EXPIRES"}};
  for (const Json& invitation : reply.at("invitations")) {
    const auto text = [&](const char* key) { return invitation.at(key).get<std::string>(); };
    rows.push_back(
        {text("id"), text("pool"), text("name").empty() ? "*" : text("name"), text("invited_by"), text("expires_at")});
  }
  return answer(console, reply,
                rows.size() == 1 ? "No invitation is open.\n" : Painter::for_descriptor(STDOUT_FILENO).table(rows));
}

int withdraw_invitation(const InvitationArgs& args, const Console& console) {
  if (args.id.empty()) throw InputError("give the id of the invitation, which `fleetctl invitations` lists");
  // The secret stays out of the URL, which proxies log.
  const std::string id = args.id.starts_with("invite_") ? sha256(args.id) : args.id;
  Coordinator(Coordinator::Kind::remote, console).api().exchange("DELETE", "/invitations/" + url_encode(id));
  return show_invitations(args, console);
}

}  // namespace fleet
