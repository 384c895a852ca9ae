#pragma once

#include <bitset>
#include <map>

#include "diagnose/error_codes.hpp"
#include "diagnose/line_tests.hpp"
#include "diagnose/phrases.hpp"

namespace gpuden::diagnose {

// How strongly a message points to its subject. A heavier one outranks a lighter one in the same log.
enum class Weight {
  hint,  // healthy jobs print it too
  vague,
  general,
  specific,
  decisive,
};

// What a message says.
struct Meaning {
  enum class Kind {
    error,  // and no more is known
    own_bug,
    fault,
  };
  Kind kind = Kind::error;
  std::string_view fault;
  Weight weight = Weight::vague;
  std::string_view gloss;  // of a vendor's error
};

constexpr std::size_t kMostPhrases = 2048;
using PhraseSet = std::bitset<kMostPhrases>;

struct Condition {
  enum class Kind { on_line, nearby, not_on_line, not_nearby };
  Kind kind;
  PhraseSet phrases;
};

// One line of a table. It is tried wherever one of its first phrases stands.
struct Rule {
  Meaning meaning;
  std::string_view example;  // its first phrase, if that says it all
  std::vector<Condition> conditions;
  LineTest test = nullptr;
};

struct VendorError {
  std::string_view api;
  long code;
  std::string_view name;
  Meaning meaning;
};

// The tables of wordings.hpp, ready for use.
struct Rules {
  // Every line is searched for the rules' first phrases, and only those around a hit for the conditions'
  // ones.
  PhraseIndex firsts;
  PhraseIndex others;
  std::vector<Rule> rules;
  std::vector<std::vector<std::size_t>> rules_by_first;
  PhraseSet before_codes;  // of the firsts
  PhraseSet harmless;
  PhraseSet not_fatal;
  std::vector<VendorError> errors;
  std::map<std::string_view, std::vector<std::string_view>>
      rivals;  // the faults that print a fault's lighter messages

  [[nodiscard]] const VendorError* find(ErrorCode code) const;
};

// Made on first use.
const Rules& rules();

}  // namespace gpuden::diagnose
