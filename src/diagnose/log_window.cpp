#include "diagnose/log_window.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace gpuden::diagnose {
namespace {

// In compared characters. A message is shorter than this, though a line may hold many.
constexpr int kWidestMessage = 400;
// Between a rule's first phrase and one on the next line that counts as on the same, wrapped line.
constexpr std::size_t kWidestWrap = 16;

}  // namespace

void Window::push(std::string_view text, std::size_t number) {
  ++middle_;
  Slot& newest = slots_[index(kNearby + 1)];
  newest.line.assign(text, number);
  newest.shape = newest.line.shape();
  newest.is_split = false;
  newest.is_searched = false;
  hinges_on_details_ = false;
}

std::uint64_t Window::shape() const { return slots_[index(0)].shape ^ std::rotl(slots_[index(1)].shape, 17); }

void Window::search(const PhraseIndex& phrases, int offset, Found& found) {
  Slot& slot = slots_[index(offset)];
  Slot& next = slots_[index(offset + 1)];
  for (Slot* each : {&slot, &next}) {
    if (!std::exchange(each->is_split, true)) each->line.split_into_words();
  }
  next.line.go_on_from(slot.line);
  phrases.search(slot.line, next.line, found);
}

std::span<const Hit> Window::find_firsts() {
  search(rules_.firsts, 0, firsts_);
  hinges_on_details_ = hinges_on_details_ || !firsts_.by_digits.empty();
  return firsts_.hits;
}

std::span<const Hit> Window::others(int offset, const PhraseSet& wanted) {
  Slot& slot = slots_[index(offset)];
  if (!std::exchange(slot.is_searched, true)) search(rules_.others, offset, slot.others);
  hinges_on_details_ = hinges_on_details_ ||
                       std::ranges::any_of(slot.others.by_digits, [&](PhraseId id) { return wanted[id]; });
  return slot.others.hits;
}

bool Window::has_on_line(const PhraseSet& phrases, const Hit& first) {
  const auto hits = others(0, phrases);
  auto hit = std::ranges::lower_bound(hits, first.start - kWidestMessage, {},
                                      [](const Hit& each) { return int{each.start}; });
  for (; hit != hits.end() && hit->start <= first.end + kWidestMessage; ++hit) {
    if (phrases[hit->phrase]) return true;
  }
  return false;
}

bool Window::has_after_wrap(const PhraseSet& phrases, const Hit& first) {
  if (at(0).size() > first.end + kWidestWrap) return false;
  for (const Hit& hit : others(1, phrases)) {
    if (hit.start < at(1).resumption()) continue;
    if (at(0).size() + hit.start - at(1).resumption() > first.end + kWidestWrap) break;
    if (phrases[hit.phrase]) return true;
  }
  return false;
}

bool Window::has_nearby(const PhraseSet& phrases) {
  hinges_on_details_ = true;
  for (int offset = -kNearby; offset <= kNearby; ++offset) {
    if (std::ranges::any_of(others(offset, phrases), [&](const Hit& hit) { return phrases[hit.phrase]; }))
      return true;
  }
  return false;
}

bool Window::meets(const Condition& condition, const Hit& first) {
  switch (condition.kind) {
    case Condition::Kind::on_line:
      return has_on_line(condition.phrases, first) || has_after_wrap(condition.phrases, first);
    case Condition::Kind::nearby:
      return has_nearby(condition.phrases);
    case Condition::Kind::not_on_line:
      return !has_on_line(condition.phrases, first);
    case Condition::Kind::not_nearby:
      break;
  }
  return !has_nearby(condition.phrases);
}

}  // namespace gpuden::diagnose
