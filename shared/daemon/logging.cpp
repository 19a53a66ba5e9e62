#include "shared/daemon/logging.hpp"

#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <utility>

#include "shared/base/json.hpp"

namespace fleet {
namespace {

thread_local LogIds current_ids;

/// The ids and the message. Loggers are synchronous, so this runs on the thread that logs.
class Content : public spdlog::custom_flag_formatter {
 public:
  explicit Content(bool as_json) : as_json_(as_json) {}

  void format(const spdlog::details::log_msg& entry, const std::tm& /*time*/, spdlog::memory_buf_t& line) override {
    std::string text;
    for (const auto& [name, id] : {std::pair{"run", current_ids.run}, {"attempt", current_ids.attempt}}) {
      if (id != 0) text += as_json_ ? fmt::format(R"("{}":{},)", name, id) : fmt::format("{}={} ", name, id);
    }
    const std::string message(entry.payload.data(), entry.payload.size());
    text += as_json_ ? R"("message":)" + dump_json(message) : message;
    line.append(text);
  }

  std::unique_ptr<custom_flag_formatter> clone() const override { return std::make_unique<Content>(as_json_); }

 private:
  bool as_json_;
};

}  // namespace

void start_logging(bool as_json) {
  auto formatter = std::make_unique<spdlog::pattern_formatter>(spdlog::pattern_time_type::utc);
  formatter->add_flag<Content>('*', as_json)
      .set_pattern(as_json ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%*})" : "%Y-%m-%dT%H:%M:%S.%eZ %l %*");
  spdlog::set_default_logger(spdlog::stderr_logger_mt("fleet"));
  spdlog::set_formatter(std::move(formatter));
}

LogContext::LogContext(LogIds ids) : outer_(std::exchange(current_ids, ids)) {}

LogContext::~LogContext() {
  current_ids = outer_;
}

}  // namespace fleet
