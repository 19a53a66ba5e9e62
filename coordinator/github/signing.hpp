#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fleet::github {

/// Whether `signature`, the value of X-Hub-Signature-256, is that of `body`. It takes as long whatever is wrong.
bool is_signed(std::string_view body, std::string_view signature, const std::string& secret);
/// A JWT that lasts nine minutes. Throws InputError for what is not an RSA key in PEM.
std::string make_app_token(std::int64_t app_id, const std::string& private_key);
/// The value of an Authorization header with which git may fetch.
std::string authorization_for_git(const std::string& token);

}  // namespace fleet::github
