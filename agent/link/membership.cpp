#include "agent/link/membership.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "shared/base/digest.hpp"
#include "shared/base/json.hpp"
#include "shared/protocol/agent.hpp"

namespace fleet {

namespace {

constexpr const char* kGranted = "membership.json";
constexpr const char* kAskedFor = "joining.json";
constexpr Seconds kPatience{20};

std::string make_token() {
  return "fleet_" + random_hex(32);
}

std::optional<Membership> load(const fs::path& file) {
  if (!fs::exists(file)) return std::nullopt;
  try {
    return parse_json(read_file(file)).get<Membership>();
  } catch (const std::exception& error) {
    throw InputError(fmt::format("{} cannot be used ({}); remove it and join again", file.string(), error.what()));
  }
}

/// Only its owner can ever read it, and it outlasts a power cut.
void store(const Membership& membership, const fs::path& file) {
  const fs::path draft = file.string() + "." + random_hex(6);
  const std::string action = "cannot write " + file.string();
  const Fd written(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), action);
  write_all(written.get(), dump_json(membership, 2) + '\n');
  if (fsync(written.get()) != 0) throw_errno(action);
  fs::rename(draft, file);
  fsync(Fd(open(file.parent_path().c_str(), O_RDONLY | O_CLOEXEC), action).get());
}

}  // namespace

bool Membership::came_from(const std::string& invitation) const {
  return invited_by == sha256(trim(invitation));
}

std::optional<Membership> load_membership(const fs::path& state) {
  return load(state / kGranted);
}

Membership join_fleet(Membership wish, const std::string& invitation, const std::stop_token& stop) {
  if (wish.token.empty()) wish.token = make_token();
  ApiClient api({.url = wish.url, .authority = wish.authority},
                {.stop = stop, .patience = kPatience, .silence = Seconds(5)});
  try {
    const Json reply =
        api.post("/agent/join", JoinRequest{std::string(trim(invitation)), wish.name, sha256(wish.token)});
    read_member(reply, "name", wish.name);
    read_member(reply, "pool", wish.pool);
    return wish;
  } catch (const ApiError& error) {
    if (error.is_transient()) throw;
    throw InputError(std::string("cannot join: ") + error.what());
  }
}

Membership join_fleet_for_good(Membership wish, const std::string& invitation, const fs::path& state,
                               const std::stop_token& stop) {
  wish.url = join(Endpoint{wish.url}.urls(), ",");
  wish.token = make_token();
  wish.invited_by = sha256(trim(invitation));
  create_private_directory(state);
  FileLock one_at_a_time(state / "joining.lock");
  one_at_a_time.lock(stop);
  for (const char* file : {kAskedFor, kGranted}) {
    if (const auto earlier = load(state / file); earlier && earlier->came_from(invitation)) wish.token = earlier->token;
  }
  store(wish, state / kAskedFor);
  Membership granted = join_fleet(wish, invitation, stop);
  store(granted, state / kGranted);
  fs::remove(state / kAskedFor);
  return granted;
}

}  // namespace fleet
