#include "shared/plan/dependencies.hpp"

#include <algorithm>

namespace fleet {
namespace {

constexpr std::int64_t kLargestSource = std::int64_t{16} << 20U;
/// A larger file of an unknown kind is taken for data.
constexpr std::int64_t kLargestUnknown = std::int64_t{1} << 20U;

enum class Syntax : std::uint8_t { python, c, script, unknown };

Syntax syntax_of(const fs::path& path) {
  static const Strings of_c = split(
      ".c .cc .cpp .cxx .c++ .h .hh .hpp .hxx .h++ .cu .cuh .hip .cl .clh .inc .inl .ipp .tpp .tcc .def .cm .glsl "
      ".comp",
      ' ');
  const std::string ending = lower(path.extension().string());
  if (ending == ".py" || ending == ".pyx") return Syntax::python;
  if (contains(of_c, ending)) return Syntax::c;
  if (ending == ".sh" || ending == ".bash" || describes_a_build(path)) return Syntax::script;
  return Syntax::unknown;
}

bool is_importable(const fs::path& path) {
  return contains({".py", ".pyx", ".pyc", ".so"}, path.extension().string());
}

bool is_module_name(const std::string& text) {
  const Strings parts = split(text, '.');
  return join(parts, ".") == text && std::ranges::all_of(parts, is_identifier);
}

}  // namespace

PathSet Dependencies::resolve(const Mentions& mentions, const fs::path& beside) const {
  PathSet found;
  for (const auto& [kind, text] : mentions) {
    switch (kind) {
      case Mention::Kind::module: add_module(text, beside, found); break;
      case Mention::Kind::header: add_header(text, beside, found); break;
      case Mention::Kind::name: add_named(text, beside, found); break;
      case Mention::Kind::any_module:
      case Mention::Kind::any_file:
        for (const auto& [path, file] : tree_.files()) {
          if (kind == Mention::Kind::any_file || is_importable(path)) found.insert(path);
        }
        break;
    }
  }
  return found;
}

bool Dependencies::lead_to_a_change(const PathSet& roots) {
  Groups waiting{share(roots)};
  std::set<const PathSet*> seen{waiting.front()};
  std::set<std::string_view> followed;
  while (!waiting.empty()) {
    const PathSet& group = *waiting.back();
    waiting.pop_back();
    if (std::ranges::any_of(group, [&](const std::string& path) { return changed_.contains(path); })) return true;
    for (const auto& path : group) {
      if (!followed.insert(path).second) continue;
      std::ranges::copy_if(used_by(path), std::back_inserter(waiting), [&](const PathSet* each) {
        return !unaffected_.contains(each) && seen.insert(each).second;
      });
    }
  }
  unaffected_.merge(seen);
  return false;
}

void Dependencies::add_module(const std::string& name, const fs::path& beside, PathSet& found) const {
  const std::size_t dots = std::min(name.find_first_not_of('.'), name.size());
  fs::path package = beside;
  for (std::size_t level = 1; level < dots; ++level) package = package.parent_path();
  fs::path module;
  // Each package on the way is imported too.
  for (const auto& part : split(name, '.')) {
    module /= part;
    const auto add = [&](const fs::path& place, const std::string& file) {
      const bool is_in_place = dots == 0 || place.parent_path() == (package / module).parent_path();
      if (is_in_place && is_importable(file) && tree_.has(file)) found.insert(file);
    };
    for (const auto& file : tree_.ending_in(module.string() + ".*")) add(file, file);
    const Strings folders = tree_.ending_in(module);
    for (const auto& folder : folders) add(folder, folder + "/__init__.py");
    if (folders.empty()) break;
  }
}

void Dependencies::add_header(const std::string& name, const fs::path& beside, PathSet& found) const {
  const std::string nearest = plain_path(beside / name);
  for (const auto& path : tree_.has(nearest) ? Strings{nearest} : tree_.ending_in(name)) {
    if (tree_.has(path)) found.insert(path);
  }
}

void Dependencies::add_named(const std::string& name, const fs::path& beside, PathSet& found) const {
  if (is_module_name(name)) {
    add_module(name, beside, found);
    add_module(name + ".__main__", beside, found);
  }
  Strings places;
  for (const fs::path& from : {beside, folder_}) {
    const std::string place = plain_path(from / name);
    if (!name.starts_with('/') && !place.empty() && !tree_.under(place).empty()) places.push_back(place);
  }
  for (const auto& place : places.empty() ? tree_.ending_in(name) : places)
    std::ranges::copy(tree_.under(place), std::inserter(found, found.end()));
}

Mentions Dependencies::read_mentions(const std::string& path) const {
  const Syntax syntax = syntax_of(path);
  const SnapshotFile& file = *tree_.files().at(path);
  if (!file.link.empty() || (syntax == Syntax::unknown && file.size > kLargestUnknown)) return {};
  if (file.size > kLargestSource) return {Mention{Mention::Kind::any_file}};
  const std::string text = tree_.read(path);
  if (syntax == Syntax::python) return mentions_in_python(text);
  if (syntax == Syntax::script) return mentions_in_script(text);
  if (syntax == Syntax::unknown && text.starts_with("#!"))
    return text.find("python") < text.find('\n') ? mentions_in_python(text) : mentions_in_script(text);
  // A header may have any ending, or none.
  return syntax == Syntax::c || text.find("#include") != std::string::npos ? mentions_in_c(text) : Mentions{};
}

const Dependencies::Groups& Dependencies::used_by(const std::string& path) {
  const auto [entry, is_new] = uses_.try_emplace(path);
  Groups& used = entry->second;
  if (!is_new || !tree_.has(path)) return used;
  const std::string beside = fs::path(path).parent_path();
  for (const Mention& mention : read_mentions(path)) {
    const bool is_absolute = mention.text.empty() || (mention.kind == Mention::Kind::module && mention.text[0] != '.');
    const PathSet*& meaning = meanings_[{mention, is_absolute ? "" : beside}];
    if (meaning == nullptr) meaning = share(resolve({mention}, beside));
    if (!meaning->empty()) used.push_back(meaning);
  }
  // Behind a link, it has other neighbours.
  PathSet implied{tree_.files().at(path)->path};
  for (fs::path package = path; is_importable(path) && !package.empty();) {
    package = package.parent_path();
    if (tree_.has(package / "__init__.py")) implied.insert(package / "__init__.py");
  }
  used.push_back(share(std::move(implied)));
  return used;
}

bool describes_a_build(const fs::path& path) {
  return contains({".cmake", ".mk", ".ninja", ".bazel", ".bzl"}, path.extension().string()) ||
         contains({"cmakelists.txt", "cmakepresets.json", "makefile", "gnumakefile", "meson.build", "justfile"},
                  lower(path.filename().string()));
}

}  // namespace fleet
