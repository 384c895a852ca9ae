#pragma once

#include <sys/types.h>

#include <functional>

#include "store/status.hpp"
#include "sys/fd.hpp"

namespace gpuden::store {

// A file of statuses, one a line, in which the last one of the job, and of each command, counts.
//
// The lines are followed by spaces, which the next ones overwrite. That room is on the disk before a command
// starts, so its result can be written although the disk has filled up since. A crash in the middle of a
// write leaves a line without an end, which does not count. So a journal always ends in room, and one that
// does not has been cut. There is one writer at a time.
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
  void grow_to(off_t size);

  std::string path_;
  sys::Fd file_;
  off_t end_of_text_ = 0;
  off_t size_ = 0;
};

constexpr const char* kDamagedJournal = "its journal is damaged";

// While a journal is being written, a reader may find it garbled for a moment.
enum class Soundness { whole, cut, garbled };

// From `offset` on, which it moves to where a later call should go on. `take_line` says whether it could read
// the line. A missing file is an empty one.
Soundness read_journal(const std::string& path, off_t& offset,
                       const std::function<bool(std::string_view)>& take_line);

}  // namespace gpuden::store
