#include "diagnose/log_scan.hpp"

#include <unistd.h>

#include <bitset>
#include <cstring>
#include <memory>
#include <unordered_map>

#include "diagnose/log_match.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::diagnose {
namespace {

// Matching is slow, so it is tried only where a phrase's start or its end stands unbroken. A line break or a
// colour code spoils only one of these anchors, unless the phrase is so short that they overlap. An anchor's
// first 11 bytes hold an 8-byte word at a multiple of 4, so only those words are looked up.
constexpr std::size_t kShortestAnchor = 11;
constexpr std::size_t kLongestAnchor = 20;
constexpr std::size_t kStride = 4;
constexpr std::size_t kContext = 1024;

std::uint64_t folded_word(const char* bytes) {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word | 0x2020202020202020;
}

// Returns the new size. Without its zero bytes, UTF-16 in either order is the ASCII that we look for.
// No-break spaces, which a log copied from a web page has, become spaces.
std::size_t tidy(std::span<char> bytes) {
  const std::string_view text(bytes.data(), bytes.size());
  if (text.find('\0') == std::string_view::npos && text.find("\xc2\xa0") == std::string_view::npos)
    return bytes.size();
  std::size_t kept = 0;
  for (const char byte : bytes) {
    if (byte == '\xa0' && kept > 0 && bytes[kept - 1] == '\xc2') {
      bytes[kept - 1] = ' ';
    } else if (byte != '\0') {
      bytes[kept++] = byte;
    }
  }
  return kept;
}

struct Clue {
  const Fault* fault;
  const Sign* sign;
  std::string_view phrase;
  std::optional<std::string> line;  // where it was first seen
  std::size_t order = 0;
};

class Scanner {
 public:
  Scanner() {
    for (const auto& fault : all_faults()) {
      for (const auto& sign : fault.signs) {
        for (const auto phrase : sys::split(sign.phrases, '|')) add({&fault, &sign, phrase});
      }
    }
  }

  // Looks at the words that start from `from` and before `to`.
  void scan(std::string_view text, std::size_t from, std::size_t to) {
    for (std::size_t at = from; at < to; at += kStride) {
      const std::uint64_t word = folded_word(text.data() + at);
      if (filter_[slot(word)]) inspect(text, at, word);
    }
  }

  std::vector<Finding> findings() {
    std::erase_if(clues_, [](const Clue& clue) { return !clue.line; });
    std::sort(clues_.begin(), clues_.end(), [](const Clue& left, const Clue& right) {
      return std::pair(right.sign->weight, left.order) < std::pair(left.sign->weight, right.order);
    });
    std::vector<Finding> findings;
    for (const auto& clue : clues_) {
      if (std::any_of(findings.begin(), findings.end(),
                      [&](const Finding& other) { return other.id == clue.fault->id; }))
        continue;
      Sighting sighting{findings.empty() ? Severity::error : Severity::warning, "", {clue.line.value_or("")}};
      if (!clue.sign->rivals.empty()) {
        sighting.evidence.push_back(format(
            "This message can also mean {}. `gpuden doctor` in the same job tells which; for this one: {}",
            sys::replace_all(clue.sign->rivals, "|", " or "), clue.fault->proof));
      }
      findings.push_back(make_finding(*clue.fault, std::move(sighting)));
    }
    return findings;
  }

 private:
  struct Anchor {
    std::size_t clue;
    std::string_view text;
    std::size_t offset;  // of the word within it
  };
  static constexpr int kFilterBits = 18;

  static std::size_t slot(std::uint64_t word) { return word * 0x9e3779b97f4a7c15 >> (64 - kFilterBits); }

  void add(Clue clue) {
    const std::size_t length = std::clamp(clue.phrase.size() / 2, kShortestAnchor, kLongestAnchor);
    for (const auto anchor :
         {clue.phrase.substr(0, length), clue.phrase.substr(clue.phrase.size() - length)}) {
      for (std::size_t offset = 0; offset < kStride; ++offset) {
        const std::uint64_t word = folded_word(anchor.data() + offset);
        filter_.set(slot(word));
        anchors_.emplace(word, Anchor{clues_.size(), anchor, offset});
      }
    }
    clues_.push_back(std::move(clue));
  }

  void inspect(std::string_view text, std::size_t at, std::uint64_t word) {
    const auto [first, last] = anchors_.equal_range(word);
    for (auto entry = first; entry != last; ++entry) {
      const Anchor& anchor = entry->second;
      Clue& clue = clues_[anchor.clue];
      const std::size_t start = at - anchor.offset;
      if (clue.line || at < anchor.offset || start + anchor.text.size() > text.size() ||
          strncasecmp(&text[start], anchor.text.data(), anchor.text.size()) != 0)
        continue;
      clue.line = match_near(*clue.sign, clue.phrase, text, start);
      clue.order = ++matches_;
    }
  }

  std::bitset<1 << kFilterBits> filter_;
  std::unordered_multimap<std::uint64_t, Anchor> anchors_;
  std::vector<Clue> clues_;
  std::size_t matches_ = 0;
};

}  // namespace

std::vector<Finding> explain_log(int fd) {
  constexpr std::size_t kChunk = 128 << 10;
  const auto scanner = std::make_unique<Scanner>();
  std::vector<char> buffer(kChunk + 4 * kContext);
  std::size_t size = 0;
  std::size_t scanned = 0;
  for (bool ended = false; !ended;) {
    char* const fresh = buffer.data() + size;
    const auto count = sys::checked(TEMP_FAILURE_RETRY(read(fd, fresh, kChunk)), "read the log");
    ended = count == 0;
    size += tidy({fresh, static_cast<std::size_t>(count)});
    const std::size_t held_back = ended ? sizeof(std::uint64_t) - 1 : kContext;
    if (size <= scanned + held_back) continue;
    scanner->scan({buffer.data(), size}, scanned, size - held_back);
    scanned += (size - held_back - scanned + kStride - 1) / kStride * kStride;
    const std::size_t dropped = scanned - std::min(scanned, kContext);
    std::memmove(buffer.data(), buffer.data() + dropped, size - dropped);
    size -= dropped;
    scanned -= dropped;
  }
  return scanner->findings();
}

}  // namespace gpuden::diagnose
