#include "shared/base/digest.hpp"
#include "shared/snapshot/pack.hpp"
#include "tests/unit/support.hpp"

namespace fleet {
namespace {

SnapshotFile file(const std::string& path) {
  return {path, sha256(path), 1};
}
SnapshotFile link(const std::string& path, const std::string& target) {
  return {.path = path, .link = target};
}

TEST(Manifest, NothingCanBeWrittenOutsideItsFolder) {
  const std::vector<std::vector<SnapshotFile>> escapes{{file("../a")},
                                                       {file("/etc/a")},
                                                       {file("a/../../b")},
                                                       {file("")},
                                                       {link("a", "/etc")},
                                                       {link("a/b", "../../c")},
                                                       {link("a", "."), file("a/b")},
                                                       {link("a", "."), link("b", "a/..")},
                                                       {file("a"), file("a")}};
  for (const auto& files : escapes) EXPECT_THROW(validate({files}), InputError) << files.back().path;
  EXPECT_NO_THROW(validate({{link("a/b", "../c"), file("c")}}));
}

TEST(Manifest, ResolvesThroughLinksAndGivesUpOnLoops) {
  const Manifest manifest{{link("loop", "loop"), file("real/op.py"), link("shortcut", "real")}};
  EXPECT_EQ(manifest.resolve("./shortcut/op.py"), &manifest.files[1]);
  EXPECT_EQ(manifest.resolve("loop"), nullptr);
  EXPECT_EQ(manifest.resolve("real/other.py"), nullptr);
}

TEST(Pack, CarriesAnyBytesAndNoticesACut) {
  const std::string awkward("3\n\0x", 4);
  std::string pack;
  for (const std::string& content : {awkward, std::string(), std::string("last")}) append_to_pack(pack, content);
  EXPECT_THAT(unpack(pack), ElementsAre(awkward, "", "last"));
  pack.pop_back();
  EXPECT_THAT(refusal_of([&] { unpack(pack); }), HasSubstr("cut short"));
}

}  // namespace
}  // namespace fleet
