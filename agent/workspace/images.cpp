#include "agent/workspace/images.hpp"

#include <fmt/core.h>

#include "agent/workspace/shelf.hpp"
#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"
#include "shared/protocol/build_failure.hpp"

namespace fleet {
namespace {

constexpr std::string_view kDigestMark = "@sha256:";

/// It has a login only from the environment's secret, which holds what `docker login` writes.
constexpr const char* kSkopeo = R"(logins=$(mktemp) none='{}'; trap 'rm -f "$logins"' EXIT
printf %s "${DOCKER_AUTH_CONFIG:-$none}" >"$logins" && REGISTRY_AUTH_FILE=$logins skopeo --insecure-policy --tmpdir "$FLEET_ENV" "$@")";

/// As to Docker, a registry on this machine need not speak TLS.
std::string verifies_tls(const std::string& image) {
  const std::string registry = image.substr(0, image.find('/'));
  const bool is_local =
      contains({"localhost", "127.0.0.1"}, registry.substr(0, registry.find(':'))) || registry.starts_with("[::1]");
  return is_local ? "false" : "true";
}

std::string without_tag(const std::string& image) {
  const std::string name = image.substr(0, image.find('@'));
  return name.substr(0, name.find(':', name.rfind('/') + 1));
}

std::shared_ptr<const Environment> on_host(const fs::path& folder) {
  Interpreter tools = without_python({});
  tools.variables["FLEET_ENV"] = folder;
  return std::make_shared<Environment>("", tools, folder);
}

Strings skopeo(const Strings& arguments) {
  Strings argv{"/bin/sh", "-c", kSkopeo, "skopeo"};
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  return argv;
}

/// A tag may have moved since another agent pulled it.
std::string find_digest(const Maker& maker) {
  const std::string& image = maker.spec().image;
  if (const std::size_t mark = image.find(kDigestMark); mark != std::string::npos)
    return image.substr(mark + kDigestMark.size());
  Strings argv = skopeo({"inspect", "--raw", "--tls-verify=" + verifies_tls(image), "docker://" + image});
  argv.insert(argv.begin(),
              {"/bin/sh", "-c",
               R"sh(manifest=$(mktemp) && "$@" >"$manifest" && sha256sum <"$manifest" && rm "$manifest")sh", "skopeo"});
  const Strings lines = split(trim(maker.run(on_host(maker.scope().scratch()), argv, "/")), '\n');
  return lines.empty() ? "" : lines.back().substr(0, lines.back().find(' '));
}

/// Returns its variables, in JSON.
std::string pull(const Maker& maker, const std::string& digest, const fs::path& folder) {
  const std::string image = without_tag(maker.spec().image) + std::string(kDigestMark) + digest;
  maker.remark("pulling " + image);
  const auto tools = on_host(folder);
  maker.run(tools, skopeo({"copy", "--src-tls-verify=" + verifies_tls(image), "docker://" + image, "oci:layers:image"}),
            folder);
  maker.remark("unpacking it");
  maker.run(tools, {"umoci", "unpack", "--rootless", "--image", "layers:image", "bundle"}, folder);
  remove_tree(folder / "layers");
  for (const char* program : {"bin/sh", "usr/bin/env"}) {
    if (!fs::exists(fs::symlink_status(folder / "bundle/rootfs" / program)))
      throw BuildFailure(CellStatus::failed, fmt::format("the image {} has no /{}, which jobs are started with",
                                                         maker.spec().image, program));
  }
  Variables variables;
  const Json config = parse_json(read_file(folder / "bundle/config.json"));
  for (const std::string& entry : config.at("process").value("env", Strings{}))
    variables[entry.substr(0, entry.find('='))] = entry.substr(std::min(entry.find('='), entry.size() - 1) + 1);
  for (const char* name : {"HOME", "TERM", "USER"}) variables.erase(name);
  variables.emplace("LANG", "C.UTF-8");
  return dump_json(variables);
}

}  // namespace

std::shared_ptr<Environment> take_image(const Maker& maker) {
  const std::string digest = find_digest(maker);
  if (!is_sha256(digest))
    throw BuildFailure(CellStatus::failed, "the digest of the image " + maker.spec().image + " is no SHA-256");
  Shelved shelved = take_from_shelf(
      maker.scope(), "image-" + digest.substr(0, 32),
      [&](const fs::path& folder) { return pull(maker, digest, folder); }, maker.stop());
  auto image =
      std::make_shared<Environment>(Environment{.python = {.variables = parse_json(shelved.record).get<Variables>()},
                                                .image = shelved.folder / "bundle/rootfs",
                                                .digest = digest});
  image->in_use.push_back(std::move(shelved.in_use));
  return image;
}

}  // namespace fleet
