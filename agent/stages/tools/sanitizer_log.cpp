#include "agent/stages/tools/sanitizer_log.hpp"

#include <algorithm>

namespace fleet {
namespace {

constexpr std::string_view kPrefix = "=========";

bool holds(std::string_view line, const Strings& phrases) {
  return std::ranges::any_of(phrases,
                             [&](const std::string& phrase) { return line.find(phrase) != std::string_view::npos; });
}

/// Each begins at a line that is not indented. The host's frames say nothing about a kernel.
std::vector<Strings> split_reports(std::string_view log) {
  std::vector<Strings> reports;
  for (const auto& line : split(log, '\n')) {
    const std::string_view text = line.starts_with(kPrefix) ? std::string_view(line).substr(kPrefix.size()) : "";
    if (trim(text).empty() || holds(text, {"Host Frame:", "Saved host backtrace"})) continue;
    if (!text.starts_with("  ") || reports.empty()) reports.emplace_back();
    reports.back().push_back(line);
  }
  return reports;
}

std::string text_of(const std::string& line) {
  return std::string(trim(std::string_view(line).substr(kPrefix.size())));
}

}  // namespace

SanitizerLog read_sanitizer_log(std::string_view log) {
  const Strings of_the_tool{"not supported",
                            "Unable to",
                            "Internal Sanitizer Error",
                            "Failed to",
                            "before first instrumented API call",
                            "No attachable process"};
  const Strings of_no_kernel{"COMPUTE-SANITIZER", "Target application returned", "process didn't terminate",
                             "Program hit", "were not printed"};
  SanitizerLog read{.trouble = "it wrote no summary"};
  std::string complaint;
  for (const Strings& report : split_reports(log)) {
    const std::string title = text_of(report.front());
    if (holds(title, {"SUMMARY: "})) {
      // With a count of 0, what came before was only a remark.
      read = holds(title, {"SUMMARY: 0 "}) ? SanitizerLog{} : SanitizerLog{read.finding, read.details, title};
    } else if (title.starts_with("Target application terminated before first")) {
      // Where CUDA is required, this begins with "Error:". No summary follows either.
      read.trouble = "";
      read.saw_no_cuda = true;
    } else if (holds(title, of_the_tool) && !holds(title, {"Race reported"})) {
      if (complaint.empty() && !title.starts_with("Warning")) complaint = title;
    } else if (read.finding.empty() && !holds(title, of_no_kernel)) {
      read.finding = report.size() > 1 ? title + " " + text_of(report[1]) : title;
      read.details = join(report, "\n");
    }
  }
  if (!read.finding.empty()) return {read.finding, read.details};
  return {.trouble = complaint.empty() ? read.trouble : complaint, .saw_no_cuda = read.saw_no_cuda};
}

}  // namespace fleet
