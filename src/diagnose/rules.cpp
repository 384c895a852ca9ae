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
  const auto* found = std::find(kNames.begin(), kNames.end(), name);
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
  std::vector<std::string_view> rows = sys::split(table, '\n');
  std::erase_if(rows, [](std::string_view row) { return row.empty() || row.starts_with('#'); });
  return rows;
}

std::string_view heading_of(std::string_view row) { return row.substr(1, row.find(']') - 1); }

class Compiler {
 public:
  explicit Compiler(Rules& made) : made_(made) { made_.rules_by_phrase.resize(kMostPhrases); }

  // "$name = a | b". A name may have several rows.
  void read_vocabulary(std::string_view table) {
    for (auto row : rows_of(table)) {
      const std::string name(take_word(row));
      take_word(row);
      made_.lists[name] |= list_for(row);
    }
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
      add_rule(std::move(rule), list_for(first));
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
      made_.errors_by_code.emplace(code, VendorError{api, code, name, meaning});
      if (name != "-")
        add_rule({.meaning = meaning, .example = name},
                 PhraseSet().set(made_.index.add(name, PhraseIndex::Form::identifier)));
      if (is_vendors_text) add_text(api, meaning, row.starts_with('~'));
    }
  }

 private:
  // A text such as "unknown error" says nothing without its API.
  void add_text(std::string_view api, const Meaning& meaning, bool needs_api) {
    Rule rule{.meaning = meaning};
    if (needs_api) rule.conditions.push_back({Condition::Kind::on_line, &made_.list("$" + std::string(api))});
    add_rule(std::move(rule), list_for(meaning.gloss));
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
    rule.conditions.push_back({kind, &list_for(operand)});
  }

  const PhraseSet& list_for(std::string_view text) {
    if (const auto known = made_.lists.find(text); known != made_.lists.end()) return known->second;
    PhraseSet phrases;
    for (const auto part : sys::split(text, '|')) {
      const std::string_view phrase = sys::trim(part);
      if (phrase.starts_with('$')) {
        phrases |= made_.list(phrase);
      } else {
        phrases.set(made_.index.add(phrase));
      }
    }
    return made_.lists.emplace(text, phrases).first->second;
  }

  void add_rule(Rule rule, const PhraseSet& first) {
    for (std::size_t phrase = 0; phrase < made_.index.size(); ++phrase) {
      if (first[phrase]) made_.rules_by_phrase[phrase].push_back(made_.rules.size());
    }
    made_.rules.push_back(std::move(rule));
  }

  Rules& made_;
};

}  // namespace

const PhraseSet& Rules::list(std::string_view name) const {
  const auto found = lists.find(name);
  if (found == lists.end()) reject(name);
  return found->second;
}

// Moving a map keeps its entries in place, so the conditions' pointers stay good.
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
