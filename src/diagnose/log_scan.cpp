#include "diagnose/log_scan.hpp"

#include <algorithm>
#include <array>

#include "diagnose/error_codes.hpp"
#include "diagnose/log_lines.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::diagnose {
namespace {

// In compared characters. A message is shorter than this, though a line may hold many.
constexpr int kWidestMessage = 400;
// Between a rule's first phrase and one on the next line that counts as on the same, wrapped line.
constexpr std::size_t kWidestWrap = 16;
// How many lines before and after count as nearby.
constexpr std::size_t kNearby = 4;

// The last lines, around the one that is being judged.
class Window {
 public:
  [[nodiscard]] const Line& at(int offset) const { return lines_[index(offset)]; }

  void push(const PhraseIndex& phrases, std::string_view text, std::size_t number) {
    ++middle_;
    Line& newest = lines_[index(kNearby + 1)];
    newest.assign(text, number);
    phrases.search(lines_[index(kNearby)], newest);
  }

  [[nodiscard]] bool has_on_line(const PhraseSet& phrases, const Hit& first) const {
    const auto hits = at(0).hits();
    auto hit = std::ranges::lower_bound(hits, first.start - kWidestMessage, {},
                                        [](const Hit& each) { return int{each.start}; });
    for (; hit != hits.end() && hit->start <= first.end + kWidestMessage; ++hit) {
      if (phrases[hit->phrase]) return true;
    }
    return false;
  }

  [[nodiscard]] bool has_after_wrap(const PhraseSet& phrases, const Hit& first) const {
    for (const Hit& hit : at(1).hits()) {
      if (hit.start < at(1).resumption()) continue;
      if (at(0).size() + hit.start - at(1).resumption() > first.end + kWidestWrap) break;
      if (phrases[hit.phrase]) return true;
    }
    return false;
  }

  [[nodiscard]] bool has_nearby(const PhraseSet& phrases) const {
    constexpr int kReach = kNearby;
    for (int offset = -kReach; offset <= kReach; ++offset) {
      if (std::ranges::any_of(at(offset).hits(), [&](const Hit& hit) { return phrases[hit.phrase]; }))
        return true;
    }
    return false;
  }

  [[nodiscard]] bool meets(const Condition& condition, const Hit& first) const {
    const PhraseSet& phrases = *condition.phrases;
    switch (condition.kind) {
      case Condition::Kind::on_line:
        return has_on_line(phrases, first) || has_after_wrap(phrases, first);
      case Condition::Kind::nearby:
        return has_nearby(phrases);
      case Condition::Kind::not_on_line:
        return !has_on_line(phrases, first);
      case Condition::Kind::not_nearby:
        break;
    }
    return !has_nearby(phrases);
  }

 private:
  [[nodiscard]] std::size_t index(int offset) const { return (middle_ + offset) % lines_.size(); }

  std::array<Line, 2 * kNearby + 2> lines_;
  std::size_t middle_ = lines_.size();
};

bool is_fault(const Meaning& meaning) { return meaning.kind == Meaning::Kind::fault; }
bool is_surely_own_bug(const Meaning& meaning) {
  return meaning.kind == Meaning::Kind::own_bug && meaning.weight >= Weight::specific;
}

// Of two things that one line says. A hint gives way to any bug or error that the line reports.
bool outranks(const Meaning& left, const Meaning& right) {
  const auto rank = [](const Meaning& each) {
    return std::tuple(each.weight != Weight::hint, each.kind, each.weight);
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

class Scanner {
 public:
  void take(std::string_view text, std::size_t number) {
    window_.push(rules_.index, text, number);
    if (const auto best = judge_line()) note(*best);
  }

  LogReading finish() && {
    for (std::size_t i = 0; i <= kNearby; ++i) take("", 0);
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

  [[nodiscard]] bool applies(const Rule& rule, const Hit& hit) const {
    if (!std::ranges::all_of(rule.conditions,
                             [&](const Condition& each) { return window_.meets(each, hit); }))
      return false;
    constexpr std::size_t kTested = 600;
    return rule.test == nullptr || rule.test(window_.at(0).text().substr(hit.start_in_text, kTested),
                                             window_.at(1).text().substr(0, kTested));
  }

  // A line says one thing: its weightiest, and of those its first, since programs append guesses.
  [[nodiscard]] std::optional<Match> judge_line() const {
    const Line& line = window_.at(0);
    std::optional<Match> best;
    const auto would_win = [&](const Meaning& meaning) { return !best || outranks(meaning, best->meaning); };
    const auto offer = [&](const Match& match) {
      if (match.meaning.weight == Weight::decisive || !window_.has_on_line(harmless_, match.hit))
        best = match;
    };
    for (const Hit& hit : line.hits()) {
      for (const std::size_t index : rules_.rules_by_phrase[hit.phrase]) {
        const Rule& rule = rules_.rules[index];
        if (would_win(rule.meaning) && applies(rule, hit)) offer({rule.meaning, hit});
      }
      const auto* error =
          before_codes_[hit.phrase] ? read_error_code(rules_, line.text(), hit.start_in_text) : nullptr;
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
    if (window_.has_on_line(not_fatal_, match.hit)) return;
    has_own_bug_ = has_own_bug_ || is_surely_own_bug(match.meaning);
    // A line that merely has "failed" in it stands in until there is a real error.
    const auto is_real = [](const Meaning& meaning) { return meaning.weight > Weight::vague; };
    if (!first_error_ || (is_real(match.meaning) && !is_real(first_error_->meaning)))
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
  const PhraseSet& harmless_ = rules_.list("$harmless");
  const PhraseSet& not_fatal_ = rules_.list("$not-fatal");
  const PhraseSet& before_codes_ = rules_.list("$before-codes");
  Window window_;
  std::vector<Message> faults_;  // in the log's order
  std::optional<Message> first_error_;
  bool has_own_bug_ = false;
};

}  // namespace

LogReading read_log(int fd) {
  Scanner scanner;
  read_log_lines(fd, [&](std::string_view line, std::size_t number) { scanner.take(line, number); });
  return std::move(scanner).finish();
}

}  // namespace gpuden::diagnose
