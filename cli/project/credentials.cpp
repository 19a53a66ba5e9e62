#include "cli/project/credentials.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <fstream>
#include <set>

#include "shared/base/error.hpp"
#include "shared/base/glob.hpp"

namespace fleet {
namespace {

constexpr std::size_t kBytesSearched = 8U << 20U;
constexpr std::size_t kBytesToTellBinary = 4096;
/// Fewer make a placeholder, such as hf_xxxx.
constexpr std::size_t kLeastDistinctCharacters = 8;

struct TokenShape {
  std::string_view prefix;
  /// Of what follows, in letters, digits and `signs`.
  std::size_t least;
  std::size_t most;
  std::string_view signs;
  const char* kind;
};

constexpr auto kTokenShapes = std::to_array<TokenShape>({
    {"fleet_", 64, 64, "", "a gpufleet token"},
    {"invite_", 48, 48, "", "a gpufleet invitation"},
    {"ghp_", 36, 255, "", "a GitHub token"},
    {"gho_", 36, 255, "", "a GitHub token"},
    {"ghu_", 36, 255, "", "a GitHub token"},
    {"ghs_", 36, 255, "", "a GitHub token"},
    {"ghr_", 36, 255, "", "a GitHub token"},
    {"github_pat_", 60, 255, "_", "a GitHub token"},
    {"glpat-", 20, 255, "_-", "a GitLab token"},
    {"hf_", 34, 40, "", "a Hugging Face token"},
    {"AKIA", 16, 16, "", "an AWS key"},
    {"ASIA", 16, 16, "", "an AWS key"},
    {"AIza", 35, 35, "_-", "a Google key"},
    {"ya29.", 50, 2048, "_-", "a Google token"},
    {"AccountKey=", 86, 86, "+/", "an Azure key"},
    {"sk-", 48, 48, "", "an API key"},
    {"sk-proj-", 40, 255, "_-", "an API key"},
    {"sk-ant-", 40, 255, "_-", "an API key"},
    {"sk_live_", 24, 255, "", "an API key"},
    {"nvapi-", 60, 255, "_-", "an NVIDIA key"},
    {"xoxb-", 24, 255, "-", "a Slack token"},
    {"xoxp-", 24, 255, "-", "a Slack token"},
    {"pypi-AgE", 50, 2048, "_-", "a PyPI token"},
    {"npm_", 36, 36, "", "an npm token"},
    {"dckr_pat_", 27, 255, "_-", "a Docker token"},
    {"AGE-SECRET-KEY-1", 58, 58, "", "a private key"},
});

bool is_alphanumeric(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0;
}

/// An escape such as \n, \u003d or %3D, or a terminal's colour, ends in a letter or digit that is part of no word.
bool ends_in_escape(std::string_view text) {
  const auto has = [&](std::string_view lead, std::size_t count, std::string_view digits) {
    return text.size() >= count && text.substr(0, text.size() - count).ends_with(lead) &&
           text.find_first_not_of(digits, text.size() - count) == std::string_view::npos;
  };
  constexpr std::string_view kHex = "0123456789abcdefABCDEF";
  if (has("\\", 1, "0abfnrtv") || has("\\", 3, "01234567") || has("\\x", 2, kHex) || has("\\u", 4, kHex) ||
      has("%", 2, kHex) || has("%25", 2, kHex) || has("=", 2, kHex))
    return true;
  if (!text.ends_with('m') && !text.ends_with('K')) return false;
  text.remove_suffix(1);
  return text.substr(0, text.find_last_not_of("0123456789;") + 1).ends_with('[');
}

bool holds_token(std::string_view text, const TokenShape& shape) {
  for (std::size_t at = 0; (at = text.find(shape.prefix, at)) != std::string_view::npos; ++at) {
    if (at > 0 && (is_alphanumeric(text[at - 1]) || text[at - 1] == '_') && !ends_in_escape(text.substr(0, at)))
      continue;
    const std::string_view rest = text.substr(at + shape.prefix.size(), shape.most + 1);
    const std::string_view body(rest.begin(), std::ranges::find_if(rest, [&](char c) {
                                  return !is_alphanumeric(c) && shape.signs.find(c) == std::string_view::npos;
                                }));
    if (body.size() >= shape.least && body.size() <= shape.most && !body.ends_with("EXAMPLE") &&
        std::set<char>(body.begin(), body.end()).size() >= kLeastDistinctCharacters)
      return true;
  }
  return false;
}

/// Code that only speaks of the heading has no key after it. In JSON, the line's end is spelled out.
bool holds_private_key(std::string_view text) {
  constexpr std::ptrdiff_t kLeastKeyCharacters = 4;
  for (const std::string_view heading : {"PRIVATE KEY-----", "PRIVATE KEY BLOCK-----"}) {
    for (std::size_t at = 0; (at = text.find(heading, at)) != std::string_view::npos; ++at) {
      const std::size_t back = std::min<std::size_t>(at, 24);
      if (text.substr(at - back, back).find("-----BEGIN ") == std::string_view::npos) continue;
      std::string_view rest = text.substr(at + heading.size(), 256);
      const bool ends_line =
          rest.starts_with('\n') || rest.starts_with("\\n") || rest.starts_with("\\r") || rest.starts_with(" MI");
      while (rest.starts_with("\\n") || rest.starts_with("\\r")) rest.remove_prefix(2);
      // A notebook has a string for each line.
      if (rest.starts_with("\",\n")) rest.remove_prefix(std::min(rest.find('"', 1), rest.size() - 1) + 1);
      rest = trim(rest);
      if (ends_line && std::ranges::find_if_not(rest, is_alphanumeric) - rest.begin() >= kLeastKeyCharacters)
        return true;
    }
  }
  return text.starts_with("PuTTY-User-Key-File-");
}

/// The name of the file that an editor or a user made this one from; the same if it is no copy.
std::string name_of_original(const std::string& name) {
  if (name.size() > 2 && name.starts_with('#') && name.ends_with('#')) return name.substr(1, name.size() - 2);
  if (matches_glob(".?*.sw[op]", name)) return name.substr(1, name.rfind('.') - 1);
  static const Strings endings{"~", ".bak", ".backup", ".old", ".orig", ".save", ".tmp", " copy"};
  for (const auto& ending : endings) {
    if (name.ends_with(ending)) return name.substr(0, name.size() - ending.size());
  }
  if (matches_glob("*.~[0-9]*", name)) return name.substr(0, name.rfind(".~"));
  return matches_glob("*.[0-9]", name) ? name.substr(0, name.rfind('.')) : name;
}

bool is_named_like_credentials(const std::string& path) {
  static const Strings names = split(
      ".env .env.* .env-* .env_* *.env .envrc id_rsa* id_dsa* id_ecdsa* id_ed25519* .netrc _netrc .pypirc .npmrc "
      ".pgpass "
      ".my.cnf .htpasswd .git-credentials .vault-token .s3cfg .boto .dockercfg rclone.conf kubeconfig *.kubeconfig "
      "kaggle.json .modal.toml credentials .credentials *credentials.json credentials.toml credentials.y*ml secrets "
      ".secrets secrets.json secrets.toml secrets.y*ml client_secret*.json token.txt .token *.token *.key *.p12 *.pfx "
      "*.jks "
      "*.keystore *.keytab *.ppk *.kdbx *.tfstate *.tfstate.backup",
      ' ');
  static const Strings places = split(
      "**/.ssh/** **/.gnupg/** **/.aws/** **/.azure/** **/.config/gcloud/** **/.config/gh/hosts.yml **/.kube/config "
      "**/.docker/config.json **/huggingface/token **/huggingface/stored_tokens",
      ' ');
  static const Strings harmless = split("*example* *sample* *template* *.tmpl *.dist *.defaults *.pub *.py *.md", ' ');
  const std::string whole = lower(path);
  const std::string folder = whole.substr(0, whole.rfind('/') + 1);
  bool matches = false;
  for (std::string name = whole.substr(folder.size()), last; name != last; name = name_of_original(last)) {
    if (matches_any_glob(harmless, name)) return false;
    matches = matches || matches_any_glob(names, name) || matches_any_glob(places, folder + name);
    last = name;
  }
  return matches;
}

/// Empty for a binary file, and for one that cannot be read, which the snapshot reports.
std::string read_text_to_search(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  for (std::string piece(kBytesToTellBinary, '\0'); file && bytes.size() < kBytesSearched;) {
    file.read(piece.data(), std::ssize(piece));
    const bool is_first = bytes.empty();
    bytes.append(piece, 0, static_cast<std::size_t>(file.gcount()));
    if (is_first && decode_text_file(bytes).find('\0') != std::string::npos) return {};
  }
  return decode_text_file(bytes);
}

}  // namespace

std::string find_secret(std::string_view text) {
  if (holds_private_key(text)) return "a private key";
  for (const TokenShape& shape : kTokenShapes) {
    if (holds_token(text, shape)) return shape.kind;
  }
  return {};
}

Variables find_credentials(const fs::path& root, const std::vector<ListedFile>& files, const KnownFiles& known,
                           const std::stop_token& stop) {
  Variables found;
  Variables links;
  std::set<std::string_view> untracked;
  for (const ListedFile& file : files) {
    if (stop.stop_requested()) throw Stopped();
    const std::string& path = file.path;
    if (std::error_code broken; file.stamp.is_link())
      links[path] = fs::canonical(root / path, broken).lexically_relative(root);
    if (file.stamp.is_link() || file.is_tracked) continue;
    untracked.insert(untracked.end(), path);
    if (!known.digest_of(file).empty()) continue;
    const std::string kind =
        is_named_like_credentials(path) ? "by its name" : find_secret(read_text_to_search(root / path));
    if (!kind.empty()) found[path] = kind;
  }
  for (const auto& [link, target] : links) {
    if (untracked.contains(target) && is_named_like_credentials(link))
      found.emplace(target, "as " + link + " leads to it");
  }
  for (const auto& [link, target] : links) {
    if (found.contains(target)) found[link] = "a link to " + target;
  }
  return found;
}

}  // namespace fleet
