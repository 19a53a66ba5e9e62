#include "cli/project/shell_script.hpp"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cctype>
#include <utility>

#include "cli/project/credentials.hpp"
#include "cli/project/project_files.hpp"

namespace fleet {
namespace {

constexpr std::size_t kLongestExpansion = 4096;
constexpr std::size_t kDeepestSubshell = 16;

bool is_in_name(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

class ShellReader {
 public:
  ShellReader(std::string_view script, const ShellCommand& start)
      : rest_(script), values_(start.variables), exported_(start.variables), folder_(start.folder) {}

  ShellCommands read() {
    while (!rest_.empty()) step(take());
    end_command();
    return std::move(commands_);
  }

 private:
  char take() {
    const char c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }

  /// Drops `end` too.
  std::string take_until(std::string_view end) {
    std::string text(rest_.substr(0, rest_.find(end)));
    rest_.remove_prefix(std::min(text.size() + end.size(), rest_.size()));
    return text;
  }

  std::string take_bracketed(char open, char close) {
    std::string text;
    for (int depth = 0; !rest_.empty();) {
      text += take();
      depth += int{text.back() == open} - int{text.back() == close};
      if (depth == 0) break;
    }
    return text.substr(1, text.size() - 2);
  }

  void add(std::string_view text) {
    word_ += text;
    in_word_ = true;
  }

  void step(char c) {
    switch (c) {
      case ' ':
      case '\t': end_word(); break;
      case '\'': add(take_until("'")); break;
      case '"': read_quoted(); break;
      case '\\': read_escaped(); break;
      case '$': read_unquoted_expansion(); break;
      case '`':
        take_until("`");
        add({&kUnknownText, 1});
        break;
      case '<':
      case '>': read_redirection(c); break;
      case '(':
      case ')':
      case ';':
      case '&':
      case '|':
      case '\n': read_separator(c); break;
      default:
        if (c != '#' || in_word_) {
          add({&c, 1});
        } else {
          rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
        }
    }
  }

  /// The patterns of a `case` are no commands. False if `c` has nothing to do with one.
  bool skip_pattern(char c) {
    const bool ends_branch = c == ';' && rest_.starts_with(';') && depth_ > 0;
    if (ends_branch || (!words_.empty() && words_.front() == "case")) {
      end_command();
    } else if (awaits_pattern_ && !contains(words_, "esac")) {
      words_.clear();
    } else {
      awaits_pattern_ = false;
      return false;
    }
    awaits_pattern_ = c != ')';
    return true;
  }

  void read_separator(char c) {
    end_word();
    const bool is_in_condition = c != ';' && c != '\n' && contains(words_, "[[") && !contains(words_, "]]");
    if (is_in_condition || skip_pattern(c)) return;
    const bool is_test = !words_.empty() && contains({"[", "[[", "test"}, words_.front());
    end_command();
    follows_condition_ = c != ';' && c != '\n' && (follows_condition_ || is_test || c == '|');
    if (c == '(' && outer_variables_.size() < kDeepestSubshell) {
      outer_folders_.push_back(folder_);
      outer_variables_.emplace_back(values_, exported_);
    }
    if (c == ')' && !outer_variables_.empty()) {
      leave_folder();
      std::tie(values_, exported_) = std::move(outer_variables_.back());
      outer_variables_.pop_back();
    }
    while (c == '\n' && !end_of_document_.empty() && !rest_.empty()) {
      if (trim(take_until("\n")) == end_of_document_) end_of_document_.clear();
    }
  }

  void leave_folder() {
    if (outer_folders_.empty()) return;
    folder_ = outer_folders_.back();
    outer_folders_.pop_back();
  }

  void read_escaped() {
    if (const char c = rest_.empty() ? '\n' : take(); c != '\n') add({&c, 1});
  }

  void read_quoted() {
    if (rest_.starts_with("$@\"")) {
      rest_.remove_prefix(3);
      return;
    }
    in_word_ = true;
    while (!rest_.empty()) {
      const char c = take();
      if (c == '"') return;
      if (c == '\\' && rest_.find_first_of("\"\\$`\n") == 0) {
        read_escaped();
      } else if (c == '$') {
        add(take_expansion());
      } else {
        add(std::string(1, c == '`' ? kUnknownText : c));
      }
    }
  }

  void read_redirection(char c) {
    if (parse_integer(word_)) std::tie(word_, in_word_) = std::pair("", false);
    end_word();
    opens_document_ = c == '<' && rest_.starts_with('<') && !rest_.starts_with("<<");
    rest_.remove_prefix(std::min(rest_.find_first_not_of("<>&-"), rest_.size()));
    is_redirected_ = true;
  }

  void read_unquoted_expansion() {
    const bool is_assigned = is_assignment(word_);
    for (const char c : take_expansion()) c == ' ' && !is_assigned ? end_word() : add({&c, 1});
  }

  std::string take_expansion() {
    std::string name;
    if (rest_.starts_with('(')) {
      name = take_bracketed('(', ')') == "pwd" ? "PWD" : "";
    } else if (rest_.starts_with('{')) {
      name = take_bracketed('{', '}');
    } else if (rest_.starts_with('@') || rest_.starts_with('*')) {
      take();
      return {};
    } else {
      while (!rest_.empty() && is_in_name(rest_.front())) name += take();
    }
    std::string value(1, kUnknownText);
    if (const std::size_t sign = name.find(":-"); sign != std::string::npos) {
      if (name.find_first_of("$\"'") == std::string::npos) value = name.substr(sign + 2);
      name.resize(sign);
    }
    if (contains({"PWD", "GITHUB_WORKSPACE", "{ github.workspace }"}, name)) return ".";
    return values_.contains(name) && values_[name].size() < kLongestExpansion ? values_[name] : value;
  }

  void end_word() {
    if (!std::exchange(in_word_, false)) return;
    if (std::exchange(opens_document_, false)) end_of_document_ = word_;
    if (!std::exchange(is_redirected_, false)) words_.push_back(word_);
    word_.clear();
  }

  static bool is_assignment(const std::string& word) {
    return word.find('=') != std::string::npos && is_identifier(word.substr(0, word.find('=')));
  }

  void end_command() {
    end_word();
    Strings words = std::exchange(words_, {});
    const bool exports = contains(words, "export");
    Variables assigned;
    auto word = words.begin();
    for (; word != words.end(); ++word) {
      depth_ += int{contains({"if", "case"}, *word)} - int{contains({"fi", "esac"}, *word)};
      if (is_assignment(*word)) {
        assigned[word->substr(0, word->find('='))] = word->substr(word->find('=') + 1);
      } else if (!contains({"if", "then", "elif", "else", "fi", "do", "!", "{", "export", "env", "exec", "time"},
                           *word)) {
        break;
      }
    }
    words.erase(words.begin(), word);
    words.empty() ? assign(assigned, exports) : start(words, assigned);
  }

  void assign(const Variables& assigned, bool exports) {
    for (const auto& [name, value] : assigned) {
      values_[name] = depth_ > 0 || follows_condition_ ? std::string(1, kUnknownText) : value;
      if (exports || exported_.contains(name)) exported_[name] = values_[name];
    }
  }

  void start(const Strings& words, Variables variables) {
    if (words.front() == "pushd") outer_folders_.push_back(folder_);
    if (words.front() == "popd") leave_folder();
    if (words.size() > 1 && contains({"cd", "pushd"}, words.front())) folder_ = path_from(folder_, words[1]);
    variables.insert(exported_.begin(), exported_.end());
    commands_.push_back({words, std::move(variables), folder_});
  }

  std::string_view rest_;
  Variables values_;
  Variables exported_;
  std::string folder_;
  Strings outer_folders_;
  /// The values and exports from before each subshell.
  std::vector<std::pair<Variables, Variables>> outer_variables_;
  std::string word_;
  Strings words_;
  std::string end_of_document_;
  bool in_word_ = false;
  bool is_redirected_ = false;
  bool opens_document_ = false;
  bool awaits_pattern_ = false;
  bool follows_condition_ = false;
  /// Of conditions.
  int depth_ = 0;
  ShellCommands commands_;
};

}  // namespace

ShellCommands read_shell_script(std::string_view script, const ShellCommand& start) {
  return ShellReader(script, start).read();
}

std::string shell_line(const Strings& words) {
  Strings quoted;
  for (const auto& word : words) {
    const std::string_view plain =
        word.ends_with(".py") || word.find('/') != std::string::npos ? "-./=:,+@*" : "-./=:,+@";
    if (!word.empty() &&
        std::ranges::all_of(word, [&](char c) { return is_in_name(c) || plain.find(c) != std::string_view::npos; })) {
      quoted.push_back(word);
      continue;
    }
    std::string text = "'";
    for (const char c : word) text += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
    quoted.push_back(text + "'");
  }
  return join(quoted, " ");
}

std::string shown_line(Strings words) {
  for (std::string& word : words) {
    boost::replace_all(word, std::string(1, kUnknownText), "...");
    if (!find_secret(word).empty()) word = "...";
  }
  return shell_line(words);
}

}  // namespace fleet
