#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Finds many phrases at once in a line. Only letters, digits and slashes are compared, in any letter case, so
// "oom-kill" is "OOM kill" and "oom_kill". A phrase starts where a word does, or at a capital within one.
namespace gpuden::diagnose {

using PhraseId = std::uint16_t;

// Places count a line's compared characters.
struct Hit {
  PhraseId phrase;
  std::uint16_t start;
  std::uint16_t end;  // beyond the line's own, if the phrase runs on into the next
  std::uint16_t start_in_text;
};

struct Found {
  std::vector<Hit> hits;            // in order
  std::vector<PhraseId> by_digits;  // those that stand there or not depending on the digits
};

class Line {
 public:
  struct Word {
    std::uint16_t start;
    std::uint16_t start_in_text;
  };

  Line();
  Line(const Line&) = delete;
  Line& operator=(const Line&) = delete;
  void assign(std::string_view text, std::size_t number);
  // The rest needs this first.
  void split_into_words();
  // Lets phrases run on from that line into this one, since a terminal may have broken a line anywhere.
  void go_on_from(Line& before);

  [[nodiscard]] std::string_view text() const { return text_; }
  [[nodiscard]] std::size_t number() const { return number_; }
  // A hash that is the same for lines that differ only in their digits.
  [[nodiscard]] std::uint64_t shape() const;
  // Of its compared characters.
  [[nodiscard]] std::size_t size() const { return size_; }
  // Where it would go on from the line before: after the rank or the time that both start with.
  [[nodiscard]] std::size_t resumption() const { return resumption_; }

 private:
  friend class PhraseIndex;
  [[nodiscard]] std::span<const Word> words() const { return {words_.data(), word_count_}; }
  [[nodiscard]] bool ends_word(std::size_t place, const Word* earlier) const;

  std::vector<char> padded_;
  std::string_view text_;
  std::size_t number_ = 0;
  std::vector<char> compared_;  // followed by the start of the next line's
  std::size_t size_ = 0;
  std::vector<Word> words_;
  std::size_t word_count_ = 0;
  std::size_t resumption_ = 0;
};

class PhraseIndex {
 public:
  enum class Form {
    words,
    identifier,  // one whole word, so that cudaErrorInvalidDevice is not "CUDA error: invalid device symbol"
  };

  // A final * lets the last word go on. In double quotes, the punctuation counts too.
  PhraseId add(std::string_view spelling, Form form = Form::words);
  [[nodiscard]] std::size_t size() const { return phrases_.size(); }
  // Those that start in `line`. `next` must go on from it.
  void search(const Line& line, const Line& next, Found& found) const;

 private:
  struct Phrase {
    std::string_view spelling;
    std::string compared;  // with 0 for each digit
    std::string digits;
    std::string_view exact;  // empty unless it was quoted
    Form form;
    bool is_open_ended;
  };
  // What rules out most phrases, kept together for the processor's cache.
  struct Start {
    std::array<std::uint64_t, 2> bytes;
    std::array<std::uint64_t, 2> masks;
    PhraseId next_in_slot;
  };

  static constexpr int kSlotBits = 16;
  static constexpr PhraseId kNoPhrase = 0xffff;
  static std::size_t slot_of(std::uint64_t key);
  static bool stands_at(const Phrase& phrase, const Line::Word& word, const Line& line, const Line& next);
  void try_slot(std::size_t slot, const Line::Word& word, const Line& line, const Line& next,
                Found& found) const;

  std::vector<Phrase> phrases_;
  std::vector<Start> starts_;
  std::vector<PhraseId> slots_ = std::vector<PhraseId>(1 << kSlotBits, kNoPhrase);
  std::bitset<1 << kSlotBits> is_slot_used_;
};

}  // namespace gpuden::diagnose
