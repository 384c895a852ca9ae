#include "config/shell_syntax.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::config {
namespace {

constexpr std::array<std::string_view, 7> kOperators{"&&", "||", "|&", ";;", ";", "|", "&"};
constexpr std::array<std::string_view, 6> kSkippedKeywords{"do", "then", "else", "elif", "!", "time"};

enum class Block { subshell, group, condition, choice, loop };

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
      statement_.has_long_loop = statement_.has_long_loop || sys::contains(open_, Block::loop);
      return advance();
    }
    read_code();
    code_end_ = at_;
  }

  void read_code() {
    const auto is_next = [&](std::string_view text) { return sees(text); };
    const auto* next = sees("&>") ? kOperators.end() : std::ranges::find_if(kOperators, is_next);
    awaits_more_ = false;
    if (next != kOperators.end()) {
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
    std::string closers;
    do {
      if (at_end()) reject_unclosed();
      const char letter = peek();
      const char awaited = closers.empty() ? '\0' : closers.back();
      if (!closers.empty() && letter == awaited) {
        closers.pop_back();
      } else if (awaited != '\'') {
        note_opening(closers, awaited == '"');
      }
      advance();
    } while (!closers.empty());
  }

  void note_opening(std::string& closers, bool in_quotes) {
    if (peek() == '\\') {
      advance();
    } else if (sees("$(") || sees("${")) {
      advance();
      closers += peek() == '(' ? ')' : '}';
    } else if (peek() == '`' || (!in_quotes && (peek() == '"' || peek() == '\''))) {
      closers += peek();
    } else if (peek() == '(' && !in_quotes) {
      closers += ')';
    }
  }

  void take_word(std::string_view word) {
    const bool is_first = words_.empty() && heading_ == Heading::none;
    const bool names_function =
        word.ends_with("()") && assigned_name(word).empty() && (is_first || word == "()");
    if (names_function || (is_first && word == "function")) {
      statement_.defines_function = awaits_more_ = true;
      words_.clear();
      heading_ = word == "function" ? Heading::function : Heading::none;
    } else if (heading_ == Heading::function || (heading_ == Heading::choice && word == "in")) {
      awaits_more_ = std::exchange(heading_, Heading::none) == Heading::function;
    } else if (heading_ == Heading::none && !(is_first && take_keyword(word))) {
      words_.push_back(word);
    }
  }

  bool take_keyword(std::string_view word) {
    if (word == "for" || word == "select") heading_ = Heading::ignored;
    if (word == "case") heading_ = Heading::choice;
    if (word == "for" || word == "select" || word == "while" || word == "until") return open(Block::loop);
    if (word == "case") return open(Block::choice);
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
    heading_ = Heading::ignored;  // only redirections can follow
    return true;
  }

  void end_part(std::string_view ended_by) {
    heading_ = Heading::none;
    if (words_.empty() && ended_by != "&") return;
    statement_.parts.push_back({.words = std::exchange(words_, {}),
                                .ended_by = ended_by,
                                .in_subshell = sys::contains(open_, Block::subshell),
                                .is_nested = !open_.empty()});
  }

  // Words that belong to a keyword, and are no command.
  enum class Heading { none, ignored, choice, function };

  std::string_view script_;
  std::size_t at_ = 0;
  std::size_t line_ = 1;
  std::size_t code_end_ = 0;
  Statement statement_;
  std::vector<std::string_view> words_;
  std::vector<Block> open_;
  Heading heading_ = Heading::none;
  bool awaits_more_ = false;
};

}  // namespace

std::string_view assigned_name(std::string_view word) {
  const auto is_in_name = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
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

void reject_line(std::size_t line, std::string_view problem, std::string_view help) {
  throw sys::Error(format("line {}: {}", line, problem), std::string(help));
}

void for_each_statement(std::string_view script, const std::function<void(const Statement&)>& visit) {
  for (Lexer lexer(script); !lexer.at_end();) {
    const Statement statement = lexer.read_statement();
    if (!statement.parts.empty()) visit(statement);
  }
}

}  // namespace gpuden::config
