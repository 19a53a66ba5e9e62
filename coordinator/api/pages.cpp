#include "coordinator/api/pages.hpp"

#include <algorithm>

#include "shared/base/digest.hpp"
#include "shared/base/embedded.hpp"

namespace fleet {

namespace embedded {
std::span<const EmbeddedFile> dashboard();
}

namespace {

constexpr const char* kPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

std::map<std::string, Response> prepare_files() {
  const std::map<std::string_view, std::string> types{
      {"css", "text/css"}, {"js", "text/javascript"}, {"svg", "image/svg+xml"}, {"html", "text/html"}};
  std::map<std::string, Response> files;
  for (const auto& [name, text] : embedded::dashboard()) {
    Response& file = files[std::string(name)] = {200, std::string(text),
                                                 types.at(name.substr(name.find('.') + 1)) + "; charset=utf-8"};
    file.headers = {{"Content-Security-Policy", kPolicy},
                    {"Cache-Control", "no-cache"},
                    {"ETag", '"' + sha256(text) + '"'},
                    {"Referrer-Policy", "same-origin"}};
  }
  return files;
}

/// The page names its files from where it was asked for, so a proxy may serve it under any path.
std::string place_page(std::string page, std::string_view target) {
  constexpr std::string_view kTop = "@TOP@";
  std::string way_up = "./";
  for (auto depth = std::ranges::count(target.substr(0, target.find('?')), '/'); depth > 1; --depth) way_up += "../";
  for (auto at = page.find(kTop); at != std::string::npos; at = page.find(kTop, at))
    page.replace(at, kTop.size(), way_up);
  return page;
}

}  // namespace

std::optional<Response> find_page(const RequestHead& head, const Target& target) {
  static const std::map<std::string, Response> files = prepare_files();
  const bool is_view = target.segments.empty() ||
                       contains({"runs", "commits", "history", "flaky", "fleet", "sign-in"}, target.segments.front());
  const auto file =
      files.find(is_view ? "index.html" : match_path("/assets/{name}", target.segments).value_or(Strings{""}).front());
  if (head.method != "GET" || file == files.end()) return std::nullopt;
  const Response& page = file->second;
  // A proxy that compresses it marks the tag as weak.
  const bool is_known = head.header("if-none-match").ends_with(page.headers.at("ETag"));
  if (is_known) return Response{304, "", page.content_type, {}, page.headers};
  return is_view ? Response{200, place_page(page.body, head.target), page.content_type, {}, page.headers} : page;
}

}  // namespace fleet
