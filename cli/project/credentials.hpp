#pragma once

#include "cli/project/known_files.hpp"

namespace fleet {

/// What kind of secret a text holds, such as "a private key"; empty if none is seen.
std::string find_secret(std::string_view text);

/// The untracked files that look like credentials, by name or content, and the links to them; each with the reason.
/// Those that are `known` have been looked at before.
Variables find_credentials(const fs::path& root, const std::vector<ListedFile>& files, const KnownFiles& known,
                           const std::stop_token& stop);

}  // namespace fleet
