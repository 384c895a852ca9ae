#include "store/results.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::store {
namespace {

constexpr std::string_view kFirstHeading = "gpuden results 1";
constexpr std::string_view kHeading = "gpuden results 2";
constexpr const char* kOtherFolder = "choose another folder with --logs";

std::string name_working_folder() { return sys::fingerprint(sys::absolute_path(".")); }

// Empty for an empty file. Throws if it is not ours.
std::string read_heading(int file, const std::string& path) {
  std::string start(kHeading.size() + 1, '\0');
  if (pread(file, start.data(), start.size(), 0) == 0) return "";
  for (const std::string_view heading : {kFirstHeading, kHeading}) {
    if (start == format("{}\n", heading)) return std::string(heading);
  }
  throw sys::Error(format("{} is damaged, or was not written by this gpuden", path), kOtherFolder);
}

sys::Fd lock_results(const std::string& folder) {
  sys::make_folder(folder, 0755);
  const std::string path = folder + "/results";
  sys::Fd file = sys::open_file(path, O_RDWR | O_CREAT | O_NOCTTY, 0644);
  if (!file) throw sys::Error(format("cannot write {}: {}", path, std::strerror(errno)), kOtherFolder);

  constexpr int kLockOpenFile = 37;  // F_OFD_SETLK
  struct flock whole {};
  whole.l_type = F_WRLCK;
  if (fcntl(file.get(), kLockOpenFile, &whole) != 0 && (errno == EAGAIN || errno == EACCES)) {
    throw sys::Error(format("another `gpuden each` is using {}, or a command of one still runs", folder),
                     format("wait for it, or {}", kOtherFolder));
  }
  if (read_heading(file.get(), path) == kHeading) return file;

  // A new file passes through version 1, whose lines stay. The heading says 2 only once there is room.
  const bool is_new = lseek(file.get(), 0, SEEK_END) == 0;
  if (!sys::append_line(file.get(), is_new ? kFirstHeading : "")) sys::throw_errno("write " + path);
  Journal(path).make_room(1);
  sys::checked(pwrite(file.get(), kHeading.data(), kHeading.size(), 0), "write " + path);
  return file;
}

// KEY, RESULT, LOG and perhaps FOLDER, parted by tabs. A heading or a torn line names no command.
Status decode_first_version(std::string_view line, double written) {
  const auto fields = sys::split(line, '\t');
  if (fields.size() < 2) return {};
  return {.state = fields[1] == "ok" ? State::succeeded : State::failed,
          .key = std::string(fields[0]),
          .folder = std::string(fields.size() > 3 ? fields[3] : ""),
          .written = written};
}

}  // namespace

ResultsFile::ResultsFile(const std::string& folder)
    : path_(folder + "/results"),
      working_folder_(name_working_folder()),
      lock_(lock_results(folder)),
      journal_(path_) {}

void ResultsFile::add(Status status) {
  struct stat facts {};
  const bool is_removed = fstat(lock_.get(), &facts) == 0 && facts.st_nlink == 0;
  if (is_removed) sys::throw_errno("write " + path_, ENOENT);
  status.folder = working_folder_;
  journal_.add(std::move(status));
}

PastResults::PastResults(const std::string& working_folder)
    : working_folder_(sys::fingerprint(working_folder)) {}

// Within one file the last line counts, even if the date was set back.
Soundness PastResults::add_lines(const std::string& path,
                                 const std::function<std::optional<Status>(std::string_view)>& decode) {
  std::map<std::string, Result> last;
  off_t offset = 0;
  const Soundness soundness = read_journal(path, offset, [&](std::string_view line) {
    const auto status = decode(line);
    if (!status || status->key.empty()) return status.has_value();
    if (status->folder.empty() || status->folder == working_folder_) {
      // To skip a line that has ended its script would let the later ones run.
      last[status->key] = {status->ends_script ? State::failed : status->state, status->written};
    } else if (status->state == State::succeeded) {
      has_successes_elsewhere_ = true;
    }
    return true;
  });
  for (const auto& [key, result] : last) {
    if (Result& known = by_key_[key]; known.written <= result.written) known = result;
  }
  return soundness;
}

void PastResults::add_journal(const std::string& path) { add_lines(path, decode_status); }

void PastResults::add_results_in(const std::string& folder) {
  const std::string path = folder + "/results";
  const auto changed = sys::time_of_change(path);
  if (!changed) return;
  const bool has_room = read_heading(sys::open_input(path).get(), path) == kHeading;
  const Soundness soundness = add_lines(path, [&](std::string_view line) {
    return line.starts_with('{') ? decode_status(line) : decode_first_version(line, *changed);
  });
  if (has_room && soundness != Soundness::whole)
    throw sys::Error(format("{} is damaged", path),
                     "remove it; the commands that only it knows will then run again");
}

Status PastResults::status_of(const std::string& key) const {
  const auto found = by_key_.find(key);
  return found == by_key_.end() ? Status{}
                                : Status{.state = found->second.state, .written = found->second.written};
}

}  // namespace gpuden::store
