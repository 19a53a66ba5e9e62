#include <gtest/gtest.h>

#include "agent/system/job_log.hpp"
#include "coordinator/store/secret_key.hpp"
#include "shared/base/random.hpp"

namespace fleet {
namespace {

TEST(Masker, HidesASecretHoweverItsWritesAreCut) {
  const std::string secret = "ghp_Zq8Lw3Rv7Kp2Xn5Mb9Tc4Yd6";
  const std::string output = "a " + secret + " b " + secret.substr(3, 14) + "\nline one of a key\r\npin1 " + secret;
  Random random(1, "cuts");
  for (int round = 0; round < 300; ++round) {
    std::string kept;
    JobLog log([&](std::int64_t /*offset*/, const std::string& text) { kept += text; },
               Masker({secret, "{\nline one of a key\n}\n", "pin1"}));
    for (std::size_t at = 0, size = 0; at < output.size(); at += size)
      log.write(output.substr(at, size = 1 + (random.next() % 20)));
    log.finish();
    ASSERT_EQ(kept, "a *** b ***\n***\r\n*** ***");
  }
}

TEST(Masker, LeavesOtherTextAndTheOffsetsOfBinaryFiles) {
  const Masker masker({"{\nline one of a key\n}\n"});
  EXPECT_EQ(masker.mask("{ line one }"), "{ line one }");
  EXPECT_EQ(masker.mask(std::string("\0line one of a key.", 19)), std::string("\0*****************.", 19));
}

TEST(SecretKey, OpensOnlyWhatItSealedUnderThatLabel) {
  const TempDir folder;
  const SecretKey key = SecretKey::create(folder.path() / "key");
  std::string sealed = key.seal("value", "alpha");
  EXPECT_NE(sealed, key.seal("value", "alpha"));
  EXPECT_EQ(SecretKey::create(folder.path() / "key").open(sealed, "alpha"), "value");
  EXPECT_EQ(key.open(sealed, "beta"), std::nullopt);
  EXPECT_EQ(SecretKey::create(folder.path() / "other").open(sealed, "alpha"), std::nullopt);
  sealed[26] = sealed[26] == '0' ? '1' : '0';
  EXPECT_EQ(key.open(sealed, "alpha"), std::nullopt);
}

}  // namespace
}  // namespace fleet
