#pragma once

#include "coordinator/github/mirror.hpp"
#include "shared/http/transport.hpp"

namespace fleet::github {

struct LfsObject {
  /// Of a file that points to it, for messages.
  std::string path;
  std::string digest;
  std::int64_t size = 0;
};

/// Nothing for content that is no pointer. Throws InputError for a pointer that cannot be followed.
std::optional<LfsObject> read_lfs_pointer(const std::string& path, std::string_view content);

/// The Git LFS server at a repository's own URL. A commit's .lfsconfig could send us anywhere, and so is not read.
/// Calls throw InputError for an object that the server does not have, and others for trouble that may pass.
class LfsServer {
 public:
  /// The most objects that one call of locate() takes.
  static constexpr std::size_t kBatchObjects = 100;

  struct Download {
    LfsObject object;
    std::string url;
    Strings headers;
  };

  LfsServer(const Mirror& mirror, std::stop_token stop) : mirror_(mirror), stop_(std::move(stop)) {}

  /// One for each object, which proves that the repository holds it.
  std::vector<Download> locate(const std::vector<LfsObject>& objects);
  /// The content, once its size and digest are found right.
  std::string fetch(const Download& download);

 private:
  Strings credential_for(const std::string& url) const;
  /// `secrets` are headers for the request's own origin alone.
  HttpReply send(HttpRequest request, Strings secrets);

  const Mirror& mirror_;
  std::stop_token stop_;
  HttpTransport transport_;
};

}  // namespace fleet::github
