#include "store/journal.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "sys/error.hpp"
#include "sys/files.hpp"

namespace gpuden::store {
namespace {

constexpr off_t kRoomForALine = 1700;
constexpr off_t kLeastRoom = 32;

off_t find_end_of_last_line(int file, off_t size) {
  std::string block(4096, ' ');
  for (off_t end = size; end > 0;) {
    const off_t start = std::max<off_t>(end - std::ssize(block), 0);
    const auto count = sys::checked(pread(file, block.data(), end - start, start), "read a job's state");
    const std::size_t last = std::string_view(block.data(), count).rfind('\n');
    if (last != std::string_view::npos) return start + static_cast<off_t>(last) + 1;
    end = start;
  }
  return 0;
}

// Where a power cut has interrupted a file's growth, it may have NULs.
bool ends_in_room(std::string_view line) {
  const std::size_t end_of_text = line.find_last_not_of(std::string_view(" \0", 2)) + 1;
  return line.size() - end_of_text >= kLeastRoom;
}

}  // namespace

Journal::Journal(std::string path)
    : path_(std::move(path)), file_(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)) {
  if (!file_) sys::throw_errno("write " + path_);
  size_ = lseek(file_.get(), 0, SEEK_END);
  end_of_text_ = find_end_of_last_line(file_.get(), size_);
}

void Journal::write_at(off_t offset, std::string_view bytes) const {
  if (lseek(file_.get(), offset, SEEK_SET) < 0 || !sys::write_all(file_.get(), bytes))
    sys::throw_errno("write " + path_);
}

// In steps that grow with it, since each waits for the disk.
void Journal::grow_to(off_t size) {
  constexpr off_t kLargestStep = 256 << 10;
  if (size + kLeastRoom <= size_) return;
  const off_t wanted = size + kLeastRoom + std::min(size_, kLargestStep);
  write_at(size_, std::string(wanted - size_, ' '));
  if (size_ > 0) flush();  // a new one has no lines to lose
  size_ = wanted;
}

void Journal::make_room(std::size_t lines) {
  grow_to(end_of_text_ + static_cast<off_t>(lines) * kRoomForALine);
}

void Journal::add(Status status) {
  status.written = sys::seconds_since_1970();
  const std::string line = encode(std::move(status)) + "\n";
  grow_to(end_of_text_ + std::ssize(line));
  write_at(end_of_text_, line);
  end_of_text_ += std::ssize(line);
}

// Over NFS, this is also where a full disk shows.
void Journal::flush() const { sys::checked(fdatasync(file_.get()), "write " + path_); }

Soundness read_journal(const std::string& path, off_t& offset,
                       const std::function<bool(std::string_view)>& take_line) {
  const sys::Fd file = sys::open_file(path, O_RDONLY | O_NONBLOCK);
  if (!file && errno == ENOENT) return Soundness::cut;
  if (!file) sys::throw_errno("read " + path);

  off_t position = lseek(file.get(), offset, SEEK_SET);
  bool has_room = false;
  bool is_garbled = false;
  sys::for_each_line(file.get(), path, [&](std::string_view line) {
    position += std::ssize(line) + 1;
    has_room = ends_in_room(line);
    // A power cut can lose a line's start and keep its end.
    if (has_room || line.empty() || line.starts_with(' ')) return;
    if (take_line(line)) {
      offset = position;
    } else {
      is_garbled = true;
    }
  });
  if (is_garbled) return Soundness::garbled;
  return has_room ? Soundness::whole : Soundness::cut;
}

}  // namespace gpuden::store
