#include "config/shell_syntax.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::config {
namespace {

constexpr std::array<std::string_view, 7> kOperators{"&&", "||", "|&", ";;", ";", "|", "&"};
constexpr std::array<std::string_view, 6> kSkippedKeywords{"do", "then", "else", "elif", "!", "time"};

enum class Block { subshell, group, condition, choice, loop };

struct Enclosure {
  char closer;
  std::optional<std::size_t> start_of_commands;
};

bool is_in_name(unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; }

class Lexer {
 public:
  explicit Lexer(std::string_view script) : script_(script) {}

  [[nodiscard]] bool at_end() const { return at_ >= script_.size(); }

  // One without parts is a blank line or a comment.
  Statement read_statement() {
    const std::size_t start = at_;
    statement_ = {.line = line_};
    code_end_ = start;
    awaits_more_ = false;
    while (!at_end() && (peek() != '\n' || awaits_more_ || !open_.empty())) read_token();
    if (awaits_more_ || !open_.empty()) reject_unclosed();
    end_part({});
    statement_.text = script_.substr(start, at_ - start);
    statement_.code = script_.substr(start, code_end_ - start);
    advance();
    return std::move(statement_);
  }

 private:
  [[nodiscard]] char peek(std::size_t ahead = 0) const {
    return at_ + ahead < script_.size() ? script_[at_ + ahead] : '\0';
  }
  [[nodiscard]] bool sees(std::string_view text) const { return script_.substr(at_).starts_with(text); }
  [[nodiscard]] bool is_in(Block block) const { return !open_.empty() && open_.back() == block; }

  void advance(std::size_t count = 1) {
    for (; count > 0 && !at_end(); --count) line_ += script_[at_++] == '\n' ? 1 : 0;
  }

  [[noreturn]] void reject_unclosed() const {
    reject_line(statement_.line, "a quote, bracket or block that starts here never ends",
                "`bash -n FILE` checks a script");
  }

  void read_token() {
    if (peek() == ' ' || peek() == '\t') return advance();
    if (sees("\\\n")) return advance(2);
    if (peek() == '#') return advance(script_.find('\n', at_) - at_);
    if (peek() == '\n') {
      end_part(";");
      if (!open_.empty()) statement_.has_long_block = true;
      return advance();
    }
    read_code();
    code_end_ = at_;
  }

  void read_code() {
    const auto is_next = [&](std::string_view text) { return sees(text); };
    const auto* next = sees("&>") ? kOperators.end() : std::ranges::find_if(kOperators, is_next);
    const bool is_in_test = !words_.empty() && words_[0] == "[[" && !sys::contains(words_, "]]");
    awaits_more_ = false;
    if (is_in_test && sys::contains(std::string_view("&|()"), peek())) {
      advance();
    } else if (next != kOperators.end()) {
      end_part(script_.substr(at_, next->size()));
      awaits_more_ = *next == "&&" || next->starts_with('|');
      advance(next->size());
    } else if (peek() == '(' && !sees("((") && !sees("()")) {
      open(Block::subshell);
      advance();
    } else if (peek() == ')') {
      if (is_in(Block::choice)) words_.clear();  // a pattern
      if (!is_in(Block::choice)) close(Block::subshell);
      advance();
    } else {
      take_word(read_word());
    }
  }

  std::string_view read_word() {
    const std::size_t start = at_;
    for (char last = '\0'; !at_end(); last = script_[at_ - 1]) {
      const bool redirects = sees("&>") || ((peek() == '&' || peek() == '|') && (last == '>' || last == '<'));
      if (!redirects && sys::contains(std::string_view(" \t\n;&|)"), peek())) break;
      if (sees("<<") && !sees("<<<"))
        reject_line(line_, "it has a here-document",
                    "put that command in a script of its own, and list the script");
      if (sees("<<<")) {
        advance(3);
      } else {
        skip_letter_or_enclosure();
      }
    }
    return script_.substr(start, at_ - start);
  }

  // Quotes and brackets nest, and nothing inside them ends the word.
  void skip_letter_or_enclosure() {
    std::vector<Enclosure> enclosures;
    do {
      if (at_end()) reject_unclosed();
      const char awaited = enclosures.empty() ? '\0' : enclosures.back().closer;
      if (!enclosures.empty() && peek() == awaited) {
        note_closing(enclosures);
      } else if (awaited != '\'') {
        note_opening(enclosures, awaited == '"');
      }
      advance();
    } while (!enclosures.empty());
  }

  void note_opening(std::vector<Enclosure>& enclosures, bool in_quotes) {
    const bool substitutes_process = !in_quotes && (sees("<(") || sees(">("));
    if (peek() == '\\') {
      advance();
    } else if (sees("${") || sees("$((")) {
      advance();
      enclosures.push_back({peek() == '(' ? ')' : '}'});
    } else if (sees("$(") || substitutes_process) {
      advance();
      enclosures.push_back({')', at_ + 1});
    } else if (peek() == '`') {
      enclosures.push_back({'`', at_ + 1});
    } else if (!in_quotes && sys::contains(std::string_view("\"'("), peek())) {
      enclosures.push_back({peek() == '(' ? ')' : peek()});
    }
  }

  void note_closing(std::vector<Enclosure>& enclosures) {
    const auto start = enclosures.back().start_of_commands;
    enclosures.pop_back();
    const auto has_commands = [](const Enclosure& each) { return each.start_of_commands.has_value(); };
    if (start && std::ranges::none_of(enclosures, has_commands))
      substitutions_.push_back(script_.substr(*start, at_ - *start));
  }

