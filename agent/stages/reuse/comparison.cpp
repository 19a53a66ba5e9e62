// The other side of this is fleet_runner/reach.py.

#include "agent/stages/reuse/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "agent/stages/reuse/footprints.hpp"
#include "shared/base/json.hpp"
#include "shared/plan/ingredients.hpp"

namespace fleet {
namespace {

/// It sees neither the project nor any package, which could stand in for a module that it needs.
constexpr const char* kRunReach =
    "import sys; sys.path.append(sys.argv[1]); from fleet_runner.reach import main; main()";

bool is_python(const std::string& path) {
  return path.ends_with(".py");
}

/// Nobody sees native code, or pytest as it starts, ask whether a file is there. They would ask near what was used.
bool may_be_asked_for(const std::string& path, const Footprint& footprint) {
  static const Strings of_documents = split(".md .rst .png .jpg .svg .gif .pdf .ipynb", ' ');
  if (is_python(path) || is_prose(path) || contains(of_documents, fs::path(path).extension().string())) return false;
  const std::string folder = path.substr(0, path.rfind('/') + 1);
  const auto is_near = [&](const std::string& used) { return used.starts_with(folder); };
  const auto is_above = [&](const Touch& touch) {
    const std::size_t slash = touch.path.rfind('/');
    return touch.kind == TouchKind::file && slash != std::string::npos &&
           folder.starts_with(touch.path.substr(0, slash + 1));
  };
  return std::ranges::any_of(footprint.modules, is_near) ||
         std::ranges::any_of(footprint.touches, is_near, &Touch::path) ||
         std::ranges::any_of(footprint.touches, is_above);
}

class Comparison {
 public:
  Comparison(const Cell& cell, const Workshop& workshop) : cell_(cell), workshop_(workshop) {}

  /// The holding must stay in place until finish().
  void add(const Footprint& footprint, const Differences& differences, Holding& holding) {
    std::set<std::string> moved = differences.added;
    moved.insert(differences.removed.begin(), differences.removed.end());
    std::set<Location> places;
    const std::optional<std::string> obstacle = find_obstacle(footprint, differences, moved, places);
    const bool is_spoilt = obstacle.has_value();
    if (obstacle)
      cell_.at.log.remark(fmt::format("no verdict of run {} is reused: {}", holding.precedent->run, *obstacle));
    const auto is_loaded = [&](const std::string& path) { return footprint.modules.contains(path); };
    const bool is_in_doubt =
        !places.empty() || std::ranges::any_of(moved, is_python) || std::ranges::any_of(differences.changed, is_loaded);
    holding.is_untouched = holding.is_untouched && !is_spoilt && !is_in_doubt && moved.empty();
    if (is_spoilt) return;
    if (!is_in_doubt) {
      for (const ReuseUnit& unit : footprint.units) holding.units.insert(unit.name);
      return;
    }
    Strings added;
    std::ranges::copy_if(differences.added, std::back_inserter(added), is_python);
    questions_.push_back({{"run", holding.precedent->run},
                          {"footprint", footprint},
                          {"old_sources", differences.old_sources},
                          {"added", added},
                          {"spoilt_places", places}});
    askers_.push_back(&holding);
  }

  void finish() {
    if (askers_.empty()) return;
    const std::string mark = "[[";
    std::string answer;
    const UserCommand command{
        .argv = {cell_.python().executable, "-I", "-S", "-c", kRunReach, workshop_.host.runner_folder()},
        .directory = "/",
        .patience = Seconds(cell_.settings.build_timeout),
        .input = dump_json({{"root", cell_.workspace->root.string()}, {"questions", questions_}}),
        .watch = [&](std::string& line) {
          if (!answer.empty() || line.starts_with(mark)) answer += std::exchange(line, "");
          return Sign::none;
        }};
    Confinement confinement{cell_.workspace->scope, cell_.workspace->environment};
    if (!run_user_command(workshop_.host, confinement, command, cell_.at.log, cell_.at.stop).ok()) return;
    const auto units = parse_json(answer).get<std::vector<Strings>>();
    for (std::size_t i = 0; i < askers_.size(); ++i) askers_[i]->units.insert(units.at(i).begin(), units.at(i).end());
  }

 private:
  /// What keeps all of it from being reused. Otherwise it gathers the lines that would now find something else.
  std::optional<std::string> find_obstacle(const Footprint& footprint, const Differences& differences,
                                           const std::set<std::string>& moved, std::set<Location>& places) const {
    if (differences.is_beyond_telling) return "links have changed, or too many files";
    for (const auto& path : moved) {
      if (may_be_asked_for(path, footprint)) return path + " has come or gone";
    }
    if (const auto changed = find_change_around(footprint, cell_)) return *changed + " has changed";
    for (const Touch& touch : footprint.touches) {
      if (!has_changed(touch, footprint, differences, moved)) continue;
      if (touch.places.empty())
        return touch.kind == TouchKind::everything ? "it rests on everything" : "'" + touch.path + "' has changed";
      places.insert(touch.places.begin(), touch.places.end());
    }
    return std::nullopt;
  }

  bool has_changed(const Touch& touch, const Footprint& footprint, const Differences& differences,
                   const std::set<std::string>& moved) const {
    const auto lies_in_it = [&](const std::string& path) { return touch.path.empty() || is_within(path, touch.path); };
    switch (touch.kind) {
      case TouchKind::file: return differences.changed.contains(touch.path);
      case TouchKind::folder: return std::ranges::any_of(moved, lies_in_it);
      case TouchKind::module: return false;
      default: return !differences.changed.empty() || !has_same_world(footprint, cell_, workshop_.host);
    }
  }

  const Cell& cell_;
  const Workshop& workshop_;
  Json questions_ = Json::array();
  std::vector<Holding*> askers_;
};

}  // namespace

std::vector<Holding> compare_precedents(const std::vector<Precedent>& precedents, const Cell& cell,
                                        const std::string& snapshot, const Workshop& workshop) {
  std::vector<Holding> holdings;
  holdings.reserve(precedents.size());
  Comparison comparison(cell, workshop);
  for (const Precedent& precedent : precedents) {
    const Differences& differences = cell.workspace->facts->differences.get(precedent.snapshot, [&] {
      if (precedent.snapshot == snapshot) return Differences{};
      return workshop.ask("/differences", {{"from", precedent.snapshot}, {"to", snapshot}}).get<Differences>();
    });
    holdings.push_back({&precedent, &differences.changed});
    for (const Footprint& footprint : precedent.footprints) comparison.add(footprint, differences, holdings.back());
  }
  comparison.finish();
  return holdings;
}

}  // namespace fleet
