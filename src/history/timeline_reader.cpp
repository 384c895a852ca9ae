#include "history/timeline_reader.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/text.hpp"

namespace gpuden::history {
namespace {

constexpr int kCacheVersion = 1;
constexpr std::size_t kLinesWorthCaching = 200;
// About 60,000 jobs.
constexpr off_t kLongestRead = 16 << 20;

std::string read_part(int file, off_t start, off_t end) {
  std::string bytes(end - start, '\0');
  bytes.resize(std::max<ssize_t>(pread(file, bytes.data(), bytes.size(), start), 0));
  return bytes;
}

std::string mark_at(int file, off_t offset) {
  constexpr off_t kOneLine = 512;
  return sys::fingerprint(read_part(file, std::max<off_t>(offset - kOneLine, 0), offset));
}

}  // namespace

TimelineReader::Progress TimelineReader::load_cache() const {
  try {
    const auto cache = nlohmann::json::parse(sys::read_user_file(cache_path()).value_or(""));
    if (cache.at("gpuden_use") != kCacheVersion) return {};
    Progress progress{.offset = cache.at("offset"), .mark = cache.at("mark")};
    cache.at("gpus").get_to(progress.timeline.gpus);
    return progress;
  } catch (const std::exception&) {
    return {};
  }
}

void TimelineReader::save_cache() const {
  if (!progress_) return;
  const nlohmann::json cache{{"gpuden_use", kCacheVersion},
                             {"offset", progress_->offset},
                             {"mark", progress_->mark},
                             {"gpus", progress_->timeline.gpus}};
  try {
    sys::replace_file(cache_path(), cache.dump(), 0600);
  } catch (const sys::Error&) {
    // The next reader takes longer.
  }
}

std::size_t TimelineReader::read_on(int file, off_t size, const sys::Chore& meanwhile) {
  Progress& progress = progress_.value();
  const off_t start = std::max(progress.offset, size - kLongestRead);
  std::string text = read_part(file, start, size);
  // The last line may be half written.
  text.erase(text.rfind('\n') + 1);
  const auto lines = sys::lines_in(text);
  for (std::size_t count = 0; count < lines.size(); ++count) {
    if (const auto entry = parse_line(lines[count])) progress.timeline.add(*entry);
    if (count % 1000 == 999 && meanwhile.on_ready) meanwhile.on_ready();
  }
  progress.offset = start + std::ssize(text);
  progress.mark = mark_at(file, progress.offset);
  return lines.size();
}

const UsageTimeline& TimelineReader::read(const sys::Chore& meanwhile) {
  const sys::Fd file = sys::open_file(path_, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode))
    return progress_.emplace(Progress{}).timeline;

  if (!progress_) progress_ = load_cache();
  const off_t offset = progress_->offset;
  const bool is_same_file =
      offset >= 0 && offset <= status.st_size && progress_->mark == mark_at(file.get(), offset);
  if (!is_same_file) progress_.emplace(Progress{});
  const bool has_grown = progress_->offset < status.st_size;
  if (has_grown && read_on(file.get(), status.st_size, meanwhile) > kLinesWorthCaching) save_cache();
  return progress_->timeline;
}

}  // namespace gpuden::history
