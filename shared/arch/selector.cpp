#include "shared/arch/selector.hpp"

#include <algorithm>

namespace fleet {
namespace {

/// "SM_90", "sm90" and "sm-90" are one name.
std::string folded(std::string_view name) {
  std::string text = lower(trim(name));
  std::erase_if(text, [](char c) { return c == '_' || c == '-' || c == ' '; });
  return text;
}

struct Spelling {
  std::string written;
  std::string canonical;
};

std::vector<Spelling> list_spellings() {
  std::vector<Spelling> spellings;
  for (const Arch& arch : arch_table()) {
    spellings.push_back({arch.name, arch.name});
    spellings.push_back({name_of(arch.vendor), name_of(arch.vendor)});
    for (const auto& family : arch.families) spellings.push_back({family, family});
    for (const auto& alias : arch.aliases) spellings.push_back({alias, arch.name});
  }
  for (const Card& card : card_table()) spellings.push_back({card.name, card.name});
  spellings.push_back({"ada-lovelace", "ada"});
  spellings.push_back({std::string(kNativeSelector), std::string(kNativeSelector)});
  return spellings;
}

/// NVIDIA arches of the next few generations can be named before the table knows them.
bool is_future_nvidia(std::int64_t version) {
  const int newest = std::ranges::max(arch_table(), {}, &Arch::compute_capability).compute_capability;
  return version / 10 > newest / 10 && version < 200;
}

bool is_member(const Arch& arch, std::string_view group) {
  // An arch that only a newer agent knows has the vendor of a CPU.
  return contains(arch.families, group) || (arch.vendor != Vendor::cpu && group == name_of(arch.vendor));
}

}  // namespace

std::string canonical_selector(std::string_view name) {
  static const std::vector<Spelling> spellings = list_spellings();
  const std::string wanted = folded(name);
  Strings valid;
  for (const auto& spelling : spellings) {
    if (folded(spelling.written) == wanted) return spelling.canonical;
    valid.push_back(spelling.written);
  }
  const auto version = wanted.starts_with("sm") ? parse_integer(wanted.substr(2)) : std::nullopt;
  if (version && is_future_nvidia(*version)) return "sm_" + std::to_string(*version);
  if (const auto unlisted = find_arch(lower(trim(name))); unlisted && unlisted->vendor != Vendor::nvidia)
    return unlisted->name;
  throw InputError(unknown_name("arch", name, valid));
}

bool is_card(std::string_view selector) {
  return std::ranges::find(card_table(), selector, &Card::name) != card_table().end();
}

std::vector<Arch> arches_of(std::string_view selector) {
  const auto card = std::ranges::find(card_table(), selector, &Card::name);
  if (const auto arch = find_arch(card != card_table().end() ? card->arch : selector)) return {*arch};
  std::vector<Arch> members;
  for (const Arch& arch : arch_table()) {
    if (is_member(arch, selector)) members.push_back(arch);
  }
  return members;
}

bool selects(std::string_view selector, const Arch& arch, std::string_view card) {
  return selector == arch.name || selector == card || is_member(arch, selector) ||
         (selector == kNativeSelector && arch.vendor != Vendor::cpu);
}

}  // namespace fleet
