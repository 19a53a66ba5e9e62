#include "shared/http/client.hpp"

#include <curl/curl.h>
#include <fmt/core.h>

#include <array>
#include <cctype>
#include <cmath>

#include "shared/base/json.hpp"
#include "shared/base/version.hpp"

namespace fleet {
namespace {

struct Reply {
  long status = 0;
  std::string body;
};

std::size_t collect(char* data, std::size_t /*size*/, std::size_t count, void* body) {
  static_cast<std::string*>(body)->append(data, count);
  return count;
}

std::string error_in(const Reply& reply) {
  const Json body = Json::parse(reply.body.substr(0, 65536), nullptr, false);
  if (body.is_object() && body.contains("error") && body["error"].is_string()) return body["error"];
  return fmt::format("HTTP {}: {}", reply.status, abridged(trim(reply.body), 200));
}

}  // namespace

/// Goes through libcurl's multi interface, because only that can be woken from another thread.
class ApiClient::Connection {
 public:
  Reply send(const char* method, const std::string& url, const Strings& headers, const std::string& body,
             const CallOptions& options) {
    std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> list(nullptr, curl_slist_free_all);
    for (const auto& header : headers) list.reset(curl_slist_append(list.release(), header.c_str()));
    Reply reply;
    std::array<char, CURL_ERROR_SIZE> detail{};

    CURL* easy = easy_.get();
    curl_easy_reset(easy);
    curl_easy_setopt(easy, CURLOPT_URL, url.c_str());
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, list.get());
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, 10L);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, std::lround(std::ceil(options.silence.count())));
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, &reply.body);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, detail.data());
    if (url.starts_with("http://127.0.0.1:") || url.starts_with("http://localhost:"))
      curl_easy_setopt(easy, CURLOPT_PROXY, "");
    if (std::string_view(method) == "POST") {
      curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body.data());
      curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
    }

    const CURLcode code = perform(options.stop);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, nullptr);
    if (code != CURLE_OK && options.stop.stop_requested()) throw Stopped();
    if (code != CURLE_OK) {
      throw ApiError(0, fmt::format("cannot reach the coordinator: {}",
                                    detail[0] != 0 ? detail.data() : curl_easy_strerror(code)));
    }
    curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &reply.status);
    return reply;
  }

 private:
  CURLcode perform(const std::stop_token& stop) {
    CURLM* multi = multi_.get();
    const std::stop_callback wake(stop, [multi] { curl_multi_wakeup(multi); });
    curl_multi_add_handle(multi, easy_.get());
    int running = 1;
    while (!stop.stop_requested() && curl_multi_perform(multi, &running) == CURLM_OK && running > 0) {
      curl_multi_poll(multi, nullptr, 0, 1000, nullptr);
    }
    int queued = 0;
    const CURLMsg* done = curl_multi_info_read(multi, &queued);
    const CURLcode code = done != nullptr ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_multi_remove_handle(multi, easy_.get());
    return code;
  }

  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{curl_multi_init(), curl_multi_cleanup};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{curl_easy_init(), curl_easy_cleanup};
};

ApiClient::ApiClient(const Endpoint& endpoint, CallOptions options) : options_(std::move(options)) {
  endpoint_ = {std::string(trim(endpoint.url)), std::string(trim(endpoint.token))};
  while (endpoint_.url.ends_with('/')) endpoint_.url.pop_back();
  if (!endpoint_.url.starts_with("http://") && !endpoint_.url.starts_with("https://")) {
    throw InputError("the coordinator's URL must start with http:// or https://, not '" + endpoint_.url + "'");
  }
  if (!std::ranges::all_of(endpoint_.token, [](unsigned char c) { return std::isgraph(c) != 0; })) {
    throw InputError("the token has spaces or control characters in it");
  }
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (initialised != CURLE_OK) throw std::runtime_error(curl_easy_strerror(initialised));
  connection_ = std::make_unique<Connection>();
}

ApiClient::~ApiClient() = default;

Json ApiClient::get(const std::string& path) {
  return parse_json(exchange("GET", path));
}

Json ApiClient::post(const std::string& path, const Json& body) {
  return parse_json(exchange("POST", path, dump_json(body)));
}

std::string ApiClient::exchange(const char* method, const std::string& path, const std::string& body,
                                const char* content_type) {
  const Strings headers{"Authorization: Bearer " + endpoint_.token, fmt::format("Content-Type: {}", content_type),
                        fmt::format("User-Agent: gpufleet/{}", version()), "Expect:"};
  std::optional<Deadline> give_up;
  for (Seconds delay(0.05);; delay = std::min(delay * 2, Seconds(1))) {
    try {
      Reply reply = connection_->send(method, endpoint_.url + "/api/v1" + path, headers, body, options_);
      if (reply.status / 100 == 2) return std::move(reply.body);
      throw ApiError(static_cast<int>(reply.status), error_in(reply));
    } catch (const ApiError& error) {
      if (!give_up) give_up = after(options_.patience);
      if (!error.is_transient() || Clock::now() >= *give_up) throw;
    }
    if (!sleep_for(delay, options_.stop)) throw Stopped();
  }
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
