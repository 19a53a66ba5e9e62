#include "agent/workspace/environments.hpp"

#include <fmt/core.h>

#include "agent/workspace/checkout.hpp"
#include "agent/workspace/images.hpp"
#include "agent/workspace/recipe.hpp"
#include "agent/workspace/shelf.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"
#include "shared/config/document.hpp"
#include "shared/plan/ingredients.hpp"

namespace fleet {
namespace {

constexpr std::size_t kRememberedFailures = 256;
/// In $FLEET_ENV, where it is made from.
constexpr const char* kSource = ".source";

/// What a revision says of its environment.
struct Order {
  const Revision* revision;
  Manifest snapshot;
  Manifest ingredients;
  /// The same wherever they say the same.
  std::string digest;
};

Order read_order(const Revision& revision, const Host& host, ApiClient& api) {
  Order order{&revision, api.get("/snapshots/" + url_encode(revision.snapshot)).get<Manifest>()};
  validate(order.snapshot);
  EnvironmentSpec spec = revision.declared_environment.value_or(EnvironmentSpec{});
  order.ingredients = find_ingredients(
      spec, order.snapshot, revision.settings.directory,
      [&](const SnapshotFile& file) { return fetch_file(api, revision.snapshot, file, host.blobs()); });
  spec.timeout = 0;
  order.digest = sha256(dump_json(Json::array({spec, revision.settings.directory, order.ingredients})));
  return order;
}

/// Installing or removing a package changes the folder that holds it.
std::string stamp_packages(const Interpreter& python) {
  std::string stamp;
  for (const auto& folder : python.folders) {
    std::error_code missing;
    if (folder.ends_with("-packages"))
      stamp += std::to_string(fs::last_write_time(folder, missing).time_since_epoch().count()) + ' ';
  }
  return stamp;
}

/// It sees only the files that it is cached by. Packaging also wants the project's folders to be there, and its README.
void lay_out_source(const Order& order, const Host& host, ApiClient& api, const fs::path& source) {
  check_out(api, order.revision->snapshot, order.ingredients, host.blobs(), source);
  fs::create_directories(source / order.revision->settings.directory);
  if (order.revision->declared_environment.value_or(EnvironmentSpec{}).pyproject.empty()) return;
  for (const SnapshotFile& file : order.snapshot.files) {
    std::error_code is_taken;
    fs::create_directories((source / file.path).parent_path(), is_taken);
    if (!is_taken && is_prose(file.path) && !fs::exists(source / file.path)) write_file(source / file.path, "");
  }
}

/// Empty if the file does not say.
std::string name_own_package(const fs::path& pyproject) {
  if (pyproject.extension() != ".toml") return {};
  try {
    const Node document = parse_document(read_file(pyproject), pyproject.filename());
    const Node* name = document.find("project") != nullptr ? document.find("project")->find("name") : nullptr;
    return name != nullptr && !name->text.starts_with('-') ? name->text : "";
  } catch (const InputError&) {
    return {};  // uv will say what is wrong with it.
  }
}

/// One environment on its way: it begins as the image, or as the agent's default.
class Making {
 public:
  Making(const Maker& maker, const Order& order) : maker_(maker), spec_(maker.spec()), order_(order) {
    made_ =
        spec_.image.empty() ? std::make_shared<Environment>("", maker.host().usual_interpreter()) : take_image(maker);
    const Interpreter& python = made_->python;
    name_ = sha256(dump_json(Json::array({order.digest, made_->digest, python.executable, python.version,
                                          spec_.system_packages ? stamp_packages(python) : ""})))
                .substr(0, 20);
  }

  const std::string& name() const { return name_; }

  /// Without `api`, it must be there already.
  std::shared_ptr<const Environment> finish(ApiClient* api) {
    made_->folder = maker_.scope().environments() / name_;
    set_variables();
    Shelved shelved = take_from_shelf(
        maker_.scope(), name_,
        [&](const fs::path& /*folder*/) {
          if (api == nullptr) throw std::runtime_error("its environment was removed just now");
          return make(*api);
        },
        maker_.stop());
    const Json record = parse_json(shelved.record);
    Interpreter& python = made_->python;
    read_member(record, "id", made_->id);
    read_member(record, "executable", python.executable);
    read_member(record, "version", python.version);
    read_member(record, "packages", python.packages);
    if (fs::exists(made_->folder / "pyvenv.cfg")) python.variables["VIRTUAL_ENV"] = made_->folder;
    activate(record.value("activation", Variables{}));
    made_->in_use.push_back(std::move(shelved.in_use));
    return made_;
  }

 private:
  void set_variables() {
    Variables& variables = made_->python.variables;
    const bool has_own_python = spec_.uses_pixi() || spec_.uses_uv();
    if (has_own_python)
      std::erase_if(variables,
                    [](const auto& entry) { return entry.first == "VIRTUAL_ENV" || entry.first == "CONDA_PREFIX"; });
    if (has_own_python && !spec_.system_packages)
      std::erase_if(variables, [](const auto& entry) { return entry.first.starts_with("PYTHON"); });
    for (const auto& [name, value] : spec_.variables) variables[name] = with_folder(value);
    variables["FLEET_ENV"] = made_->folder;
    variables["PATH"].insert(0, (made_->folder / "bin").string() + ':');
  }

