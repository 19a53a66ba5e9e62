#pragma once

#include <functional>
#include <optional>
#include <stop_token>

#include "shared/base/process.hpp"

namespace fleet::github {

struct TreeEntry {
  enum class Kind : std::uint8_t { file, executable, link, submodule };

  Kind kind = Kind::file;
  std::string object;
  std::int64_t size = 0;
  std::string path;
};

/// A bare copy of a repository under FLEET_HOME. It is only a cache, and nothing in it is ever checked out or run.
/// What git refuses is thrown as a std::runtime_error.
class Mirror {
 public:
  /// Gives the value of an Authorization header. It reaches git through its environment alone.
  using Authorization = std::function<std::string()>;

  /// Without `authorize`, it is another copy, which holds only what anyone may read.
  Mirror(std::string url, Authorization authorize, std::stop_token stop);

  const std::string& url() const { return url_; }
  /// Empty for a copy that has no credential.
  std::string authorization() const { return authorize_ ? authorize_() : ""; }
  /// Returns the commit that the ref points to now.
  std::string fetch_ref(const std::string& ref);
  /// Unless it is here already. `ref` is where it is likely to be, or empty.
  void fetch_commit(const std::string& commit, const std::string& ref);

  /// Nothing for commits without a common ancestor.
  std::optional<std::string> merge_base(const std::string& one, const std::string& other) const;
  std::int64_t commit_time(const std::string& commit) const;
  /// Of a commit and its ancestors.
  int count_no_older(const std::string& commit) const;
  /// See RunRequest::ancestors.
  Strings list_ancestors(const std::string& commit, std::size_t most) const;
  /// All of a commit's files, links and submodules.
  std::vector<TreeEntry> list(const std::string& commit) const;
  Strings read_blobs(const Strings& objects) const;
  /// By path, as the commit's .gitmodules gives them.
  Variables submodule_urls(const std::string& commit) const;

 private:
  Captured git(const Strings& arguments, std::string_view input = {}, const std::string& authorization = {}) const;
  std::string output_of(const Strings& arguments, std::string_view input = {}) const;
  Captured fetch(const std::string& refspec);
  bool has(const std::string& commit) const;

  std::string url_;
  Authorization authorize_;
  std::stop_token stop_;
  fs::path folder_;
};

}  // namespace fleet::github
