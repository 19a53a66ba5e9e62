#include "shared/config/picking.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "shared/base/error.hpp"

namespace fleet {

bool Picker::Pattern::matches(const std::string& name) const {
  return is_name ? text == name : fnmatch(text.c_str(), name.c_str(), 0) == 0;
}

Picker::Picker(const Strings& patterns, std::string_view kind, const Strings& known) {
  const std::set<std::string> names(known.begin(), known.end());
  for (const std::string& given : patterns) {
    // A name may itself hold brackets, or begin with "!".
    const bool takes_away = given.starts_with('!') && !names.contains(given);
    const std::string text = given.substr(takes_away ? 1 : 0);
    const Pattern& pattern = patterns_.emplace_back(Pattern{text, takes_away, names.contains(text)});
    const auto matches = [&](const std::string& name) { return pattern.matches(name); };
    if (!pattern.is_name && std::ranges::none_of(names, matches))
      throw InputError(unknown_name(kind, text, {names.begin(), names.end()}));
  }
}

bool Picker::picks(const Strings& names) const {
  bool is_picked = std::ranges::all_of(patterns_, &Pattern::takes_away);
  for (const Pattern& pattern : patterns_) {
    if (std::ranges::any_of(names, [&](const std::string& name) { return pattern.matches(name); }))
      is_picked = !pattern.takes_away;
  }
  return is_picked;
}

}  // namespace fleet