  std::string with_folder(std::string value) const {
    constexpr std::string_view kMark = "$FLEET_ENV";
    const std::string folder = made_->folder;
    for (auto at = value.find(kMark); at != std::string::npos; at = value.find(kMark, at + folder.size()))
      value.replace(at, kMark.size(), folder);
    return value;
  }

  /// It may list secrets, so it does not stay.
  std::optional<std::string> take_file(const char* name) const {
    std::optional<std::string> content = read_file_within(made_->folder, made_->folder / name);
    fs::remove(made_->folder / name);
    return content;
  }

  void activate(const Variables& activation) {
    Variables& variables = made_->python.variables;
    for (const auto& [name, value] : activation) {
      if (name == "PATH" && !value.empty() && variables[name].find(value) == std::string::npos)
        variables[name].insert(0, value + ':');
      if (name != "PATH" && !spec_.variables.contains(name)) variables[name] = value;
    }
  }

  /// Returns its record.
  std::string make(ApiClient& api) {
    const Clock::time_point start = Clock::now();
    const Revision& revision = *order_.revision;
    maker_.remark("making it");
    lay_out_source(order_, maker_.host(), api, made_->folder / kSource);
    const fs::path directory = made_->folder / kSource / revision.settings.directory;
    const auto has_file = [&](const fs::path& path) {
      return order_.ingredients.resolve(revision.settings.directory / path) != nullptr;
    };
    const Kitchen kitchen{made_->folder, maker_.host().runner_folder(),
                          spec_.image.empty() ? made_->python.executable : maker_.find_python(made_).executable,
                          has_file, has_file(spec_.pyproject) ? name_own_package(directory / spec_.pyproject) : ""};
    Variables activation;
    for (const Strings& step : list_steps(spec_, kitchen)) {
      maker_.run(made_, step, directory);
      if (const auto after = take_file(kAfterActivation))
        activate(activation = find_activation(take_file(kBeforeActivation).value_or(""), *after));
    }
    const Interpreter found = maker_.find_python(made_);
    maker_.remark(fmt::format("made in {:.1f} s", since(start).count()));
    return dump_json({{"id", name_ + '-' + random_hex(4)},
                      {"executable", found.executable},
                      {"version", found.version},
                      {"packages", found.packages},
                      {"activation", activation}});
  }

  const Maker& maker_;
  const EnvironmentSpec& spec_;
  const Order& order_;
  std::shared_ptr<Environment> made_;
  std::string name_;
};

std::shared_ptr<const Environment> find_or_make(Host& host, const Revision& revision,
                                                const std::shared_ptr<const Scope>& scope, ApiClient& api, JobLog& log,
                                                const std::stop_token& stop) {
  const Order order = read_order(revision, host, api);
  if (!revision.trusted) {
    const Maker trusted(host, host.trusted_scope(revision.realm), revision, log, stop);
    if (!trusted.spec().secrets.empty())
      throw BuildFailure(CellStatus::not_tested, "its environment needs secrets, and an untrusted run gets none");
    if (revision.voucher) {
      const Order vouched = read_order(*revision.voucher, host, api);
      if (vouched.digest == order.digest) return Making(trusted, vouched).finish(&api);
    }
    // Even to ask for an image is to use the network.
    if (trusted.spec().image.empty()) {
      if (Making made(trusted, order); is_on_shelf(trusted.scope(), made.name())) return made.finish(nullptr);
    }
  }
  const Maker maker(host, scope, revision, log, stop);
  return Making(maker, order).finish(&api);
}

}  // namespace

std::shared_ptr<const Environment> Environments::acquire(const Revision& revision,
                                                         const std::shared_ptr<const Scope>& scope, ApiClient& api,
                                                         JobLog& log, const std::stop_token& stop) {
  if (!revision.declared_environment) return host_.environment(revision.environment);
  const Key key{revision.run, revision.snapshot, revision.environment};
  if (auto known = recall(key)) return known;
  const Clock::time_point start = Clock::now();
  try {
    std::shared_ptr<const Environment> made = find_or_make(host_, revision, scope, api, log, stop);
    log.remark(fmt::format("environment '{}' is ready after {:.2f} s", revision.environment, since(start).count()));
    const std::scoped_lock lock(mutex_);
    std::erase_if(live_, [](const auto& entry) { return entry.second.expired(); });
    live_[key] = made;
    return made;
  } catch (const BuildFailure& failure) {
    const std::scoped_lock lock(mutex_);
    if (!failure.is_of_machine() && !host_.disk().explains(failure.output(), start))
      failures_.emplace_back(key, failure);
    if (failures_.size() > kRememberedFailures) failures_.pop_front();
    throw;
  }
}

std::shared_ptr<const Environment> Environments::recall(const Key& key) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [failed, failure] : failures_) {
    if (failed == key) throw BuildFailure(failure);
  }
  const auto known = live_.find(key);
  return known != live_.end() ? known->second.lock() : nullptr;
}

}  // namespace fleet