  void take_word(std::string_view word) {
    const bool is_first = words_.empty() && heading_ == Heading::none;
    const bool ends_in_brackets = word.ends_with("()") || word.ends_with("(){");
    const bool names_function =
        ends_in_brackets && assigned_name(word).empty() && (is_first || word[0] == '(');
    if (is_first && word == "function") {
      heading_ = Heading::function;
    } else if (names_function || heading_ == Heading::function) {
      begin_function(words_.empty() ? word.substr(0, word.find('(')) : words_[0]);
      if (word.ends_with('{')) open(Block::group);
    } else if (heading_ == Heading::choice && word == "in") {
      end_part(";");
    } else if (heading_ != Heading::ignored && !(is_first && take_keyword(word))) {
      words_.push_back(word);
    }
  }

  void begin_function(std::string_view name) {
    if (!name.empty()) statement_.functions.push_back(name);
    function_depth_ = function_depth_.value_or(open_.size());
    awaits_more_ = true;
    words_.clear();
    heading_ = Heading::none;
  }

  bool take_keyword(std::string_view word) {
    const bool has_heading = sys::is_one_of(word, "for select case");
    if (word == "case") heading_ = Heading::choice;
    if (word == "case") open(Block::choice);
    if (sys::is_one_of(word, "for select while until")) {
      statement_.has_loop = open(Block::loop);
      return !has_heading;
    }
    if (word == "if") return open(Block::condition);
    if (word == "{") return open(Block::group);
    if (word == "done") return close(Block::loop);
    if (word == "esac") return close(Block::choice);
    if (word == "fi") return close(Block::condition);
    if (word == "}") return close(Block::group);
    return sys::contains(kSkippedKeywords, word);
  }

  bool open(Block block) {
    constexpr std::size_t kDeepest = 64;
    if (open_.size() == kDeepest)
      reject_line(line_, format("it nests deeper than the limit of {}", kDeepest), "");
    open_.push_back(block);
    return true;
  }

  bool close(Block block) {
    if (!is_in(block))
      reject_line(line_, "it ends a block or bracket that has not started", "`bash -n FILE` checks a script");
    end_part(";");
    open_.pop_back();
    if (function_depth_ == open_.size()) function_depth_.reset();
    heading_ = Heading::ignored;  // only redirections can follow
    return true;
  }

  void end_part(std::string_view ended_by) {
    heading_ = Heading::none;
    if (words_.empty() && substitutions_.empty() && ended_by != "&") return;
    statement_.parts.push_back({.words = std::exchange(words_, {}),
                                .ended_by = ended_by,
                                .in_subshell = sys::contains(open_, Block::subshell),
                                .is_nested = !open_.empty(),
                                .in_function = function_depth_.has_value(),
                                .substitutions = std::exchange(substitutions_, {})});
  }

  // Words that belong to a keyword, and are no command.
  enum class Heading { none, ignored, choice, function };

  std::string_view script_;
  std::size_t at_ = 0;
  std::size_t line_ = 1;
  std::size_t code_end_ = 0;
  Statement statement_;
  std::vector<std::string_view> words_;
  std::vector<std::string_view> substitutions_;
  std::vector<Block> open_;
  std::optional<std::size_t> function_depth_;  // how many blocks are open around the function's body
  Heading heading_ = Heading::none;
  bool awaits_more_ = false;
};

}  // namespace

std::string_view assigned_name(std::string_view word) {
  const auto name = word.substr(0, std::ranges::find_if_not(word, is_in_name) - word.begin());
  const auto rest = word.substr(name.size());
  const bool assigns =
      rest.starts_with('=') || rest.starts_with("+=") || (rest.starts_with('[') && sys::has_part(rest, "]="));
  return assigns ? name : std::string_view{};
}

std::size_t SimpleCommand::start() const {
  return std::ranges::find_if(words, [](auto word) { return assigned_name(word).empty(); }) - words.begin();
}

std::string_view SimpleCommand::program() const {
  return start() < words.size() ? sys::base_name(words[start()]) : std::string_view{};
}

std::span<const std::string_view> SimpleCommand::arguments() const {
  return std::span(words).subspan(std::min(start() + 1, words.size()));
}

bool SimpleCommand::mentions(std::string_view text) const {
  return std::ranges::any_of(words, [&](auto word) { return sys::has_part(word, text); });
}

bool reads_variable(std::string_view word, std::string_view name) {
  for (auto at = word.find(name); at != std::string_view::npos; at = word.find(name, at + 1)) {
    const std::string_view before = word.substr(0, at);
    const std::string_view after = word.substr(at + name.size());
    const bool is_whole =
        (before.empty() || !is_in_name(before.back())) && (after.empty() || !is_in_name(after[0]));
    const bool is_expanded =
        before.ends_with('$') || before.ends_with("${") || before.ends_with("${#") || before.ends_with("${!");
    const bool is_in_arithmetic = sys::has_part(before, "((") || before.ends_with('[');
    const bool is_added_to = before.empty() && after.starts_with("+=");
    if (is_whole && (is_expanded || is_in_arithmetic || is_added_to)) return true;
  }
  return false;
}

void reject_line(std::size_t line, std::string_view problem, std::string_view help) {
  throw sys::Error(format("line {}: {}", line, problem), std::string(help));
}

void for_each_statement(std::string_view script, const std::function<void(const Statement&)>& visit) {
  for (Lexer lexer(script); !lexer.at_end();) {
    const Statement statement = lexer.read_statement();
    if (!statement.parts.empty()) visit(statement);
  }
}

bool for_each_part(std::string_view text, const std::function<void(const SimpleCommand&)>& visit) {
  try {
    for_each_statement(text,
                       [&](const Statement& statement) { std::ranges::for_each(statement.parts, visit); });
    return true;
  } catch (const sys::Error&) {
    return false;
  }
}

}  // namespace gpuden::config
