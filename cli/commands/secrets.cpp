// The command secret.

#include <fmt/core.h>
#include <termios.h>
#include <unistd.h>

#include <iostream>

#include "cli/commands/outcome.hpp"
#include "cli/project/project.hpp"
#include "shared/base/json.hpp"
#include "shared/config/environments.hpp"

namespace fleet {
namespace {

std::string owner_of_secrets(const SecretArgs& args) {
  if (args.project) return *args.project;
  std::string project = load_project(".", {}).config.project;
  if (project == Config{}.project)
    throw InputError("the config names no project; give it project.name, or give --project");
  return project;
}

/// One line, unseen.
std::string ask_for_value(const std::string& name) {
  termios usual{};
  tcgetattr(STDIN_FILENO, &usual);
  termios hidden = usual;
  // An interrupt would leave the terminal so.
  hidden.c_lflag &= ~static_cast<tcflag_t>(ECHO | ISIG);
  tcsetattr(STDIN_FILENO, TCSANOW, &hidden);
  emit(STDERR_FILENO, fmt::format("The value of {} (nothing to give up): ", name));
  std::string value;
  std::getline(std::cin, value);
  tcsetattr(STDIN_FILENO, TCSANOW, &usual);
  emit(STDERR_FILENO, "\n");
  return value;
}

std::string read_value(const std::string& name) {
  constexpr std::size_t kFarTooLong = std::size_t{128} << 10U;
  if (isatty(STDIN_FILENO) != 0) return ask_for_value(name);
  std::string bytes(kFarTooLong, '\0');
  bytes.resize(static_cast<std::size_t>(std::cin.read(bytes.data(), std::ssize(bytes)).gcount()));
  std::string value = decode_text_file(bytes);
  if (value != storable(value)) throw InputError("a secret must be text; encode anything else, as in base64");
  // `echo` and editors end a line. A key of several lines is read only with its last line's end.
  if (value.find('\n') + 1 == value.size() && !value.empty()) value.pop_back();
  return value;
}

}  // namespace

int list_secrets(const SecretArgs& args, const Console& console) {
  const std::string project = owner_of_secrets(args);
  const Json listing =
      Coordinator(Coordinator::Kind::remote, console).api().get("/secrets?project=" + url_encode(project));
  std::vector<TableRow> rows{{"NAME", "BY", "SET"}};
  for (const Json& each : listing.at("secrets"))
    rows.push_back({each.at("name").get<std::string>(), each.at("set_by").get<std::string>(),
                    each.at("set_at").get<std::string>()});
  return answer(console, listing, rows, "The project has no secrets.\n");
}

int set_secret(const SecretArgs& args, const Console& console) {
  require_secret_name(args.name);
  const std::string project = owner_of_secrets(args);
  Coordinator coordinator(Coordinator::Kind::remote, console);
  coordinator.api().post(
      "/secrets",
      {{"project", project}, {"name", args.name}, {"value", read_value(args.name)}, {"repository", args.repository}});
  return answer(console, Json::object(), printable(fmt::format("Secret {} of {} is set.\n", args.name, project)));
}

int delete_secret(const SecretArgs& args, const Console& console) {
  require_secret_name(args.name);
  const std::string project = owner_of_secrets(args);
  Coordinator(Coordinator::Kind::remote, console)
      .api()
      .exchange("DELETE", fmt::format("/secrets/{}?project={}", args.name, url_encode(project)));
  return answer(console, Json::object(), printable(fmt::format("Secret {} of {} is deleted.\n", args.name, project)));
}

}  // namespace fleet
