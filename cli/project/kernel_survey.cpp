#include "cli/project/kernel_survey.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "cli/project/source_tokens.hpp"
#include "shared/base/glob.hpp"

namespace fleet {
namespace {

constexpr std::size_t kMostSources = 100;

template <typename Test>
Strings find_sources(ProjectFiles& tree, Test is_wanted) {
  Strings files;
  for (const auto& file : tree.own_files()) {
    if ((file.ends_with(".cu") || file.ends_with(".hip")) && is_wanted(file)) files.push_back(file);
  }
  if (files.size() > kMostSources) {
    tree.note(fmt::format("only the first {} of {} GPU sources were taken", kMostSources, files.size()));
    files.resize(kMostSources);
  }
  return files;
}

struct GpuSource {
  Strings kernels;
  /// Only the compiler can tell which kernels there are, behind templates, macros and conditions.
  bool is_opaque = false;
  bool has_plain_kernel = false;
  bool instantiates = false;
  bool has_main = false;

  explicit GpuSource(const std::string& text) {
    const std::vector<SourceToken> tokens = tokenize_source(text, SourceSyntax::cuda);
    bool is_template = false;
    for (std::size_t i = 0; i + 2 < tokens.size(); ++i) {
      const SourceTokens rest = SourceTokens(tokens).subspan(i);
      is_template = rest[0].is("template") || (is_template && !rest[0].is(";") && !rest[0].is("{"));
      read(rest, is_template);
    }
  }

  void read(SourceTokens rest, bool is_template) {
    has_main |= rest[0].is("int") && rest[1].is("main") && rest[2].is("(");
    instantiates |= (rest[0].is("<") && rest[1].is("<") && rest[2].is("<")) ||
                    (rest[0].is("template") && rest[0].starts_line && !rest[1].is("<"));
    is_opaque |= rest[0].is("#") && (rest[1].text.starts_with("if") || rest[1].is("#"));
    if (!rest[0].is("__global__")) return;
    const std::string name = name_of_kernel(rest);
    is_opaque |= is_template;
    has_plain_kernel |= !is_template && !name.empty();
    if (!name.empty()) append_unique(kernels, name);
  }

  /// The word before the last brackets ahead of its body; empty if it is only declared.
  static std::string name_of_kernel(SourceTokens rest) {
    std::string name;
    for (std::size_t i = 1; i < rest.size() && !rest[i].is(";"); ++i) {
      if (rest[i].is("{")) return is_identifier(name) ? name : "";
      if (!rest[i].is("(")) continue;
      if (!rest[i - 1].text.starts_with("__")) name = rest[i - 1].text;
      i += inside_brackets(rest.subspan(i)).size() + 1;
    }
    return {};
  }
};

/// The folders of the tree in which a source's headers lie, and theirs in turn.
class IncludeSearch {
 public:
  explicit IncludeSearch(const ProjectFiles& tree) : tree_(tree) {
    for (const auto& file : tree.all_files()) by_name_.emplace(file.substr(file.rfind('/') + 1), file);
  }

  Strings folders_for(const std::string& source) {
    Strings folders;
    std::set<std::string> seen{source};
    for (Strings waiting{source}; !waiting.empty();) {
      const std::string file = waiting.back();
      waiting.pop_back();
      for (const auto& [header, folder] : headers_of(file)) {
        if (!folder.empty()) append_unique(folders, folder);
        if (seen.insert(header).second) waiting.push_back(header);
      }
    }
    return folders;
  }

 private:
  /// Each with the folder that must be searched for it, if any.
  const Variables& headers_of(const std::string& file) {
    const auto [entry, is_new] = headers_.try_emplace(file);
    for (const auto& line : split(is_new ? tree_.text(file) : "", '\n')) {
      const std::size_t open = line.find_first_of("\"<");
      if (open == std::string::npos || !trim(line).starts_with('#') || !trim(line.substr(0, open)).ends_with("include"))
        continue;
      const std::string name = line.substr(open + 1, line.find_first_of("\">", open + 1) - open - 1);
      if (const std::string beside = path_from(fs::path(file).parent_path(), name);
          line[open] == '"' && tree_.has_file(beside)) {
        entry->second[beside];
      } else if (const std::string found = find_nearest(name, file, line[open] == '"'); !found.empty()) {
        entry->second[found] = path_from("", found.substr(0, found.size() - name.size()));
      }
    }
    return entry->second;
  }

