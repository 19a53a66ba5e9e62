#include "shared/plan/mentions.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

namespace fleet {
namespace {

constexpr auto kNowhere = std::string_view::npos;

bool is_letter_of_name(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || static_cast<unsigned char>(c) > 127;
}

std::size_t end_of_name(std::string_view text, std::size_t at) {
  while (at < text.size() && is_letter_of_name(text[at])) ++at;
  return at;
}

Strings words_between_signs(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return std::string_view("\t\n\"'`;&|<>()[],=:@\\").find(c) != kNowhere; }, ' ');
  return split(text, ' ');
}

/// "k_{n}.cu", "k_$N.cu", "k_$(N).cu" and "k_%d.cu" all become "k_*.cu".
std::string with_wildcards(std::string_view text) {
  std::string glob;
  for (std::size_t at = 0; at < text.size();) {
    std::size_t end = at;
    if (text[at] == '{' || text.substr(at, 2) == "${" || text.substr(at, 2) == "$(") {
      const std::size_t close = text.substr(at, 200).find_first_of("})");
      end = close == kNowhere ? at : at + close + 1;
    } else if (text[at] == '$' || text[at] == '%') {
      end = end_of_name(text, at + 1);
    }
    glob += end > at ? '*' : text[at];
    at = std::max(end, at + 1);
  }
  return glob;
}

bool is_like_a_path(std::string_view word) {
  return word.find_first_of("./") != kNowhere;
}

void add_name(Mentions& mentions, const std::string& name) {
  constexpr std::size_t kLongestPath = 2048;
  const auto is_telling = [](char c) { return c != '_' && is_letter_of_name(c); };
  // Otherwise each "." and f"{x}s" would stand for most of the project.
  if (name.size() > kLongestPath || std::ranges::none_of(name, is_telling)) return;
  if (name.find_first_of("*?") != kNowhere && !is_like_a_path(name)) return;
  mentions.insert({Mention::Kind::name, name});
  // An ending, as in `name + ".cu"`.
  if (name.starts_with('.') && is_identifier(name.substr(1))) mentions.insert({Mention::Kind::name, "*" + name});
}

/// It may be one name, or hold some, as a command or the source of a kernel does.
void add_literal(Mentions& mentions, std::string_view literal) {
  const bool is_python = literal.find("import ") != kNowhere;
  for (const std::string& form : {std::string(literal), with_wildcards(literal)}) {
    add_name(mentions, form);
    for (const auto& word : words_between_signs(form)) {
      if (is_python || is_like_a_path(word)) add_name(mentions, word);
    }
  }
}

std::string without_continuations(std::string_view source) {
  const std::string text = decode_text_file(source);
  std::string joined;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text.compare(at, 2, "\\\n") == 0) {
      ++at;
    } else {
      joined += text[at];
    }
  }
  return joined;
}

/// Reads Python a statement at a time, as names and single signs.
class PythonScanner {
 public:
  explicit PythonScanner(std::string_view source) : text_(decode_text_file(source) + '\n') {}

  Mentions scan() {
    while (at_ < text_.size()) {
      const char c = text_[at_];
      if (c == '#') {
        at_ = text_.find('\n', at_);
      } else if (c == '"' || c == '\'') {
        read_string();
      } else if (is_letter_of_name(c)) {
        const std::size_t start = std::exchange(at_, end_of_name(text_, at_));
        words_.push_back(text_.substr(start, at_ - start));
      } else {
        read_sign(c);
      }
    }
    if (depth_ != 0) give_up();
    return std::move(mentions_);
  }

 private:
  void give_up() { mentions_.insert({Mention::Kind::any_module}); }

  void read_sign(char c) {
    at_ += c == '\\' ? 2 : 1;
    if (c == '(' || c == '[' || c == '{') ++depth_;
    if (c == ')' || c == ']' || c == '}') --depth_;
    if (depth_ == 0 && (c == '\n' || c == ';')) {
      read_statement();
      words_.clear();
    } else if (c != '\\' && std::isspace(static_cast<unsigned char>(c)) == 0) {
      words_.emplace_back(1, c);
    }
  }

  void read_string() {
    const std::string triple(3, text_[at_]);
    const std::string quote = text_.compare(at_, 3, triple) == 0 ? triple : triple.substr(0, 1);
    const std::size_t start = at_ + quote.size();
    for (at_ = start; at_ < text_.size() && text_.compare(at_, quote.size(), quote) != 0;) {
      if (text_[at_] == '\n' && quote != triple) return give_up();
      at_ += text_[at_] == '\\' ? 2 : 1;
    }
    if (at_ >= text_.size()) return give_up();
    const std::string literal = text_.substr(start, at_ - start);
    at_ += quote.size();
    const bool is_docstring = words_.empty() && text_[at_] == '\n';
    words_.emplace_back("\"");
    if (is_docstring) return;
    add_literal(mentions_, literal);
    // A test runner in another process, or code within an f-string.
    const Strings words = words_between_signs(literal);
    if (contains(words, "pytest") || contains(words, "unittest") || literal.find("__import__") != kNowhere) give_up();
  }

