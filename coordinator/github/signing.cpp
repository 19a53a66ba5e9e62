#include "coordinator/github/signing.hpp"

#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include <array>
#include <jwt/jwt.hpp>

#include "shared/base/digest.hpp"
#include "shared/base/error.hpp"

namespace fleet::github {

bool is_signed(std::string_view body, std::string_view signature, const std::string& secret) {
  std::array<unsigned char, 32> mac{};
  if (HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
           reinterpret_cast<const unsigned char*>(body.data()), body.size(), mac.data(), nullptr) == nullptr)
    return false;
  const std::string expected = "sha256=" + to_hex({reinterpret_cast<const char*>(mac.data()), mac.size()});
  return signature.size() == expected.size() && CRYPTO_memcmp(signature.data(), expected.data(), expected.size()) == 0;
}

std::string make_app_token(std::int64_t app_id, const std::string& private_key) {
  const auto now = std::chrono::system_clock::now();
  jwt::jwt_object token{jwt::params::algorithm("RS256"), jwt::params::secret(private_key)};
  // Dated back, since GitHub's clock may lag ours.
  token.add_claim("iss", std::to_string(app_id))
      .add_claim("iat", now - std::chrono::minutes(1))
      .add_claim("exp", now + std::chrono::minutes(9));
  std::error_code error;
  std::string signed_token = token.signature(error);
  if (error) throw InputError("the App's private key is not an RSA key in PEM form");
  return signed_token;
}

std::string authorization_for_git(const std::string& token) {
  const std::string pair = "x-access-token:" + token;
  return "Basic " + jwt::base64_encode(pair.data(), pair.size());
}

}  // namespace fleet::github
