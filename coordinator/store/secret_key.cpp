#include "coordinator/store/secret_key.hpp"

#include <openssl/evp.h>

#include <memory>

#include "shared/base/digest.hpp"
#include "shared/base/text.hpp"

namespace fleet {
namespace {

constexpr std::size_t kKeyBytes = 32;
constexpr std::size_t kNonceBytes = 12;
constexpr int kTagBytes = 16;

using Octets = std::vector<unsigned char>;

Octets octets_of(std::string_view bytes) {
  return {bytes.begin(), bytes.end()};
}

/// Encrypts and sets `tag`, or decrypts and checks it.
std::optional<std::string> run_gcm(bool encrypts, std::string_view key, std::string_view nonce, std::string_view label,
                                   std::string_view input, Octets& tag) {
  const std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> owner(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  EVP_CIPHER_CTX* cipher = owner.get();
  Octets output(input.size() + 1);
  int count = 0;
  const bool is_done =
      EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), nullptr, octets_of(key).data(), octets_of(nonce).data(),
                        encrypts ? 1 : 0) == 1 &&
      EVP_CipherUpdate(cipher, nullptr, &count, octets_of(label).data(), static_cast<int>(label.size())) == 1 &&
      EVP_CipherUpdate(cipher, output.data(), &count, octets_of(input).data(), static_cast<int>(input.size())) == 1 &&
      (encrypts || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, kTagBytes, tag.data()) == 1) &&
      EVP_CipherFinal_ex(cipher, &output.back(), &count) == 1 &&
      (!encrypts || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, kTagBytes, tag.data()) == 1);
  return is_done ? std::optional(std::string(output.begin(), output.end() - 1)) : std::nullopt;
}

}  // namespace

std::optional<SecretKey> SecretKey::read(const fs::path& file) {
  if (!fs::exists(file)) return std::nullopt;
  const std::string text(trim(decode_text_file(read_file(file))));
  if (text.size() < kKeyBytes)
    throw std::runtime_error("the secrets' key needs 32 characters at least; make one with 'openssl rand -hex 32'");
  return SecretKey(from_hex(sha256(text)));
}

SecretKey SecretKey::create(const fs::path& file) {
  const fs::path draft = fs::absolute(file).string() + '.' + random_hex(4);
  create_private_directory(draft);
  const std::string text = random_hex(kKeyBytes);
  write_file(draft / "key", text + '\n');
  fs::permissions(draft / "key", fs::perms::owner_read | fs::perms::owner_write);
  std::error_code is_taken;
  fs::create_hard_link(draft / "key", file, is_taken);
  fs::remove_all(draft);
  if (std::optional<SecretKey> key = read(file)) return std::move(*key);
  throw std::system_error(is_taken, "cannot write " + file.string());
}

std::string SecretKey::id() const {
  return sha256("id of " + bytes_).substr(0, 16);
}

std::string SecretKey::seal(std::string_view value, std::string_view label) const {
  const std::string nonce = from_hex(random_hex(kNonceBytes));
  Octets tag(kTagBytes);
  const std::optional<std::string> sealed = run_gcm(true, bytes_, nonce, label, value, tag);
  if (!sealed) throw std::runtime_error("OpenSSL cannot encrypt with AES-256-GCM");
  return to_hex(nonce + *sealed + std::string(tag.begin(), tag.end()));
}

std::optional<std::string> SecretKey::open(std::string_view sealed, std::string_view label) const {
  const std::string bytes = from_hex(sealed);
  if (bytes.size() <= kNonceBytes + kTagBytes) return std::nullopt;
  Octets tag(bytes.end() - kTagBytes, bytes.end());
  return run_gcm(false, bytes_, bytes.substr(0, kNonceBytes), label,
                 bytes.substr(kNonceBytes, bytes.size() - kNonceBytes - kTagBytes), tag);
}

}  // namespace fleet
