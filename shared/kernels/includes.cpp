#include "shared/kernels/includes.hpp"

#include <algorithm>
#include <map>

#include "shared/base/digest.hpp"

namespace fleet {
namespace {

class Scan {
 public:
  Scan(fs::path root, fs::path directory) : root_(std::move(root)), directory_(std::move(directory)) {}

  /// Any word of a flag may name a folder or a file, as in "-Iinclude", "-include=a.h" and "-isystem", "vendor".
  void add_flags(const Strings& flags) {
    Strings words;
    for (const auto& flag : flags) {
      if (flag.starts_with('@') || flag.starts_with("--options-file") || flag == "-optf") takes_all_ = true;
      const std::size_t equals = flag.find('=');
      std::string value = equals == std::string::npos ? flag : flag.substr(equals + 1);
      for (const std::string prefix : {"-I", "-isystem", "-iquote", "-idirafter", "-include"}) {
        if (flag.starts_with(prefix) && equals == std::string::npos) value = flag.substr(prefix.size());
      }
      std::ranges::copy(split(value, ','), std::back_inserter(words));
    }
    for (const auto& word : words) folders_.push_back(directory_ / word);
    for (const auto& word : words) add_include(word, directory_);
  }

  void add_include(const std::string& name, const fs::path& beside) {
    add_file(beside / name);
    for (const fs::path& folder : folders_) add_file(folder / name);
  }

  std::string digest() {
    if (takes_all_) {
      for (const auto& entry : fs::recursive_directory_iterator(root_)) {
        if (("/" + entry.path().lexically_relative(root_).string()).find("/.git/") == std::string::npos)
          note(entry.path());
      }
    }
    std::string all;
    for (const auto& [path, digest] : digests_) all += path + '\0' + digest;
    return sha256(all);
  }

 private:
  /// The content of a file of the snapshot that has not been seen yet.
  std::optional<std::string> note(const fs::path& path) {
    std::error_code missing;
    const std::string name =
        (fs::weakly_canonical(path.parent_path(), missing) / path.filename()).lexically_relative(root_);
    std::optional<std::string> content = digests_.contains(name) ? std::nullopt : read_file_within(root_, path);
    if (content) digests_[name] = sha256(*content);
    return content;
  }

  void add_file(const fs::path& path) {
    const std::optional<std::string> content = note(path);
    if (!content || path.extension() == ".spv") return;
    for (const auto& line : split(decode_text_file(*content), '\n')) {
      const std::size_t hash = line.find('#');
      const std::string_view directive = hash == std::string::npos ? "" : trim(std::string_view(line).substr(hash + 1));
      if (!directive.starts_with("include") && !directive.starts_with("embed") &&
          line.find("__has_include") == std::string::npos)
        continue;
      const std::size_t open = line.find_first_of("\"<");
      const std::size_t close = line.find_first_of("\">", open + 1);
      if (open == std::string::npos || close == std::string::npos) {
        takes_all_ = true;
      } else {
        add_include(line.substr(open + 1, close - open - 1), path.parent_path());
      }
    }
  }

  fs::path root_;
  fs::path directory_;
  std::vector<fs::path> folders_;
  std::map<std::string, std::string> digests_;
  bool takes_all_ = false;
};

}  // namespace

std::string digest_sources(const fs::path& root, const fs::path& directory, const std::string& source,
                           const Strings& flags) {
  Scan scan(root, directory);
  scan.add_flags(flags);
  scan.add_include(source, directory);
  return scan.digest();
}

}  // namespace fleet
