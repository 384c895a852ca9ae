#pragma once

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

class Line {
 public:
  struct Word {
    std::uint16_t start;
    std::uint16_t start_in_text;
  };

  Line();
  void assign(std::string_view text, std::size_t number);

  [[nodiscard]] std::string_view text() const { return text_; }
  [[nodiscard]] std::size_t number() const { return number_; }
  // Of its compared characters.
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::span<const Hit> hits() const { return hits_; }
  // Where it would go on from the line before: after the rank or the time that both start with.
  [[nodiscard]] std::size_t resumption() const { return resumption_; }

 private:
  friend class PhraseIndex;
  [[nodiscard]] std::span<const Word> words() const { return {words_.data(), word_count_}; }
  [[nodiscard]] bool ends_word(std::size_t place) const;
  void go_on_from(Line& before);

  std::string text_;
  std::size_t number_ = 0;
  std::vector<char> compared_;  // followed by the start of the next line's
  std::size_t size_ = 0;
  std::vector<Word> words_;
  std::size_t word_count_ = 0;
  std::size_t resumption_ = 0;
  std::vector<Hit> hits_;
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
  // Fills in the line's hits. `next` is needed, since a terminal may have broken the line anywhere.
  void search(Line& line, Line& next) const;

 private:
  struct Phrase {
    std::string_view spelling;
    std::string compared;
    std::string_view exact;  // empty unless it was quoted
    Form form;
    bool is_open_ended;
    PhraseId next_in_slot;
  };

  static constexpr int kSlotBits = 16;
  static constexpr PhraseId kNoPhrase = 0xffff;
  static std::size_t slot_of(const char* compared, std::size_t key_length);
  void try_slot(PhraseId first, Line::Word word, Line& line, const Line& next) const;

  std::vector<Phrase> phrases_;
  std::vector<PhraseId> slots_ = std::vector<PhraseId>(1 << kSlotBits, kNoPhrase);
};

}  // namespace gpuden::diagnose
