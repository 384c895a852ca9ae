#include "diagnose/phrases.hpp"

#include <strings.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>

#include "diagnose/log_lines.hpp"

namespace gpuden::diagnose {
namespace {

// A phrase is looked up by its first characters: by so many if it has them, and otherwise by the few.
constexpr std::size_t kLongKey = 8;
constexpr std::size_t kShortKey = 3;
constexpr std::size_t kLongestPhrase = 96;

enum Kind : std::uint8_t { other, lower, upper, digit, slash };

constexpr Kind kind_of(int byte) {
  if (byte >= 'a' && byte <= 'z') return lower;
  if (byte >= 'A' && byte <= 'Z') return upper;
  if (byte >= '0' && byte <= '9') return digit;
  return byte == '/' ? slash : other;
}

constexpr bool is_letter(char byte) { return kind_of(byte) == lower || kind_of(byte) == upper; }

// Tables, since every byte of a log goes through them.
struct Character {
  std::uint8_t is_compared;
  std::uint8_t kind_bit;
  std::uint8_t starts_word_after;  // the bits of those kinds
  char folded;
};

constexpr auto kCharacters = [] {
  constexpr int kAfterGap = 1 << other | 1 << slash;
  constexpr std::array kStartsAfter{0, kAfterGap, 0xff & ~(1 << upper), kAfterGap, 0xff};
  std::array<Character, 256> table{};
  for (int byte = 0; byte < 256; ++byte) {
    const Kind kind = kind_of(byte);
    table.at(byte) = {kind != other ? std::uint8_t{1} : std::uint8_t{0}, static_cast<std::uint8_t>(1 << kind),
                      static_cast<std::uint8_t>(kStartsAfter.at(kind)), static_cast<char>(byte | 0x20)};
  }
  return table;
}();

// Whether the identifier that starts `text` has so many compared characters, or is cut off by the line's end.
bool is_identifier_of(std::string_view text, std::size_t length) {
  std::size_t count = 0;
  for (const char byte : text) {
    if (byte == '_') continue;
    if (kind_of(byte) == other || byte == '/') return count == length;
    if (++count > length) return false;
  }
  return true;
}

// The length of the whole words that both start with, whatever their digits.
std::size_t shared_prefix(std::string_view before, std::string_view text) {
  const auto is_alike = [](char left, char right) {
    return left == right || (kind_of(left) == digit && kind_of(right) == digit);
  };
  std::size_t length =
      std::mismatch(text.begin(), text.end(), before.begin(), before.end(), is_alike).first - text.begin();
  while (length > 0 && kind_of(text[length - 1]) != other) --length;
  return length;
}

}  // namespace

Line::Line() : compared_(kLongestPiece + kLongestPhrase + kLongKey), words_(kLongestPiece + 1) {}

void Line::assign(std::string_view text, std::size_t number) {
  text_.assign(text.substr(0, kLongestPiece));
  number_ = number;
  hits_.clear();
  // Without branches: each step writes, and moves on only if that was right.
  char* const compared = compared_.data();
  Word* const words = words_.data();
  std::size_t size = 0;
  std::size_t word_count = 0;
  unsigned last_kind = 1 << other;
  std::uint16_t at = 0;
  for (const char byte : text_) {
    const Character character = kCharacters[static_cast<unsigned char>(byte)];
    compared[size] = character.folded;
    words[word_count] = {static_cast<std::uint16_t>(size), at++};
    word_count += (character.starts_word_after & last_kind) != 0 ? 1 : 0;
    size += character.is_compared;
    last_kind = character.kind_bit;
  }
  size_ = size;
  word_count_ = word_count;
}

void Line::go_on_from(Line& before) {
  const std::size_t prefix = shared_prefix(before.text_, text_);
  const auto first = std::ranges::find_if(words(), [&](Word word) { return word.start_in_text >= prefix; });
  resumption_ = first == words().end() ? size_ : first->start;
  char* const after = before.compared_.data() + before.size_;
  std::memcpy(after, compared_.data() + resumption_, kLongestPhrase);
  after[std::min(size_ - resumption_, kLongestPhrase)] = '\0';
}

// "cudaErrorInvalidDevice" does not end in "cudaErrorInvalidDevicePointer", nor "error 3" in "error 35".
bool Line::ends_word(std::size_t place) const {
  if (place >= size_ || is_letter(compared_[place - 1]) != is_letter(compared_[place])) return true;
  const auto word = std::ranges::lower_bound(words(), place, {}, &Word::start);
  if (word == words().end() || word->start != place) return false;
  return compared_[place] == '/' || !is_letter(text_[word->start_in_text - 1]);
}

std::size_t PhraseIndex::slot_of(const char* compared, std::size_t key_length) {
  std::uint64_t key = 0;
  std::memcpy(&key, compared, key_length);
  return key * 0x9e3779b97f4a7c15 >> (64 - kSlotBits);
}

PhraseId PhraseIndex::add(std::string_view spelling, Form form) {
  Phrase phrase{.spelling = spelling, .form = form, .is_open_ended = spelling.ends_with('*')};
  if (spelling.starts_with('"')) phrase.exact = spelling.substr(1, spelling.rfind('"') - 1);
  for (const char byte : spelling) {
    if (kind_of(byte) != other) phrase.compared += static_cast<char>(byte | 0x20);
  }
  const std::size_t length = phrase.compared.size();
  const bool can_start = phrase.exact.empty() || kind_of(phrase.exact[0]) != other;
  if (length < kShortKey || length > kLongestPhrase || !can_start)
    throw std::logic_error("this phrase cannot be searched for: " + std::string(spelling));

  PhraseId& slot = slots_[slot_of(phrase.compared.data(), length < kLongKey ? kShortKey : kLongKey)];
  for (PhraseId id = slot; id != kNoPhrase; id = phrases_[id].next_in_slot) {
    if (phrases_[id].spelling == spelling && phrases_[id].form == form) return id;
  }
  phrase.next_in_slot = slot;
  slot = static_cast<PhraseId>(phrases_.size());
  phrases_.push_back(std::move(phrase));
  return slot;
}

void PhraseIndex::try_slot(PhraseId first, Line::Word word, Line& line, const Line& next) const {
  const char* const compared = line.compared_.data() + word.start;
  for (PhraseId id = first; id != kNoPhrase; id = phrases_[id].next_in_slot) {
    const Phrase& phrase = phrases_[id];
    const std::size_t length = phrase.compared.size();
    if (compared[length - 1] != phrase.compared.back() ||
        std::memcmp(compared, phrase.compared.data(), length) != 0)
      continue;
    const std::size_t end = word.start + length;
    const bool is_whole =
        phrase.is_open_ended ||
        (end <= line.size_ ? line.ends_word(end) : next.ends_word(next.resumption_ + end - line.size_));
    const bool is_exact = phrase.exact.empty() || strncasecmp(&line.text_[word.start_in_text],
                                                              phrase.exact.data(), phrase.exact.size()) == 0;
    if (phrase.form == Form::identifier && !is_identifier_of(line.text().substr(word.start_in_text), length))
      continue;
    if (is_whole && is_exact)
      line.hits_.push_back({id, word.start, static_cast<std::uint16_t>(end), word.start_in_text});
  }
}

void PhraseIndex::search(Line& line, Line& next) const {
  next.go_on_from(line);
  for (const Line::Word word : line.words()) {
    const char* const compared = line.compared_.data() + word.start;
    const PhraseId long_ones = slots_[slot_of(compared, kLongKey)];
    const PhraseId short_ones = slots_[slot_of(compared, kShortKey)];
    if (long_ones != kNoPhrase) try_slot(long_ones, word, line, next);
    if (short_ones != kNoPhrase && short_ones != long_ones) try_slot(short_ones, word, line, next);
  }
}

}  // namespace gpuden::diagnose
