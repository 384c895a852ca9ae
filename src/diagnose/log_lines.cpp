#include "diagnose/log_lines.hpp"

#include <unistd.h>

#include <cstring>
#include <span>
#include <vector>

#include "sys/error.hpp"

namespace gpuden::diagnose {
namespace {

constexpr auto kNone = std::string_view::npos;
constexpr std::size_t kOverlap = 1 << 10;
constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
constexpr std::string_view kEscapedBreak = "\\n";  // as JSON and Go write it

// Takes out each `mark`, with as many bytes as `length_at` says, and returns the new size.
template <typename Length>
std::size_t remove_marked(std::span<char> bytes, char mark, Length length_at) {
  const std::string_view text(bytes.data(), bytes.size());
  std::size_t kept = std::min(text.find(mark), text.size());
  for (std::size_t at = kept; at < text.size();) {
    at += length_at(text.substr(at));
    const std::size_t next = std::min(text.find(mark, at), text.size());
    std::memmove(bytes.data() + kept, bytes.data() + at, next - at);
    kept += next - at;
    at = next;
  }
  return kept;
}

std::size_t colour_length(std::string_view text) {
  if (!text.starts_with("\x1b[")) return 1;
  std::size_t at = 2;
  while (at < text.size() && text[at] >= '0' && text[at] <= '?') ++at;
  const bool has_final_letter = at < text.size() && text[at] >= '@';
  return has_final_letter ? at + 1 : at;
}

void blank_out(std::span<char> bytes, std::string_view pair) {
  const std::string_view text(bytes.data(), bytes.size());
  for (auto at = text.find(pair); at != kNone; at = text.find(pair, at)) bytes[at] = bytes[at + 1] = ' ';
}

std::string_view tidy(std::span<char> bytes) {
  bytes = bytes.first(remove_marked(bytes, '\x1b', colour_length));
  blank_out(bytes, kNoBreakSpace);
  blank_out(bytes, kEscapedBreak);
  return {bytes.data(), bytes.size()};
}

std::size_t remove_zeros(std::span<char> bytes) {
  if (std::memchr(bytes.data(), 0, bytes.size()) == nullptr) return bytes.size();
  std::size_t kept = 0;
  for (const char byte : bytes) {
    bytes[kept] = byte;
    kept += byte != '\0' ? 1 : 0;
  }
  return kept;
}

class Splitter {
 public:
  using Visit = std::function<void(std::string_view, std::size_t)>;
  explicit Splitter(const Visit& visit) : visit_(visit) {}

  void split(std::string_view text) {
    std::size_t next_feed = text.find('\n');
    std::size_t next_return = text.find('\r');
    for (std::size_t at = 0; at < text.size();) {
      if (next_feed < at) next_feed = text.find('\n', at);
      if (next_return < at) next_return = text.find('\r', at);
      const std::size_t end = std::min({next_feed, next_return, text.size()});
      hand_out(text.substr(at, end - at));
      if (end == next_feed) ++number_;
      at = end + 1;
    }
  }

 private:
  void hand_out(std::string_view line) const {
    for (; line.size() > kLongestPiece; line.remove_prefix(kLongestPiece - kOverlap))
      visit_(line.substr(0, kLongestPiece), number_);
    if (!line.empty()) visit_(line, number_);
  }

  const Visit& visit_;
  std::size_t number_ = 1;
};

}  // namespace

void read_log_lines(int fd, const std::function<void(std::string_view, std::size_t)>& visit) {
  constexpr std::size_t kChunk = 128 << 10;
  std::vector<char> buffer(kChunk);
  Splitter splitter(visit);
  std::size_t size = 0;
  while (true) {
    const std::span room = std::span(buffer).subspan(size);
    const auto count = sys::checked(TEMP_FAILURE_RETRY(read(fd, room.data(), room.size())), "read the log");
    if (count == 0) break;
    const std::size_t fresh = remove_zeros(room.first(count));
    const std::size_t last_break = std::string_view(room.data(), fresh).find_last_of("\n\r");
    const std::size_t whole_lines = last_break == kNone ? 0 : size + last_break + 1;
    size += fresh;

    const bool is_full_of_one_line = whole_lines == 0 && size == kChunk;
    const std::size_t taken = is_full_of_one_line ? size : whole_lines;
    if (taken == 0) continue;
    const std::size_t dropped = is_full_of_one_line ? taken - kOverlap : taken;
    const std::string rest(buffer.data() + dropped, size - dropped);
    splitter.split(tidy(std::span(buffer).first(taken)));
    size = rest.copy(buffer.data(), rest.size());
  }
  splitter.split(tidy(std::span(buffer).first(size)));
}

}  // namespace gpuden::diagnose
