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
      std::string spaced = flag;
      std::ranges::replace(spaced, '=', ',');
      for (std::string& word : split(spaced, ',')) {
        for (const std::string prefix : {"-I", "-isystem", "-iquote", "-idirafter", "-include"})
          word.erase(0, word.starts_with(prefix) ? prefix.size() : 0);
        words.push_back(word);
      }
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
  /// The content of a file that has not been seen yet.
  std::optional<std::string> note(const fs::path& path) {
    std::error_code missing;
    const fs::path whole = fs::weakly_canonical(path.parent_path(), missing) / path.filename();
    const std::string name = is_within(whole, root_) ? whole.lexically_relative(root_) : whole;
    std::optional<std::string> content = digests_.contains(name) ? std::nullopt : read_file_within("/", path);
    if (content) digests_[name] = sha256(*content);
    return content;
  }

  void add_file(const fs::path& path) {
    const std::optional<std::string> content = note(path);
    if (!content || path.extension() == ".spv") return;
    for (const auto& line : split(decode_text_file(*content), '\n')) {
      for (const std::string_view word : {"__has_include", "include", "embed"}) {
        const std::size_t at = line.find(word);
        if (at == std::string::npos || (word.front() != '_' && !trim(line.substr(0, at)).ends_with('#'))) continue;
        add_operand(std::string_view(line).substr(at + word.size()), path.parent_path(), word.front() != '_');
        break;
      }
    }
  }

  void add_operand(std::string_view text, const fs::path& beside, bool may_be_macro) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t("), text.size()));
    const std::size_t close = text.find_first_of("\">", 1);
    if ((text.starts_with('"') || text.starts_with('<')) && close != std::string_view::npos) {
      add_include(std::string(text.substr(1, close - 1)), beside);
    } else if (may_be_macro) {
      takes_all_ = true;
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
