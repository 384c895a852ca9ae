#pragma once

#include <functional>

#include "store/status.hpp"
#include "sys/fd.hpp"

namespace gpuden::store {

// A file of statuses, one a line, in which the last whole line counts. So a crash in the middle of a write
// leaves the old state.
//
// The lines are followed by spaces, which the next ones overwrite. That room is taken before a job starts, so
// its result can be written although the disk has filled up since. There is one writer at a time.
class Journal {
 public:
  explicit Journal(std::string path);

  // Throws unless there is room for so many more lines.
  void make_room(std::size_t lines);
  // It gets the time of writing. Throws if it cannot be written.
  void add(Status status);
  // Has it outlast a power cut.
  void flush() const;

 private:
  void write_at(off_t offset, std::string_view bytes) const;

  std::string path_;
  sys::Fd file_;
  off_t end_of_text_ = 0;
  off_t size_ = 0;
};

// From `offset` on, which it moves to where a later call should go on. A missing file is an empty one.
void read_journal(const std::string& path, off_t& offset, const std::function<void(Status)>& visit);

}  // namespace gpuden::store
