#include "agent/workspace/shelf.hpp"

#include "shared/base/text.hpp"

namespace fleet {
namespace {

/// The locks stay, since someone may be waiting for one.
fs::path label_of(const Scope& scope, const std::string& name, const char* kind) {
  return scope.records() / "environments" / (name + kind);
}

}  // namespace

Shelved take_from_shelf(const Scope& scope, const std::string& name,
                        const std::function<std::string(const fs::path&)>& make, const std::stop_token& stop) {
  const fs::path ready = label_of(scope, name, ".ready");
  fs::create_directories(ready.parent_path());
  FileLock making(label_of(scope, name, ".make"));
  making.lock(stop);
  Shelved shelved{scope.environments() / name, "", FileLock(label_of(scope, name, ".use"))};
  shelved.in_use.lock_shared();
  if (!is_on_shelf(scope, name)) {
    fs::remove(ready);
    remove_tree(shelved.folder);
    fs::create_directories(shelved.folder);
    try {
      const std::string record = make(shelved.folder);
      replace_file(label_of(scope, name, ".size"), std::to_string(measure_tree(shelved.folder, stop).bytes));
      replace_file(ready, record);
    } catch (...) {
      remove_tree(shelved.folder);
      throw;
    }
  }
  fs::last_write_time(ready, fs::file_time_type::clock::now());
  shelved.record = read_file(ready);
  return shelved;
}

bool is_on_shelf(const Scope& scope, const std::string& name) {
  return fs::exists(label_of(scope, name, ".ready")) && fs::exists(scope.environments() / name);
}

TreeSize measure_shelved(const Scope& scope, const std::string& name) {
  if (!is_on_shelf(scope, name)) return measure_tree(scope.environments() / name);
  const std::string size = read_file_within(scope.records(), label_of(scope, name, ".size")).value_or("");
  return {parse_integer(size).value_or(0), measure_tree(label_of(scope, name, ".ready")).last_use};
}

bool clear_from_shelf(const Scope& scope, const std::string& name) {
  FileLock making(label_of(scope, name, ".make"));
  if (!making.try_lock() || !FileLock(label_of(scope, name, ".use")).try_lock()) return false;
  fs::remove(label_of(scope, name, ".ready"));
  remove_tree(scope.environments() / name);
  return true;
}

}  // namespace fleet
