#include "store/job_folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/remove_tree.hpp"
#include "sys/text.hpp"

namespace gpuden::store {
namespace {

void flush_folder(const std::string& path) {
  const sys::Fd folder = sys::open_file(path, O_RDONLY | O_DIRECTORY);
  fsync(folder.get());
}

void write_new_file(const std::string& path, std::string_view content) {
  const sys::Fd file = sys::open_file(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
  const bool is_written =
      file && sys::write_all(file.get(), content) && (content.empty() || fdatasync(file.get()) == 0);
  if (!is_written) sys::throw_errno("write " + path);
}

std::string read_whole(const std::string& path, const char* if_missing) {
  const sys::Fd file = sys::open_file(path, O_RDONLY | O_NONBLOCK);
  if (!file && errno == ENOENT) throw sys::Error(if_missing);
  auto text = file ? sys::read_all(file.get(), kLargestAttachment) : std::nullopt;
  if (!text) sys::throw_errno("read " + path);
  return std::move(*text);
}

std::string read_checked(const std::string& path, const std::optional<std::string>& checksum,
                         const char* if_damaged) {
  std::string text = read_whole(path, if_damaged);
  if (checksum && checksum != sys::fingerprint(text)) throw sys::Error(if_damaged);
  return text;
}

}  // namespace

JobFolder JobFolder::write_draft(const std::string& jobs, Description description,
                                 const Attachments& attachments) {
  JobFolder draft(format("{}/draft-{}", jobs, description.id));
  if (mkdir(draft.path_.c_str(), S_IRWXU) != 0) sys::throw_errno("store the job in " + jobs);
  try {
    if (attachments.commands && description.sweep) {
      description.sweep->checksum = sys::fingerprint(*attachments.commands);
      write_new_file(draft.path_ + "/commands", *attachments.commands);
    }
    if (attachments.script && description.script) {
      description.script->checksum = sys::fingerprint(*attachments.script);
      write_new_file(draft.script(*description.script), *attachments.script);
    }
    if (attachments.input) {
      description.input = sys::fingerprint(*attachments.input);
      write_new_file(draft.input(), *attachments.input);
    }
    write_new_file(draft.path_ + "/description", encode(description));
    write_new_file(draft.log(), "");
  } catch (const sys::Error&) {
    sys::remove_tree(draft.path_);
    throw;
  }
  return draft;
}

void JobFolder::amend(Description description, const std::optional<std::string>& text) const {
  if (text && description.script) {
    description.script->checksum = sys::fingerprint(*text);
    sys::replace_file(script(*description.script), *text, 0600);
  }
  sys::replace_file(path_ + "/description", encode(description), 0600);
}

void JobFolder::publish(const std::string& id) {
  const std::string jobs = path_.substr(0, path_.rfind('/'));
  const std::string target = format("{}/{}", jobs, id);
  if (std::rename(path_.c_str(), target.c_str()) != 0) sys::throw_errno("store the job as " + target);
  path_ = target;
  flush_folder(jobs);
}

std::string JobFolder::journal(int run) const { return format("{}/run.{}", path_, run); }

Description JobFolder::read_description(Reading reading) const {
  return decode(read_whole(path_ + "/description", kDamagedDescription), reading);
}

config::CommandList JobFolder::read_commands(const SweepSource& sweep) const {
  return config::CommandList::unpack(read_checked(path_ + "/commands", sweep.checksum, config::kDamagedList));
}

void JobFolder::check_copies(const Description& description) const {
  if (const auto& kept = description.script)
    read_checked(script(*kept), kept->checksum, "the copy of its script is damaged");
  if (description.input) read_checked(input(), description.input, "the copy of its input is damaged");
}

std::string JobFolder::mark_path(Mark mark, int run) const {
  return format("{}/{}.{}", path_, mark == Mark::awaited ? "awaited" : "given-up", run);
}

void JobFolder::mark(Mark mark, int run) const {
  sys::open_file(mark_path(mark, run), O_WRONLY | O_CREAT, 0600);
}

std::optional<double> JobFolder::time_of(Mark mark, int run) const {
  return sys::time_of_change(mark_path(mark, run));
}

int JobFolder::count_runs() const {
  int number = 1;
  while (sys::exists(journal(number + 1))) ++number;
  return number;
}

// A link to nowhere is no run to those who read, and needs no room on a full disk.
bool JobFolder::bar_run(int run) const {
  if (symlink("removed", journal(run).c_str()) == 0 || errno == ENOENT) return true;
  if (errno != EEXIST) sys::throw_errno("remove " + path_);
  return sys::read_link(journal(run)).has_value();
}

Run JobFolder::read_last_run() const {
  const int number = count_runs();
  std::optional<Status> last;
  off_t offset = 0;
  const Soundness soundness = read_journal(journal(number), offset, [&](std::string_view line) {
    // There may be very many of these.
    const bool is_a_commands = line.find(R"("line":)") != std::string_view::npos;
    if (is_a_commands) return true;
    auto status = decode_status(line);
    if (status) last = status;
    return status.has_value();
  });
  if (!last) throw sys::Error(kDamagedJournal);
  return {number, std::move(*last), soundness};
}

void JobFolder::claim(int run, const Status& first) const {
  // Enough for a job that is blocked now to start and end on a full disk.
  constexpr std::size_t kLinesToCome = 9;
  const std::string draft = format("{}/claim-{}", path_, ledger::new_job_id());
  try {
    Journal lines(draft);
    lines.make_room(kLinesToCome + 1);
    lines.add(first);
    lines.flush();
    if (link(draft.c_str(), journal(run).c_str()) != 0) {
      if (errno == EEXIST) throw sys::Error("the job has just been started or removed by someone else");
      sys::throw_errno("write " + journal(run));
    }
  } catch (const sys::Error&) {
    unlink(draft.c_str());
    throw;
  }
  unlink(draft.c_str());
  flush_folder(path_);
}

}  // namespace gpuden::store
