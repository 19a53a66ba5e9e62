#include "coordinator/github/writes.hpp"

#include <fmt/core.h>

#include "shared/base/json.hpp"

namespace fleet::github {
namespace {

HeldObject recall(const Context& context, const std::string& key) {
  const Rows rows = context.database.run("outbox.find_object", {key});
  return rows.empty() ? HeldObject{key}
                      : HeldObject{key, rows.front().integer("id"), rows.front().integer("annotations")};
}

/// Null if it was never made.
Json find_check(const Context& context, const Repository& repository, const Json& body) {
  Json found;
  const std::string path =
      fmt::format("/commits/{}/check-runs?check_name={}&app_id={}&filter=all", text_at(body, "/head_sha"),
                  url_encode(text_at(body, "/name")), context.settings.app_id);
  context.client.for_each(
      &repository, repository.path(path),
      [&](const Json& check) {
        if (text_at(check, "/external_id") == text_at(body, "/external_id")) found = check;
        return found.is_null();
      },
      "check_runs");
  return found;
}

HeldObject write_check(const Context& context, const Repository& repository, Json body, bool in_doubt) {
  HeldObject check = recall(context, "check " + text_at(body, "/external_id"));
  const auto path = [&] { return repository.path(fmt::format("/check-runs/{}", check.id)); };
  const auto adds = std::ssize(body["output"].value("annotations", Json::array()));
  if (in_doubt && (check.id == 0 || adds > 0)) {
    const Json held = check.id == 0 ? find_check(context, repository, body) : context.client.get(&repository, path());
    const bool was_made = check.id == 0 && !held.is_null();
    const std::int64_t annotations = number_at(held, "/output/annotations_count");
    // Annotations add up, so a second copy of this write would double them.
    if (adds > 0 && annotations > check.annotations) return {check.key, number_at(held, "/id"), annotations};
    if (was_made) check.id = number_at(held, "/id");
  }
  if (check.id == 0) {
    check.id = number_at(context.client.write(repository, "POST", repository.path("/check-runs"), body), "/id");
  } else {
    body.erase("head_sha");
    context.client.write(repository, "PATCH", path(), body);
  }
  check.annotations += adds;
  return check;
}

/// 0 if there is none. Anyone can copy the marker, so the author counts too.
std::int64_t find_own_comment(const Context& context, const Repository& repository, std::int64_t pull,
                              const std::string& marker) {
  const bool is_app = context.settings.is_app();
  const std::int64_t author = is_app ? context.settings.app_id : number_at(context.client.get(nullptr, "/user"), "/id");
  std::int64_t found = 0;
  context.client.for_each(
      &repository, repository.path(fmt::format("/issues/{}/comments", pull)), [&](const Json& comment) {
        const bool is_ours = is_app ? number_at(comment, "/performed_via_github_app/id") == author &&
                                          text_at(comment, "/user/type") == "Bot"
                                    : number_at(comment, "/user/id") == author;
        if (is_ours && text_at(comment, "/body").starts_with(marker)) found = number_at(comment, "/id");
        return found == 0;
      });
  return found;
}

bool try_to_edit(const Context& context, const Repository& repository, std::int64_t comment, const Json& body) {
  try {
    if (comment != 0)
      context.client.write(repository, "PATCH", repository.path(fmt::format("/issues/comments/{}", comment)), body);
    return comment != 0;
  } catch (const CallError& error) {
    if (error.status() != 404) throw;
    return false;  // Someone has deleted it.
  }
}

std::optional<HeldObject> write_comment(const Context& context, const Repository& repository, const Write& write,
                                        const Json& body) {
  const Json pull = context.client.get(&repository, repository.path(fmt::format("/pulls/{}", write.target)));
  if (text_at(pull, "/head/sha") != write.commit) return std::nullopt;
  HeldObject comment = recall(context, fmt::format("comment {} {}", repository.id, write.target));
  if (try_to_edit(context, repository, comment.id, body)) return comment;
  const std::string text = text_at(body, "/body");
  comment.id = find_own_comment(context, repository, write.target, text.substr(0, text.find('\n')));
  if (try_to_edit(context, repository, comment.id, body)) return comment;
  if (write.only_edit) return std::nullopt;
  comment.id = number_at(
      context.client.write(repository, "POST", repository.path(fmt::format("/issues/{}/comments", write.target)), body),
      "/id");
  return comment;
}

}  // namespace

std::optional<HeldObject> make_write(const Context& context, const Repository& repository, const Write& write,
                                     bool in_doubt) {
  const Json body = parse_json(write.body);
  if (write.kind == Write::Kind::check) return write_check(context, repository, body, in_doubt);
  if (write.kind == Write::Kind::comment) return write_comment(context, repository, write, body);
  // A second copy of either of these changes nothing that anyone sees.
  const std::string path = write.kind == Write::Kind::status
                               ? "/statuses/" + write.commit
                               : fmt::format("/issues/comments/{}/reactions", write.target);
  context.client.write(repository, "POST", repository.path(path), body);
  return std::nullopt;
}

}  // namespace fleet::github
