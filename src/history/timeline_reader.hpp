#pragma once

#include "history/usage_timeline.hpp"
#include "sys/child.hpp"

namespace gpuden::history {

// Follows one history file as it grows.
//
// Reading a long one takes a second, so what has been read is summed up in a cache beside it. The cache says
// where in the file it ends, and what stands there, so one that no longer fits is ignored. It is replaced by
// renaming, and can be deleted at any time.
class TimelineReader {
 public:
  explicit TimelineReader(std::string path) : path_(std::move(path)) {}

  // A file that cannot be read counts as empty.
  const UsageTimeline& read(const sys::Chore& meanwhile);

 private:
  struct Progress {
    UsageTimeline timeline;
    off_t offset = 0;
    std::string mark;  // of the bytes before the offset
  };

  [[nodiscard]] std::string cache_path() const { return path_ + ".use"; }
  [[nodiscard]] Progress load_cache() const;
  void save_cache() const;
  // Returns how many lines that was.
  std::size_t read_on(int file, off_t size, const sys::Chore& meanwhile);

  std::string path_;
  std::optional<Progress> progress_;
};

}  // namespace gpuden::history
