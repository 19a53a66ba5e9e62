#pragma once

#include <string>
#include <string_view>

// The only ways in which a user's text enters Markdown. As code it can be no link, HTML, mention or reference.

namespace fleet {

/// On one line, of about `limit` bytes at most. It may stand in a table.
std::string code_span(std::string_view text, std::size_t limit = 120);
/// Whole lines, each ended.
std::string code_block(std::string_view text, std::size_t limit = 2000);

}  // namespace fleet
