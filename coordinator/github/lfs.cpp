#include "coordinator/github/lfs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/github/events.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"
#include "shared/snapshot/manifest.hpp"

namespace fleet::github {
namespace {

constexpr Seconds kLfsSilence{60};
constexpr int kMostLfsRedirects = 5;

std::string cannot_fetch(const LfsObject& object, const std::string& cause) {
  return fmt::format("cannot fetch '{}' from Git LFS: {}", abridged(object.path, 300), abridged(cause, 400));
}

Json lfs_body_of(const HttpReply& reply) {
  try {
    return parse_json(reply.body);
  } catch (const InputError&) {
    return {};
  }
}

/// An address is never shown, since it may be signed.
LfsServer::Download read_download(const LfsObject& object, const Json& answer) {
  if (const std::int64_t code = number_at(answer, "/error/code"); code != 0) {
    const std::string message = cannot_fetch(object, fmt::format("{} {}", code, text_at(answer, "/error/message")));
    if (code == 404 || code == 410 || code == 422) throw InputError(message);
    throw std::runtime_error(message);
  }
  LfsServer::Download download{object, text_at(answer, "/actions/download/href")};
  if (download.url.empty()) throw std::runtime_error(cannot_fetch(object, "the server gives no address for it"));
  const Json headers = answer.value("/actions/download/header"_json_pointer, Json());
  for (const auto& [name, value] : headers.items()) {
    download.headers.push_back(name + ": " + text_at(value, ""));
    if (download.headers.back().find_first_of("\r\n") != std::string::npos)
      throw std::runtime_error(cannot_fetch(object, "the server asks for a header of several lines"));
  }
  return download;
}

}  // namespace

std::optional<LfsObject> read_lfs_pointer(const std::string& path, std::string_view content) {
  const std::optional<std::string> digest = parse_lfs_pointer(content);
  if (!digest) return std::nullopt;
  LfsObject object{path, *digest, -1};
  for (const auto& line : split(decode_text_file(content), '\n')) {
    if (line.starts_with("ext-")) throw InputError(cannot_fetch(object, "it needs an extension of git-lfs"));
    if (line.starts_with("size ")) object.size = parse_integer(line.substr(line.find(' ') + 1)).value_or(-1);
  }
  if (object.size < 0) throw InputError(cannot_fetch(object, "its pointer gives no size"));
  return object;
}

std::vector<LfsServer::Download> LfsServer::locate(const std::vector<LfsObject>& objects) {
  Json wanted{{"operation", "download"}, {"transfers", Strings{"basic"}}};
  for (const LfsObject& object : objects) wanted["objects"].push_back({{"oid", object.digest}, {"size", object.size}});
  const std::string body = dump_json(wanted);
  const std::string url = mirror_.url() + (mirror_.url().ends_with(".git") ? "" : ".git") + "/info/lfs/objects/batch";
  const Strings headers{"Accept: application/vnd.git-lfs+json", "Content-Type: application/vnd.git-lfs+json"};
  const HttpReply reply = send({"POST", url, headers, body}, credential_for(url));
  const Json answers = lfs_body_of(reply);
  if (reply.status != 200 || !answers.contains("objects")) {
    throw std::runtime_error(cannot_fetch(
        objects.front(), fmt::format("{} answered {} {}", url, reply.status, text_at(answers, "/message"))));
  }
  std::map<std::string, Json> by_digest;
  for (const Json& answer : answers["objects"]) by_digest[text_at(answer, "/oid")] = answer;
  std::vector<Download> downloads;
  for (const LfsObject& object : objects) {
    const Json& answer = by_digest[object.digest];
    Download& download = downloads.emplace_back(read_download(object, answer));
    const auto authorizes = [](const std::string& header) { return lower(header).starts_with("authorization:"); };
    if (answer.value("authenticated", Json()) != true && std::ranges::none_of(download.headers, authorizes))
      std::ranges::copy(credential_for(download.url), std::back_inserter(download.headers));
  }
  return downloads;
}

std::string LfsServer::fetch(const Download& download) {
  const LfsObject& object = download.object;
  // One byte too many shows a pointer that understates, without fetching all that it hides.
  const Strings range = object.size > 0 ? Strings{fmt::format("Range: bytes=0-{}", object.size)} : Strings{};
  HttpReply reply = send({"GET", download.url, range}, download.headers);
  if (reply.status != 200 && reply.status != 206)
    throw std::runtime_error(cannot_fetch(object, fmt::format("its store answered {}", reply.status)));
  if (std::ssize(reply.body) != object.size || sha256(reply.body) != object.digest)
    throw std::runtime_error(cannot_fetch(object, "what came has another size or SHA-256 than its pointer gives"));
  return std::move(reply.body);
}

Strings LfsServer::credential_for(const std::string& url) const {
  const std::string authorization = origin_of(url) == origin_of(mirror_.url()) ? mirror_.authorization() : "";
  return authorization.empty() ? Strings{} : Strings{"Authorization: " + authorization};
}

HttpReply LfsServer::send(HttpRequest request, Strings secrets) {
  const std::string origin = origin_of(request.url);
  for (int redirects = 0;; ++redirects) {
    if (!request.url.starts_with("https://") &&
        !(request.url.starts_with("http://") && mirror_.url().starts_with("http://")))
      throw std::runtime_error("the Git LFS server of " + mirror_.url() + " points to an address that is not HTTPS");
    if (origin_of(request.url) != origin) secrets.clear();
    HttpRequest whole = request;
    whole.headers.insert(whole.headers.end(), secrets.begin(), secrets.end());
    HttpReply reply;
    try {
      reply = transport_.send(whole, kLfsSilence, stop_);
    } catch (const NoReply& error) {
      throw std::runtime_error(fmt::format("cannot reach Git LFS for {}: {}", mirror_.url(), error.what()));
    }
    const std::string location = reply.header("location");
    if (reply.status / 100 != 3 || location.empty() || redirects == kMostLfsRedirects) return reply;
    request.url = location.starts_with('/') ? origin_of(request.url) + location : location;
  }
}

}  // namespace fleet::github