  /// <math.h> is the system's, whatever else has that name.
  std::string find_nearest(const std::string& name, const std::string& includer, bool is_quoted) const {
    const auto shared = [&](const std::string& path) {
      return std::ranges::mismatch(path, includer).in1 - path.begin();
    };
    std::string nearest;
    for (auto [each, end] = by_name_.equal_range(name.substr(name.rfind('/') + 1)); each != end; ++each) {
      const std::string path = '/' + each->second;
      const bool is_plausible = is_quoted || name.find('/') != std::string::npos || path.ends_with("/include/" + name);
      if (is_plausible && path.ends_with('/' + name) && (nearest.empty() || shared(each->second) > shared(nearest)))
        nearest = each->second;
    }
    return nearest;
  }

  const ProjectFiles& tree_;
  std::multimap<std::string, std::string> by_name_;
  std::map<std::string, Variables> headers_;
};

/// Those of an extension's flags without which its sources may not compile.
Strings find_language_flags(const ProjectFiles& tree) {
  Strings flags;
  for (const auto& text : strings_among(tokenize_source(tree.text("setup.py"), SourceSyntax::python))) {
    if (matches_any_glob({"-U__CUDA_NO_*", "--expt-*", "--extended-lambda", "--use_fast_math"}, text))
      append_unique(flags, text);
  }
  return flags;
}

}  // namespace

std::vector<ProposedKernel> survey_kernels(ProjectFiles& tree) {
  const Strings flags = find_language_flags(tree);
  IncludeSearch includes(tree);
  std::vector<ProposedKernel> kernels;
  Strings uninstantiated;
  const auto has_kernels = [&](const std::string& file) {
    const GpuSource source(tree.text(file));
    const bool has_code = source.has_plain_kernel || source.instantiates;
    if (!has_code && !source.kernels.empty()) uninstantiated.push_back(file);
    return has_code && file.find_first_of("\"\\") == std::string::npos;
  };
  std::map<std::string, int> uses;
  for (const auto& file : find_sources(tree, has_kernels)) {
    const GpuSource source(tree.text(file));
    for (const auto& entry : source.is_opaque || source.kernels.empty() ? Strings{""} : source.kernels) {
      kernels.push_back({entry.empty() ? file : entry, file, entry, includes.folders_for(file),
                         file.ends_with(".cu") ? flags : Strings{}});
      ++uses[entry];
    }
  }
  for (ProposedKernel& kernel : kernels) {
    if (!kernel.entry.empty() && uses[kernel.entry] > 1) kernel.name = kernel.source + ':' + kernel.entry;
  }
  if (!uninstantiated.empty())
    tree.note("these hold only templates, which compile to nothing: " + some_of(uninstantiated));
  return kernels;
}

std::vector<ProposedSuite> survey_cuda_programs(ProjectFiles& tree) {
  IncludeSearch includes(tree);
  std::vector<ProposedSuite> suites;
  const auto is_program = [&](const std::string& file) {
    return file.ends_with(".cu") && GpuSource(tree.text(file)).has_main;
  };
  for (const auto& file : find_sources(tree, is_program)) {
    Strings arguments{"-o", "fleet-program", "-I", "."};
    for (const auto& folder : includes.folders_for(file)) arguments.insert(arguments.end(), {"-I", folder});
    arguments.push_back("./" + file);
    suites.push_back({.name = file.substr(0, file.size() - 3),
                      .command = "./fleet-program",
                      .build = "nvcc -arch=$FLEET_ARCH " + shell_line(arguments),
                      .needs_nvidia = true});
  }
  return suites;
}

}  // namespace fleet
