#include "diagnose/log_scan.hpp"

#include <algorithm>

#include "diagnose/error_codes.hpp"
#include "diagnose/log_lines.hpp"
#include "diagnose/log_window.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::diagnose {
namespace {

bool is_fault(const Meaning& meaning) { return meaning.kind == Meaning::Kind::fault; }
// A line that merely has "failed" in it stands in until there is a real error.
bool is_real_error(const Meaning& meaning) { return meaning.weight > Weight::vague; }
bool is_surely_own_bug(const Meaning& meaning) {
  return meaning.kind == Meaning::Kind::own_bug && meaning.weight >= Weight::specific;
}

// Of two things that one line says. A hint gives way to a bug, but not to a mere word of failure.
bool outranks(const Meaning& left, const Meaning& right) {
  const auto rank = [](const Meaning& each) {
    return std::tuple(each.weight != Weight::hint && each.kind != Meaning::Kind::error, each.kind,
                      each.weight);
  };
  return rank(left) > rank(right);
}

// Enough of a long line to show the message at `at`.
std::string quote(std::string_view line, std::size_t at) {
  constexpr std::size_t kBefore = 240;
  constexpr std::size_t kLongest = 600;
  const std::size_t start = at - std::min(at, kBefore);
  return sys::printable(sys::trim(sys::replace_all(line.substr(start, kLongest), "\t", " ")));
}

// A long log is a few lines over and over, with other numbers in them. So a line is skipped if one of its
// shape has been judged. That is safe because judging a line twice changes nothing, and a shape is remembered
// only if neither the digits nor the lines further off had a say.
class Scanner {
 public:
  void take(std::string_view text, std::size_t number) {
    window_.push(text, number);
    std::uint64_t& known = known_shapes_[window_.shape() % kMostShapes];
    if (known == window_.shape()) return;
    has_read_digits_ = false;
    if (const auto best = judge_line()) note(*best);
    if (!has_read_digits_ && !window_.hinges_on_details()) known = window_.shape();
  }

  LogReading finish() && {
    for (int i = 0; i <= Window::kNearby; ++i) take("", 0);
    // A job that has run into its own bug has got past the warnings, and its other ranks fail in its wake.
    for (Message& each : faults_) {
      if (has_own_bug_ && each.meaning.weight <= Weight::general) each.meaning.weight = Weight::hint;
    }
    std::ranges::stable_sort(faults_, std::greater(),
                             [](const Message& each) { return each.meaning.weight; });
    return {std::move(faults_), std::move(first_error_)};
  }

 private:
  struct Match {
    Meaning meaning;
    Hit hit;
    const VendorError* by_number = nullptr;
  };

  bool applies(const Rule& rule, const Hit& hit) {
    if (!std::ranges::all_of(rule.conditions,
                             [&](const Condition& each) { return window_.meets(each, hit); }))
      return false;
    if (rule.test == nullptr) return true;
    constexpr std::size_t kTested = 600;
    const auto rest_of_line = window_.at(0).text().substr(hit.start_in_text, kTested);
    if (!reads_digits(rule.test)) return rule.test(rest_of_line);
    has_read_digits_ = true;
    std::string message(rest_of_line);
    for (int offset = 1; offset <= Window::kNearby; ++offset)
      message += format(" {}", window_.at(offset).text().substr(0, kTested));
    return rule.test(message.substr(0, kTested));
  }

  [[nodiscard]] bool could_be_news(const Meaning& meaning) const {
    if (meaning.kind != Meaning::Kind::error || !first_error_) return true;
    return is_real_error(meaning) && !is_real_error(first_error_->meaning);
  }

  // A line says one thing: its weightiest, and of those its first, since programs append guesses.
  std::optional<Match> judge_line() {
    const Line& line = window_.at(0);
    const bool is_scripts_comment = line.text().starts_with("# ") || line.text().starts_with("#SBATCH");
    if (is_scripts_comment) return std::nullopt;
    std::optional<Match> best;
    const auto would_win = [&](const Meaning& meaning) {
      return could_be_news(meaning) && (!best || outranks(meaning, best->meaning));
    };
    const auto offer = [&](const Match& match) {
      if (match.meaning.weight == Weight::decisive || !window_.has_on_line(rules_.harmless, match.hit))
        best = match;
    };
    for (const Hit& hit : window_.find_firsts()) {
      for (const std::size_t index : rules_.rules_by_first[hit.phrase]) {
        const Rule& rule = rules_.rules[index];
        if (would_win(rule.meaning) && applies(rule, hit)) offer({rule.meaning, hit});
      }
      const auto code =
          rules_.before_codes[hit.phrase] ? read_error_code(line.text(), hit.start_in_text) : std::nullopt;
      has_read_digits_ = has_read_digits_ || code.has_value();
      const VendorError* error = code ? rules_.find(*code) : nullptr;
      if (error != nullptr && would_win(error->meaning)) offer({error->meaning, hit, error});
    }
    return best;
  }

  [[nodiscard]] Message to_message(const Match& match) const {
    const Line& line = window_.at(0);
    Message message{match.meaning, quote(line.text(), match.hit.start_in_text), line.number()};
    if (match.hit.end > line.size()) message.line += " " + quote(window_.at(1).text(), 0);
    if (const VendorError* error = match.by_number) {
      const std::string name = error->name == "-" ? "" : format(", {},", error->name);
      message.gloss = format("{} {}{} means: {}", error->api, error->code, name, error->meaning.gloss);
    }
    return message;
  }

  void note(const Match& match) {
    if (is_fault(match.meaning)) return note_fault(match);
    if (window_.has_on_line(rules_.not_fatal, match.hit)) return;
    has_own_bug_ = has_own_bug_ || is_surely_own_bug(match.meaning);
    if (!first_error_ || (is_real_error(match.meaning) && !is_real_error(first_error_->meaning)))
      first_error_ = to_message(match);
  }

  void note_fault(const Match& match) {
    const auto known = std::ranges::find(faults_, match.meaning.fault,
                                         [](const Message& each) { return each.meaning.fault; });
    if (known != faults_.end() && known->meaning.weight >= match.meaning.weight) return;
    if (known != faults_.end()) faults_.erase(known);
    faults_.push_back(to_message(match));
  }

  const Rules& rules_ = rules();
  Window window_{rules_};
  std::vector<Message> faults_;  // in the log's order
  std::optional<Message> first_error_;
  bool has_own_bug_ = false;
  static constexpr std::size_t kMostShapes = 1 << 15;
  std::vector<std::uint64_t> known_shapes_ = std::vector<std::uint64_t>(kMostShapes);
  bool has_read_digits_ = false;
};

}  // namespace

LogReading read_log(int fd, const std::function<bool(std::string_view)>& counts) {
  Scanner scanner;
  read_log_lines(fd, [&](std::string_view line, std::size_t number) {
    if (!counts || counts(line)) scanner.take(line, number);
  });
  return std::move(scanner).finish();
}

}  // namespace gpuden::diagnose
