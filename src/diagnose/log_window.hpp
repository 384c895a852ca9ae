#pragma once

#include <array>

#include "diagnose/rules.hpp"

namespace gpuden::diagnose {

// The last lines of a log, around the one that is being judged.
class Window {
 public:
  // How many lines before and after count as nearby.
  static constexpr int kNearby = 4;

  explicit Window(const Rules& rules) : rules_(rules) {}

  // Moves on by a line. The new one is judged kNearby + 1 steps later.
  void push(std::string_view text, std::size_t number);

  [[nodiscard]] const Line& at(int offset) const { return slots_[index(offset)].line; }
  // Where the rules' first phrases stand on the middle line.
  std::span<const Hit> find_firsts();

  // The same wherever the middle line and the next differ only in their digits.
  [[nodiscard]] std::uint64_t shape() const;
  // Whether any answer since the last step could be another for the same shape.
  [[nodiscard]] bool hinges_on_details() const { return hinges_on_details_; }

  bool meets(const Condition& condition, const Hit& first);
  bool has_on_line(const PhraseSet& phrases, const Hit& first);

 private:
  struct Slot {
    Line line;
    std::uint64_t shape = 0;
    bool is_split = false;
    Found others;
    bool is_searched = false;
  };
  static constexpr std::size_t kSlots = 16;
  static_assert(kSlots >= 2 * kNearby + 2);

  [[nodiscard]] std::size_t index(int offset) const { return (middle_ + offset) % kSlots; }
  void search(const PhraseIndex& phrases, int offset, Found& found);
  std::span<const Hit> others(int offset, const PhraseSet& wanted);
  bool has_after_wrap(const PhraseSet& phrases, const Hit& first);
  bool has_nearby(const PhraseSet& phrases);

  const Rules& rules_;
  std::array<Slot, kSlots> slots_;
  std::size_t middle_ = 0;
  Found firsts_;
  bool hinges_on_details_ = false;
};

}  // namespace gpuden::diagnose