  /// Empty beyond either end.
  std::string_view word(std::size_t i) const { return i < words_.size() ? std::string_view(words_[i]) : ""; }

  bool loads_code(std::size_t i) const {
    static const Strings loaders{"importlib", "__import__", "runpy", "pkgutil", "zipimport", "discover"};
    if (contains(loaders, word(i))) return true;
    if (word(i) == "main") return word(i - 1) == "." && word(i - 2) == "pytest";
    // Not a method, as in `model.eval()`.
    const bool is_builtin = word(i - 1) == "." ? word(i - 2) == "builtins" : word(i - 1) != "def";
    return is_builtin && (word(i) == "exec" || word(i) == "eval");
  }

  void read_statement() {
    for (std::size_t i = 0; i < words_.size(); ++i) {
      if (loads_code(i)) give_up();
      if (word(i) == "pytest_collect_file") mentions_.insert({Mention::Kind::any_file});
    }
    if (const auto keyword = std::ranges::find(words_, "import"); keyword != words_.end())
      read_import(static_cast<std::size_t>(keyword - words_.begin()));
  }

  void read_import(std::size_t keyword) {
    std::string package;
    for (auto i = static_cast<std::size_t>(std::ranges::find(words_, "from") - words_.begin()) + 1; i < keyword; ++i)
      package += word(i);
    if (!package.empty()) mentions_.insert({Mention::Kind::module, package});
    if (!package.empty() && !package.ends_with('.')) package += '.';
    std::string name;
    for (std::size_t i = keyword + 1; i <= words_.size(); ++i) {
      if (word(i) == "as") {
        ++i;
      } else if (word(i) == "." || end_of_name(word(i), 0) > 0) {
        name += word(i);
      } else if (!name.empty()) {
        mentions_.insert({Mention::Kind::module, package + std::exchange(name, "")});
      }
    }
  }

  std::string text_;
  std::size_t at_ = 0;
  int depth_ = 0;
  Strings words_;
  Mentions mentions_;
};

void add_header(Mentions& mentions, std::string_view operand) {
  operand.remove_prefix(std::min(operand.find_first_not_of(" \t("), operand.size()));
  const std::size_t close = operand.find_first_of("\">", 1);
  if ((operand.starts_with('"') || operand.starts_with('<')) && close != kNowhere) {
    mentions.insert({Mention::Kind::header, std::string(operand.substr(1, close - 1))});
  } else {
    mentions.insert({Mention::Kind::any_file});  // A macro names it.
  }
}

/// False for a line that includes nothing.
bool add_directive(Mentions& mentions, std::string_view line) {
  constexpr std::string_view kProbe = "__has_include(";
  const std::size_t sign = line.find('#');
  if (sign == kNowhere) return false;
  if (const std::string_view before = trim(line.substr(0, sign)); !before.empty() && !before.ends_with("*/"))
    return false;
  line = trim(line.substr(sign + 1));
  const std::size_t end = end_of_name(line, 0);
  if (contains({"include", "include_next", "import", "embed"}, line.substr(0, end))) {
    add_header(mentions, line.substr(end));
    return true;
  }
  for (std::size_t at = 0; (at = line.find(kProbe, at)) != kNowhere; at += kProbe.size())
    add_header(mentions, line.substr(at + kProbe.size()));
  return false;
}

}  // namespace

Mentions mentions_in_python(std::string_view source) {
  return PythonScanner(source).scan();
}

Mentions mentions_in_c(std::string_view source) {
  Mentions mentions;
  for (const auto& line : split(without_continuations(source), '\n')) {
    if (add_directive(mentions, line) || line.find('"') == kNowhere) continue;
    // Also what lies between two literals, since an escaped quote would put inside and outside out of step.
    const Strings pieces = split(line.substr(line.find('"'), line.rfind('"') - line.find('"')), '"');
    for (const auto& piece : pieces) add_literal(mentions, piece);
  }
  return mentions;
}

Mentions mentions_in_script(std::string_view source) {
  Mentions mentions;
  for (const auto& line : split(without_continuations(source), '\n')) {
    if (trim(line).starts_with('#')) continue;
    for (const std::string& form : {line, with_wildcards(line)}) {
      for (const auto& word : words_between_signs(form)) add_name(mentions, word);
    }
    for (const char quote : {'"', '\''}) {
      for (const auto& piece : split(line, quote)) add_name(mentions, piece);  // A name with spaces.
    }
  }
  return mentions;
}

}  // namespace fleet
