#include "shared/http/transport.hpp"

#include <curl/curl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "shared/base/error.hpp"
#include "shared/base/version.hpp"

namespace fleet {
namespace {

std::size_t collect_body(char* data, std::size_t /*size*/, std::size_t count, void* reply) {
  static_cast<HttpReply*>(reply)->body.append(data, count);
  return count;
}

std::size_t collect_header(char* data, std::size_t /*size*/, std::size_t count, void* reply) {
  const std::string_view line(data, count);
  if (const auto colon = line.find(':'); colon != std::string_view::npos)
    static_cast<HttpReply*>(reply)->headers[lower(line.substr(0, colon))] = trim(line.substr(colon + 1));
  return count;
}

bool is_one_word(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) { return std::isgraph(c) != 0; });
}

/// The host's certificate authorities, unless libcurl's own are there. The archive's libcurl was built for no host.
const char* find_authorities() {
  const char* built_in = curl_version_info(CURLVERSION_NOW)->cainfo;
  if (built_in == nullptr || access(built_in, R_OK) == 0) return nullptr;
  for (const char* file :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (access(file, R_OK) == 0) return file;
  }
  return nullptr;
}

}  // namespace

/// Goes through libcurl's multi interface, because only that can be woken from another thread.
struct HttpTransport::Handles {
  CURLcode perform(Seconds silence, const std::stop_token& stop) const {
    CURLM* multi = owner.get();
    const std::stop_callback wake(stop, [multi] { curl_multi_wakeup(multi); });
    curl_multi_add_handle(multi, easy.get());
    int running = 1;
    // libcurl's own test averages over several seconds, in which a lease could run out.
    curl_off_t moved = 0;
    Deadline give_up = after(silence);
    while (!stop.stop_requested() && curl_multi_perform(multi, &running) == CURLM_OK && running > 0) {
      if (const curl_off_t now = count_bytes(); std::exchange(moved, now) != now) give_up = after(silence);
      if (Clock::now() > give_up) break;
      curl_multi_poll(multi, nullptr, 0, 200, nullptr);
    }
    int queued = 0;
    const CURLMsg* done = curl_multi_info_read(multi, &queued);
    const CURLcode code = done != nullptr ? done->data.result : CURLE_OPERATION_TIMEDOUT;
    curl_multi_remove_handle(multi, easy.get());
    return code;
  }

  curl_off_t count_bytes() const {
    curl_off_t sent = 0;
    curl_off_t received = 0;
    curl_easy_getinfo(easy.get(), CURLINFO_SIZE_UPLOAD_T, &sent);
    curl_easy_getinfo(easy.get(), CURLINFO_SIZE_DOWNLOAD_T, &received);
    return sent + received;
  }

  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> owner{curl_multi_init(), curl_multi_cleanup};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy{curl_easy_init(), curl_easy_cleanup};
};

HttpTransport::HttpTransport() {
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (initialised != CURLE_OK) throw std::runtime_error(curl_easy_strerror(initialised));
  handles_ = std::make_unique<Handles>();
}

HttpTransport::~HttpTransport() = default;

HttpReply HttpTransport::send(const HttpRequest& request, Seconds silence, const std::stop_token& stop) {
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(curl_slist_append(nullptr, "Expect:"),
                                                                      curl_slist_free_all);
  for (const auto& header : request.headers) headers.reset(curl_slist_append(headers.release(), header.c_str()));
  HttpReply reply;
  std::array<char, CURL_ERROR_SIZE> detail{};

  CURL* easy = handles_->easy.get();
  curl_easy_reset(easy);
  curl_easy_setopt(easy, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(easy, CURLOPT_USERAGENT, fmt::format("gpufleet/{}", version()).c_str());
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, 10L);
  if (std::string authority(request.authority); !authority.empty()) {
    curl_blob blob{authority.data(), authority.size(), CURL_BLOB_COPY};
    curl_easy_setopt(easy, CURLOPT_CAINFO_BLOB, &blob);
    curl_easy_setopt(easy, CURLOPT_CAPATH, nullptr);
  } else if (static const char* const file = find_authorities(); file != nullptr) {
    curl_easy_setopt(easy, CURLOPT_CAINFO, file);
  }
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, collect_body);
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, &reply);
  curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, collect_header);
  curl_easy_setopt(easy, CURLOPT_HEADERDATA, &reply);
  curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, detail.data());
  curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, request.once ? 1L : 0L);
  if (const std::string host = request.url.substr(request.url.find("//") + 2);
      host.starts_with("127.0.0.1:") || host.starts_with("localhost:"))
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
  if (request.method == "POST" || request.method == "PATCH") {
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
  }

  const CURLcode code = handles_->perform(silence, stop);
  curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, nullptr);
  if (code != CURLE_OK && stop.stop_requested()) throw Stopped();
  if (code == CURLE_PEER_FAILED_VERIFICATION)
    throw NoReply(fmt::format("{}; FLEET_CA_FILE names a private authority", detail.data()));
  if (code != CURLE_OK) throw NoReply(detail[0] != 0 ? detail.data() : curl_easy_strerror(code));
  long status = 0;
  curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
  reply.status = static_cast<int>(status);
  return reply;
}

std::string require_url(std::string_view what, std::string_view url) {
  url = trim(url);
  while (url.ends_with('/')) url.remove_suffix(1);
  if (!url.starts_with("http://") && !url.starts_with("https://"))
    throw InputError(fmt::format("{} must start with http:// or https://, not '{}'", what, url));
  if (!is_one_word(url)) throw InputError(fmt::format("{} has spaces or control characters in it", what));
  return std::string(url);
}

std::string require_token(std::string_view what, std::string_view token) {
  if (!is_one_word(trim(token))) throw InputError(fmt::format("{} has spaces or control characters in it", what));
  return std::string(trim(token));
}

std::string origin_of(const std::string& url) {
  return lower(url.substr(0, url.find('/', url.find("//") + 2)));
}

std::string url_encode(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    encoded += std::isalnum(byte) != 0 || c == '-' || c == '_' ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

}  // namespace fleet
