#include "coordinator/github/mirror.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "shared/base/digest.hpp"

namespace fleet::github {
namespace {

/// One name for each ref, so that "a" and "a/b" cannot collide after a rename.
std::string local_name(const std::string& ref) {
  return "refs/kept/" + sha256(ref).substr(0, 24);
}

[[noreturn]] void throw_refusal(const std::string& action, const Captured& result) {
  throw std::runtime_error(fmt::format("cannot {}: {}", action, abridged(trim(result.err), 600)));
}

}  // namespace

Mirror::Mirror(std::string url, Authorization authorize, std::stop_token stop)
    : url_(std::move(url)),
      authorize_(std::move(authorize)),
      stop_(std::move(stop)),
      folder_(fleet_home() / "git" / (sha256(url_).substr(0, 24) + (authorize_ ? ".git" : "-public.git"))) {
  create_private_directory(folder_.parent_path());
  FileLock lock(folder_.string() + ".lock");
  lock.lock(stop_);
  if (!fs::exists(folder_ / "objects")) output_of({"init", "--quiet", "--bare", "--template="});
  fs::last_write_time(folder_, fs::file_time_type::clock::now());  // For prune_mirrors().
}

std::string Mirror::fetch_ref(const std::string& ref) {
  if (const Captured fetched = fetch(fmt::format("+{}:{}", ref, local_name(ref))); !fetched.status.ok())
    throw_refusal(fmt::format("fetch {} of {}", ref, url_), fetched);
  return std::string(trim(output_of({"rev-parse", "--verify", local_name(ref) + "^{commit}"})));
}

void Mirror::fetch_commit(const std::string& commit, const std::string& ref) {
  if (!ref.empty() && !has(commit)) fetch(fmt::format("+{}:{}", ref, local_name(ref)));
  if (has(commit)) return;
  const Captured by_id = fetch(fmt::format("+{}:{}", commit, local_name("by id")));
  if (!by_id.status.ok()) fetch("+refs/heads/*:refs/branches/*");  // Not every server gives a commit by its id.
  if (!has(commit))
    throw_refusal(fmt::format("fetch commit {} of {}{}", commit, url_,
                              authorize_ ? "" : " without a credential (see the coordinator's 'private_submodules')"),
                  by_id);
}

std::optional<std::string> Mirror::merge_base(const std::string& one, const std::string& other) const {
  const Captured found = git({"merge-base", one, other});
  if (!found.status.ok() && found.status.code != 1) throw_refusal("find the merge base", found);
  return found.status.ok() ? std::optional(std::string(trim(found.out))) : std::nullopt;
}

std::int64_t Mirror::commit_time(const std::string& commit) const {
  return parse_integer(trim(output_of({"log", "-1", "--format=%ct", commit, "--"}))).value_or(0);
}

int Mirror::count_no_older(const std::string& commit) const {
  const std::string since = "--max-age=" + std::to_string(commit_time(commit));
  return static_cast<int>(parse_integer(trim(output_of({"rev-list", "--count", since, commit, "--"}))).value_or(0));
}

Strings Mirror::list_ancestors(const std::string& commit, std::size_t most) const {
  return split(output_of({"rev-list", "--first-parent", "--max-count=" + std::to_string(most), commit, "--"}), '\n');
}

std::vector<TreeEntry> Mirror::list(const std::string& commit) const {
  using EntryKind = TreeEntry::Kind;
  const std::map<std::string, EntryKind> kinds{
      {"100755", EntryKind::executable}, {"120000", EntryKind::link}, {"160000", EntryKind::submodule}};
  std::vector<TreeEntry> entries;
  for (const auto& line : split(output_of({"ls-tree", "-r", "-z", "--long", commit}), '\0')) {
    const std::size_t tab = line.find('\t');
    const Strings fields = split(line.substr(0, tab), ' ');
    entries.push_back({kinds.contains(fields.at(0)) ? kinds.at(fields.at(0)) : EntryKind::file, fields.at(2),
                       parse_integer(fields.at(3)).value_or(0), line.substr(tab + 1)});
  }
  return entries;
}

Strings Mirror::read_blobs(const Strings& objects) const {
  if (objects.empty()) return {};
  const std::string output = output_of({"cat-file", "--batch=%(objectsize)"}, join(objects, "\n") + '\n');
  Strings contents;
  for (std::size_t at = 0; contents.size() < objects.size();) {
    const std::size_t start = output.find('\n', at) + 1;
    const auto size = parse_integer(output.substr(at, start - 1 - at));
    if (!size) throw std::runtime_error(fmt::format("the copy of {} lacks object {}", url_, objects[contents.size()]));
    contents.push_back(output.substr(start, static_cast<std::size_t>(*size)));
    at = start + contents.back().size() + 1;
  }
  return contents;
}

Variables Mirror::submodule_urls(const std::string& commit) const {
  Variables keys;
  for (const auto& entry :
       split(git({"config", "--null", "--list", "--no-includes", "--blob", commit + ":.gitmodules"}).out, '\0'))
    keys[entry.substr(0, entry.find('\n'))] = entry.substr(entry.find('\n') + 1);
  Variables urls;
  for (const auto& [key, path] : keys) {
    const std::string url_key = key.substr(0, key.rfind('.')) + ".url";
    if (key.ends_with(".path") && keys.contains(url_key)) urls[join(split(path, '/'), "/")] = keys.at(url_key);
  }
  return urls;
}

Captured Mirror::git(const Strings& arguments, std::string_view input, const std::string& authorization) const {
  Variables variables = current_variables();
  std::erase_if(variables, [](const auto& each) {
    return each.first.starts_with("FLEET_") || (each.first.starts_with("GIT_") && !each.first.starts_with("GIT_SSL_"));
  });
  // The account's own settings and .netrc could bring other credentials, or lead elsewhere.
  variables["HOME"] = folder_.parent_path();
  variables.insert({{"GIT_DIR", folder_},
                    {"GIT_CONFIG_GLOBAL", "/dev/null"},
                    {"GIT_TERMINAL_PROMPT", "0"},
                    {"GIT_ALLOW_PROTOCOL", "http:https"},
                    {"GIT_HTTP_LOW_SPEED_LIMIT", "1"},
                    {"GIT_HTTP_LOW_SPEED_TIME", "120"}});
  if (!authorization.empty())
    variables.insert({{"GIT_CONFIG_COUNT", "1"},
                      {"GIT_CONFIG_KEY_0", "http.extraHeader"},
                      {"GIT_CONFIG_VALUE_0", "Authorization: " + authorization}});
  Command command{.argv = {"git", "-c", "credential.helper=", "-c", "gc.autoDetach=false"},
                  .variables = variables,
                  .ends_with_parent = true};
  if (url_.starts_with("http://127.0.0.1:")) command.argv.insert(command.argv.end(), {"-c", "http.proxy="});
  command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
  return capture(command, input, stop_);
}

std::string Mirror::output_of(const Strings& arguments, std::string_view input) const {
  Captured result = git(arguments, input);
  if (!result.status.ok()) throw_refusal(fmt::format("run git {} in the copy of {}", arguments.front(), url_), result);
  return std::move(result.out);
}

Captured Mirror::fetch(const std::string& refspec) {
  FileLock lock(folder_.string() + ".lock");
  lock.lock(stop_);
  return git({"fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--", url_, refspec}, {}, authorization());
}

bool Mirror::has(const std::string& commit) const {
  // A fetch that was cut off can leave a commit without its files.
  return git({"rev-list", "--quiet", "--objects", commit + "^{commit}", "--not", "--all"}).status.ok();
}

}  // namespace fleet::github
