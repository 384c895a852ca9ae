#include "store/journal.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/text.hpp"

namespace gpuden::store {
namespace {

constexpr std::size_t kRoomForALine = 1024;

off_t find_end_of_text(int file, off_t size) {
  std::string block(4096, ' ');
  for (off_t end = size; end > 0;) {
    const off_t start = std::max<off_t>(end - std::ssize(block), 0);
    const auto count = sys::checked(pread(file, block.data(), end - start, start), "read a job's state");
    const std::size_t last = std::string_view(block.data(), count).find_last_not_of(' ');
    if (last != std::string_view::npos) return start + static_cast<off_t>(last) + 1;
    end = start;
  }
  return 0;
}

}  // namespace

Journal::Journal(std::string path)
    : path_(std::move(path)), file_(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)) {
  if (!file_) sys::throw_errno("write " + path_);
  size_ = lseek(file_.get(), 0, SEEK_END);
  end_of_text_ = find_end_of_text(file_.get(), size_);
  if (end_of_text_ == 0) return;
  // The last line may be torn.
  char last = '\n';
  if (pread(file_.get(), &last, 1, end_of_text_ - 1) == 1 && last != '\n') write_at(end_of_text_++, "\n");
}

void Journal::write_at(off_t offset, std::string_view bytes) const {
  if (lseek(file_.get(), offset, SEEK_SET) < 0 || !sys::write_all(file_.get(), bytes))
    sys::throw_errno("write " + path_);
}

void Journal::make_room(std::size_t lines) {
  const off_t start = std::max(size_, end_of_text_);
  const off_t wanted = end_of_text_ + static_cast<off_t>(lines * kRoomForALine);
  if (wanted <= start) return;
  write_at(start, std::string(wanted - start, ' '));
  size_ = wanted;
}

void Journal::add(Status status) {
  status.written = sys::seconds_since_1970();
  const std::string line = encode(status) + "\n";
  write_at(end_of_text_, line);
  end_of_text_ += std::ssize(line);
}

// Over NFS, this is also where a full disk shows.
void Journal::flush() const { sys::checked(fdatasync(file_.get()), "write " + path_); }

void read_journal(const std::string& path, off_t& offset, const std::function<void(Status)>& visit) {
  const sys::Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file && errno == ENOENT) return;
  if (!file) sys::throw_errno("read " + path);
  off_t position = lseek(file.get(), offset, SEEK_SET);
  sys::for_each_line(file.get(), path, [&](std::string_view line) {
    position += std::ssize(line) + 1;
    auto status = line.starts_with('{') ? decode_status(line) : std::nullopt;
    if (!status) return;
    offset = position;
    visit(std::move(*status));
  });
}

}  // namespace gpuden::store
