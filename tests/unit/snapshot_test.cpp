#include "cli/project/known_files.hpp"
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

TEST(KnownFiles, AreOnlyThoseThatWereSettledAndAreListedAsBefore) {
  const TempDir temp;
  const fs::path record = temp.path() / "digests/project";
  write_file(temp.path() / "young", "a");
  const ListedFile young{"young", true, stamp_file(temp.path() / "young")};
  const ListedFile old{"old", true, {.inode = 7, .size = 1, .modified_at = 1, .changed_at = 1}};
  KnownFiles first(record);
  for (const ListedFile& each : {young, old}) first.add(each, sha256(each.path));
  first.save();

  const KnownFiles second(record);
  EXPECT_EQ(second.digest_of(old), sha256("old"));
  std::vector<ListedFile> others{young, old, old, old};
  others[1].stamp.changed_at = 2;
  others[2].is_tracked = false;
  others[3].path = "moved";
  for (const ListedFile& each : others) EXPECT_EQ(second.digest_of(each), "");

  std::string damaged = read_file(record);
  damaged.at(70) ^= 1;
  write_file(record, damaged);
  EXPECT_EQ(KnownFiles(record).digest_of(old), "");
}

}  // namespace
}  // namespace fleet
