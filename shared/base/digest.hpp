#pragma once

#include <string>
#include <string_view>

namespace fleet {

std::string to_hex(std::string_view bytes);
std::string from_hex(std::string_view hex);

/// As 64 lower-case hex digits.
std::string sha256(std::string_view bytes);
bool is_sha256(std::string_view text);

/// `bytes` bytes of cryptographic randomness, in hex.
std::string random_hex(std::size_t bytes);

}  // namespace fleet
