#include "diagnose/phrases.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <stdexcept>

#include "diagnose/log_lines.hpp"

namespace gpuden::diagnose {
namespace {

// A phrase is looked up by its first characters: by so many if it has them, and otherwise by the few.
constexpr std::size_t kLongKey = 8;
constexpr std::size_t kShortKey = 3;
constexpr std::size_t kLongestPhrase = 96;
constexpr std::size_t kBlock = 64;
constexpr std::uint64_t kScatter = 0x9e3779b97f4a7c15;

enum Kind : std::uint8_t { other, lower, upper, digit, slash };

constexpr Kind kind_of(int byte) {
  if (byte >= 'a' && byte <= 'z') return lower;
  if (byte >= 'A' && byte <= 'Z') return upper;
  if (byte >= '0' && byte <= '9') return digit;
  return byte == '/' ? slash : other;
}

constexpr bool is_letter(char byte) { return kind_of(byte) == lower || kind_of(byte) == upper; }

char fold(char byte) { return static_cast<char>(byte | 0x20); }

std::uint64_t eight_bytes(const char* start) {
  std::uint64_t bytes = 0;
  std::memcpy(&bytes, start, sizeof bytes);
  return bytes;
}

static_assert(std::endian::native == std::endian::little);
constexpr std::uint64_t first_bytes(std::size_t count) {
  return count >= 8 ? ~0ULL : (1ULL << 8 * count) - 1;
}

// Every byte of a log is classified, so that is done sixteen at a time.
using Bytes = signed char __attribute__((vector_size(16)));

Bytes sixteen_bytes(const char* start) {
  Bytes bytes;
  std::memcpy(&bytes, start, sizeof bytes);
  return bytes;
}

// One bit for each byte of a comparison's result.
std::uint64_t to_bits(Bytes truths) {
  const auto gather = [](std::uint64_t half) {
    return (half & 0x8040201008040201) * 0x0101010101010101 >> 56;
  };
  const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(truths);
  return gather(halves[0]) | gather(halves[1]) << 8;
}

Bytes are_digits(Bytes bytes) { return (bytes >= '0') & (bytes <= '9'); }
// Makes each a 0.
Bytes without_digits(Bytes bytes) { return bytes & ~(are_digits(bytes) & 0x0f); }
Bytes are_capitals(Bytes bytes) { return (bytes >= 'A') & (bytes <= 'Z'); }
Bytes are_in_words(Bytes bytes) {
  return (((bytes | 0x20) >= 'a') & ((bytes | 0x20) <= 'z')) | are_digits(bytes);
}

// A bit for each of a block's bytes.
struct Block {
  std::uint64_t is_compared = 0;
  std::uint64_t starts_word = 0;
};

// It reads the byte before the block too.
Block classify(const char* start, std::size_t size) {
  Block block;
  for (std::size_t at = 0; at < std::min(size, kBlock); at += sizeof(Bytes)) {
    const Bytes bytes = sixteen_bytes(start + at);
    const Bytes before = sixteen_bytes(start + at - 1);
    const Bytes is_hump = are_capitals(bytes) & ~are_capitals(before);
    block.is_compared |= to_bits(are_in_words(bytes) | (bytes == '/')) << at;
    block.starts_word |= to_bits((are_in_words(bytes) & ~are_in_words(before)) | is_hump | (bytes == '/'))
                         << at;
  }
  return block;
}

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

// Whether the text's first digits are these, as far as it goes.
bool has_digits(std::string_view text, std::string_view digits) {
  for (const auto* byte = text.begin(); byte != text.end() && !digits.empty(); ++byte) {
    if (kind_of(*byte) != digit) continue;
    if (*byte != digits[0]) return false;
    digits.remove_prefix(1);
  }
  return true;
}

// The length of the whole words that both start with, whatever their digits. Both must have padding after
// them.
std::size_t shared_prefix(std::string_view before, std::string_view text) {
  const std::size_t most = std::min(before.size(), text.size());
  std::size_t length = 0;
  for (std::size_t alike = sizeof(Bytes); alike == sizeof(Bytes) && length < most; length += alike)
    alike = std::countr_one(to_bits(without_digits(sixteen_bytes(&before[length])) ==
                                    without_digits(sixteen_bytes(&text[length]))));
  length = std::min(length, most);
  while (length > 0 && kind_of(text[length - 1]) != other) --length;
  return length;
}

}  // namespace

Line::Line()
    : padded_(1 + kLongestPiece + kBlock),
      compared_(kLongestPiece + 2 * kLongestPhrase),
      words_(kLongestPiece + 1) {}

void Line::assign(std::string_view text, std::size_t number) {
  text_ = {&padded_[1], text.copy(&padded_[1], kLongestPiece)};
  std::memset(&padded_[1 + text_.size()], 0, sizeof(Bytes));
  number_ = number;
}

std::uint64_t Line::shape() const {
  std::uint64_t hash = text_.size();
  for (std::size_t at = 0; at < text_.size(); at += sizeof(Bytes)) {
    const auto halves =
        std::bit_cast<std::array<std::uint64_t, 2>>(without_digits(sixteen_bytes(&text_[at])));
    hash = std::rotl((hash ^ halves[0]) * kScatter, 29);
    hash = std::rotl((hash ^ halves[1]) * kScatter, 29);
  }
  return hash;
}

void Line::split_into_words() {
  const char* const bytes = text_.data();
  const std::size_t length = text_.size();
  char* const compared = compared_.data();
  Word* const words = words_.data();
  std::size_t size = 0;
  std::size_t word_count = 0;
  for (std::size_t base = 0; base < length; base += kBlock) {
    const Block block = classify(bytes + base, length - base);
    const std::uint64_t is_last_of_run = block.is_compared & ~((block.is_compared & ~block.starts_word) >> 1);
    // A word may run on from the block before.
    std::uint64_t firsts = block.starts_word | (block.is_compared & 1);
    for (std::uint64_t lasts = is_last_of_run; firsts != 0; firsts &= firsts - 1, lasts &= lasts - 1) {
      const std::size_t first = std::countr_zero(firsts);
      const std::size_t run = std::countr_zero(lasts) + 1 - first;
      words[word_count] = {static_cast<std::uint16_t>(size), static_cast<std::uint16_t>(base + first)};
      word_count += block.starts_word >> first & 1;
      for (std::size_t at = 0; at < run; at += sizeof(Bytes)) {
        const Bytes folded = without_digits(sixteen_bytes(bytes + base + first + at)) | 0x20;
        std::memcpy(compared + size + at, &folded, sizeof folded);
      }
      size += run;
    }
  }
  size_ = size;
  word_count_ = word_count;
}

void Line::go_on_from(Line& before) {
  const std::size_t prefix = shared_prefix(before.text(), text());
  const auto first = std::ranges::find_if(words(), [&](Word word) { return word.start_in_text >= prefix; });
  resumption_ = first == words().end() ? size_ : first->start;
  char* const after = before.compared_.data() + before.size_;
  std::memcpy(after, compared_.data() + resumption_, kLongestPhrase);
  after[std::min(size_ - resumption_, kLongestPhrase)] = '\0';
}

// "cudaErrorInvalidDevice" does not end in "cudaErrorInvalidDevicePointer", nor "error 3" in "error 35".
bool Line::ends_word(std::size_t place, const Word* earlier) const {
  if (place >= size_ || is_letter(compared_[place - 1]) != is_letter(compared_[place])) return true;
  const Word* const last = words_.data() + word_count_;
  const Word* word = std::find_if(earlier, last, [&](Word each) { return each.start >= place; });
  if (word == last || word->start != place) return false;
  return compared_[place] == '/' || !is_letter(text_[word->start_in_text - 1]);
}

std::size_t PhraseIndex::slot_of(std::uint64_t key) { return key * kScatter >> (64 - kSlotBits); }

PhraseId PhraseIndex::add(std::string_view spelling, Form form) {
  Phrase phrase{.spelling = spelling, .form = form, .is_open_ended = spelling.ends_with('*')};
  if (spelling.starts_with('"')) phrase.exact = spelling.substr(1, spelling.rfind('"') - 1);
  for (const char byte : spelling) {
    if (kind_of(byte) == digit) phrase.digits += byte;
    if (kind_of(byte) != other) phrase.compared += kind_of(byte) == digit ? '0' : fold(byte);
  }
  const std::size_t length = phrase.compared.size();
  const bool can_start = phrase.exact.empty() || kind_of(phrase.exact[0]) != other;
  if (length < kShortKey || length > kLongestPhrase || !can_start)
    throw std::logic_error("this phrase cannot be searched for: " + std::string(spelling));

  const std::string padded = phrase.compared + std::string(16, '\0');
  const std::uint64_t head = eight_bytes(padded.data());
  const std::size_t slot = slot_of(length < kLongKey ? head & first_bytes(kShortKey) : head);
  for (PhraseId id = slots_[slot]; id != kNoPhrase; id = starts_[id].next_in_slot) {
    if (phrases_[id].spelling == spelling && phrases_[id].form == form) return id;
  }
  starts_.push_back({{head, eight_bytes(&padded[8])},
                     {first_bytes(length), first_bytes(length - std::min<std::size_t>(length, 8))},
                     slots_[slot]});
  slots_[slot] = static_cast<PhraseId>(phrases_.size());
  is_slot_used_.set(slot);
  phrases_.push_back(std::move(phrase));
  return slots_[slot];
}

bool PhraseIndex::stands_at(const Phrase& phrase, const Line::Word& word, const Line& line,
                            const Line& next) {
  const std::size_t length = phrase.compared.size();
  if (length > sizeof Start::bytes &&
      std::memcmp(&line.compared_[word.start], phrase.compared.data(), length) != 0)
    return false;
  const std::string_view text = line.text().substr(word.start_in_text);
  const auto is_same = [](char left, char right) {
    return fold(left) == fold(right) || (kind_of(left) == digit && kind_of(right) == digit);
  };
  const std::size_t end = word.start + length;
  const auto exact = phrase.exact.substr(0, end > line.size_ ? text.size() : std::string_view::npos);
  if (!std::ranges::equal(exact, text.substr(0, exact.size()), is_same)) return false;
  if (phrase.form == Form::identifier && !is_identifier_of(text, length)) return false;
  if (phrase.is_open_ended) return true;
  return end <= line.size_ ? line.ends_word(end, &word)
                           : next.ends_word(next.resumption_ + end - line.size_, next.words_.data());
}

void PhraseIndex::try_slot(std::size_t slot, const Line::Word& word, const Line& line, const Line& next,
                           Found& found) const {
  const std::array bytes{eight_bytes(&line.compared_[word.start]),
                         eight_bytes(&line.compared_[word.start + 8])};
  for (PhraseId id = slots_[slot]; id != kNoPhrase; id = starts_[id].next_in_slot) {
    const Start& start = starts_[id];
    const auto difference =
        ((bytes[0] & start.masks[0]) ^ start.bytes[0]) | ((bytes[1] & start.masks[1]) ^ start.bytes[1]);
    if (difference != 0 || !stands_at(phrases_[id], word, line, next)) continue;
    if (!phrases_[id].digits.empty()) found.by_digits.push_back(id);
    if (!has_digits(line.text().substr(word.start_in_text), phrases_[id].digits)) continue;
    const auto end = static_cast<std::uint16_t>(word.start + phrases_[id].compared.size());
    found.hits.push_back({id, word.start, end, word.start_in_text});
  }
}

void PhraseIndex::search(const Line& line, const Line& next, Found& found) const {
  found.hits.clear();
  found.by_digits.clear();
  const char* const compared = line.compared_.data();
  for (const Line::Word& word : line.words()) {
    const std::uint64_t head = eight_bytes(compared + word.start);
    const std::size_t of_long_ones = slot_of(head);
    const std::size_t of_short_ones = slot_of(head & first_bytes(kShortKey));
    if (is_slot_used_[of_long_ones]) try_slot(of_long_ones, word, line, next, found);
    if (is_slot_used_[of_short_ones] && of_short_ones != of_long_ones)
      try_slot(of_short_ones, word, line, next, found);
  }
}

}  // namespace gpuden::diagnose
