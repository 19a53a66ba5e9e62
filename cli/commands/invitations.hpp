#pragma once

#include "cli/commands/commands.hpp"

namespace fleet {

struct InvitationArgs {
  /// Empty for all.
  std::string pool;
  /// Or the invitation itself.
  std::string id;
};
int show_invitations(const InvitationArgs& args, const Console& console);
int withdraw_invitation(const InvitationArgs& args, const Console& console);

}  // namespace fleet
