#include "diagnose/rules.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "diagnose/wordings.hpp"
#include "sys/text.hpp"

namespace gpuden::diagnose {
namespace {

[[noreturn]] void reject(std::string_view part) {
  throw std::logic_error("a table of wordings has something unknown: " + std::string(part));
}

std::string_view take_word(std::string_view& line) {
  const std::string_view word = line.substr(0, line.find(' '));
  line = sys::trim(line.substr(word.size()));
  return word;
}

Weight parse_weight(std::string_view name) {
  constexpr std::array<std::string_view, 5> kNames{"hint", "vague", "general", "specific", "decisive"};
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) reject(name);
  return static_cast<Weight>(found - kNames.begin());
}

Meaning parse_meaning(std::string_view subject, std::string_view weight) {
  if (subject == "error") return {.kind = Meaning::Kind::error, .weight = parse_weight(weight)};
  if (subject == "own-bug") return {.kind = Meaning::Kind::own_bug, .weight = parse_weight(weight)};
  return {Meaning::Kind::fault, subject, parse_weight(weight)};
}

// Up to the next operator that stands between spaces.
std::string_view take_operand(std::string_view& line) {
  std::size_t end = line.size();
  for (const auto* sign : {" & ", " + ", " ! ", " - ", " @ "}) end = std::min(end, line.find(sign));
  const std::string_view operand = sys::trim(line.substr(0, end));
  line = sys::trim(line.substr(end));
  return operand;
}

std::vector<std::string_view> rows_of(std::string_view table) {
  std::vector<std::string_view> rows = sys::lines_in(table);
  std::erase_if(rows, [](std::string_view row) { return row.empty() || row.starts_with('#'); });
  return rows;
}

std::string_view heading_of(std::string_view row) { return row.substr(1, row.find(']') - 1); }

class Compiler {
 public:
  explicit Compiler(Rules& made) : made_(made) { made_.rules_by_first.resize(kMostPhrases); }

  // "$name = a | b". A name may have several rows.
  void read_vocabulary(std::string_view table) {
    for (auto row : rows_of(table)) {
      const std::string_view name = take_word(row);
      take_word(row);
      for (const auto phrase : expand(row)) vocabulary_[name].push_back(phrase);
    }
    for (const auto phrase : expand("$before-codes")) made_.before_codes.set(made_.firsts.add(phrase));
    made_.harmless = set_of("$harmless");
    made_.not_fatal = set_of("$not-fatal");
  }

  // "[fault] rival rival", and under it rows of "weight phrases & phrases ! phrases".
  void read_wordings(std::string_view table) {
    std::string_view subject;
    for (auto row : rows_of(table)) {
      if (row.starts_with('[')) {
        subject = heading_of(take_word(row));
        made_.rivals[subject] = sys::words(row);
        continue;
      }
      Rule rule{.meaning = parse_meaning(subject, take_word(row))};
      const std::string_view first = take_operand(row);
      const std::string_view phrase = sys::trim(sys::split(first, '|')[0]);
      const bool says_it_all = row.find_first_of("&+@") == std::string_view::npos;
      if (says_it_all && phrase.find_first_of("$*\"") == std::string_view::npos) rule.example = phrase;
      while (!row.empty()) add_condition(rule, row);
      add_rule(std::move(rule), first);
    }
  }

  // "[api]", and under it rows of "code name subject weight meaning".
  void read_vendor_errors(std::string_view table) {
    std::string_view api;
    for (auto row : rows_of(table)) {
      if (row.starts_with('[')) {
        api = heading_of(row);
        continue;
      }
      const long code = std::stol(std::string(take_word(row)), nullptr, 0);
      const std::string_view name = take_word(row);
      const std::string_view subject = take_word(row);
      Meaning meaning = parse_meaning(subject, take_word(row));
      const bool is_vendors_text = row.ends_with('"');
      meaning.gloss = is_vendors_text ? row.substr(row.find('"') + 1, row.size() - row.find('"') - 2) : row;
      made_.errors.push_back({api, code, name, meaning});
      if (name != "-") add_rule({.meaning = meaning, .example = name}, name, PhraseIndex::Form::identifier);
      if (is_vendors_text) add_text(api, meaning, row.starts_with('~'));
    }
  }

 private:
  // A text such as "unknown error" says nothing without its API.
  void add_text(std::string_view api, const Meaning& meaning, bool needs_api) {
    Rule rule{.meaning = meaning};
    if (needs_api) rule.conditions.push_back({Condition::Kind::on_line, set_of("$" + std::string(api))});
    add_rule(std::move(rule), meaning.gloss);
  }

  void add_condition(Rule& rule, std::string_view& row) {
    const std::string_view sign = take_word(row);
    const std::string_view operand = take_operand(row);
    if (sign == "@") {
      rule.test = find_line_test(operand);
      if (rule.test == nullptr) reject(operand);
      return;
    }
    const auto kind = static_cast<Condition::Kind>(std::string_view("&+!-").find(sign));
    rule.conditions.push_back({kind, set_of(operand)});
  }

  [[nodiscard]] std::vector<std::string_view> expand(std::string_view list) const {
    std::vector<std::string_view> phrases;
    for (const auto part : sys::split(list, '|')) {
      const std::string_view phrase = sys::trim(part);
      const auto named = vocabulary_.find(phrase);
      if (named != vocabulary_.end()) {
        sys::append(phrases, named->second);
        continue;
      }
      if (phrase.starts_with('$')) reject(phrase);
      phrases.push_back(phrase);
    }
    return phrases;
  }

  PhraseSet set_of(std::string_view list) {
    PhraseSet phrases;
    for (const auto phrase : expand(list)) phrases.set(made_.others.add(phrase));
    return phrases;
  }

  void add_rule(Rule rule, std::string_view firsts, PhraseIndex::Form form = PhraseIndex::Form::words) {
    for (const auto phrase : expand(firsts))
      made_.rules_by_first.at(made_.firsts.add(phrase, form)).push_back(made_.rules.size());
    made_.rules.push_back(std::move(rule));
  }

  std::map<std::string_view, std::vector<std::string_view>> vocabulary_;
  Rules& made_;
};

}  // namespace

const VendorError* Rules::find(ErrorCode code) const {
  const auto found = std::ranges::find_if(
      errors, [&](const VendorError& each) { return each.code == code.number && each.api == code.api; });
  return found == errors.end() ? nullptr : &*found;
}

const Rules& rules() {
  static const Rules kRules = [] {
    Rules made;
    Compiler compiler(made);
    compiler.read_vocabulary(kVocabulary);
    for (const auto table : {kGpuWordings, kSoftwareWordings, kHostWordings, kOtherWordings})
      compiler.read_wordings(table);
    compiler.read_vendor_errors(kVendorErrors);
    return made;
  }();
  return kRules;
}

}  // namespace gpuden::diagnose
