#include "cli/project/survey.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <regex>

#include "cli/project/git.hpp"
#include "shared/base/environment.hpp"
#include "shared/base/json.hpp"

namespace fleet {
namespace {

constexpr std::uintmax_t kLargestSource = 1U << 20U;
constexpr std::size_t kMostSources = 20;

/// JSON's strings are TOML's too.
std::string in_toml(const Json& value) {
  return dump_json(value);
}

class Survey {
 public:
  explicit Survey(const fs::path& folder) : folder_(folder), files_(list_files(folder)) {
    std::erase_if(files_, [](const std::string& file) {
      const Strings of_others{"site-packages", "node_modules", "third_party", "thirdparty", "3rdparty",
                              "external",      "extern",       "vendor",      "_deps"};
      return file.starts_with('.') ||
             std::ranges::any_of(split(file, '/'), [&](const std::string& part) { return contains(of_others, part); });
    });
    std::ranges::sort(files_);
  }

  std::optional<Proposal> propose() const {
    std::string suites = propose_pytest() + propose_ctest();
    if (suites.empty()) suites = propose_cuda_programs();
    if (!suites.empty()) return Proposal{suites.substr(1)};
    const std::string kernels = propose_kernels();
    if (kernels.empty()) return std::nullopt;
    return Proposal{
        "# These are compiled and checked. To test one, give it a reference, inputs, outputs, args, grid and block.\n" +
            kernels,
        "lint"};
  }

 private:
  std::string text_of(const std::string& file) const {
    std::error_code unreadable;
    return fs::file_size(folder_ / file, unreadable) <= kLargestSource ? decode_text_file(read_file(folder_ / file))
                                                                       : "";
  }

  bool has_file(const std::function<bool(const std::string& path, const std::string& name)>& is_wanted) const {
    return std::ranges::any_of(files_,
                               [&](const std::string& path) { return is_wanted(path, fs::path(path).filename()); });
  }

  std::string propose_pytest() const {
    if (!has_file([](const auto& /*path*/, const auto& name) {
          return (name.starts_with("test_") && name.ends_with(".py")) || name.ends_with("_test.py");
        }))
      return {};
    Strings python_path{"."};
    for (const std::string folder : {"python", "src"}) {
      if (has_file([&](const auto& path, const auto& name) {
            return path.starts_with(folder + '/') && name.ends_with(".py");
          }))
        python_path.insert(python_path.begin(), folder);
    }
    return (python_path.size() > 1 ? fmt::format("\n[project]\npython_path = {}\n", in_toml(python_path)) : "") +
           "\n[[suites]]\nname = \"pytest\"\ncommand = \"python3 -m pytest\"\n";
  }

  std::string propose_ctest() const {
    const std::string top = contains(files_, "CMakeLists.txt") ? lower(text_of("CMakeLists.txt")) : "";
    if (!std::regex_search(top, std::regex(R"(enable_testing|include ?\( ?ctest)"))) return {};
    return "\n[[suites]]\nname = \"ctest\"\n"
           "build = \"cmake -S . -B fleet-build -DCMAKE_BUILD_TYPE=Release && cmake --build fleet-build --parallel "
           "$(nproc)\"\n"
           "build_timeout = 1800\ncommand = \"ctest --test-dir fleet-build\"\n";
  }

  /// Each .cu file in which `pattern` is found, with what that captures.
  Variables find_cuda(const std::regex& pattern) const {
    Variables found;
    for (const auto& file : files_) {
      if (!file.ends_with(".cu") || found.size() == kMostSources) continue;
      const std::string text = text_of(file);
      if (std::smatch match; std::regex_search(text, match, pattern)) found[file] = match.str(1);
    }
    return found;
  }

  std::string propose_cuda_programs() const {
    std::string suites;
    for (const auto& [file, name] : find_cuda(std::regex(R"(\bint\s{1,9}(main)\s{0,9}\()"))) {
      const Strings build{"sh", "-c", R"(nvcc -arch="$FLEET_ARCH" -o fleet-program "./$0")", file};
      suites += fmt::format(
          "\n[[suites]]\nname = {}\nbuild = {}\ncommand = \"./fleet-program\"\nrequires = {{ compute_capability = 5.0 "
          "}}\n",
          in_toml(file.substr(0, file.size() - 3)), in_toml(build));
    }
    return suites;
  }

  std::string propose_kernels() const {
    std::string kernels;
    for (const auto& [file, entry] : find_cuda(std::regex(R"(__global__\s[^;{]{0,100}?\b(?!__)(\w{1,200})\s{0,9}\()")))
      kernels += fmt::format("\n[[kernels]]\nname = {}\nsource = {}\nentry = {}\n",
                             in_toml(file.substr(0, file.size() - 3)), in_toml(file), in_toml(entry));
    return kernels;
  }

  fs::path folder_;
  Strings files_;
};

}  // namespace

std::optional<Proposal> survey_project(const fs::path& folder) {
  return Survey(folder).propose();
}

}  // namespace fleet
