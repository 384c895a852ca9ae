#include "backend/following.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <set>

#include "ledger/runner_names.hpp"
#include "state/sweep_progress.hpp"
#include "store/logs.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"

namespace gpuden::backend {
namespace {

using state::SubmittedJob;

// A home on NFS sends no events.
constexpr sys::Duration kBetweenLooks = 200ms;

SubmittedJob read_job(const JobName& name) {
  SubmittedJob job = state::read_submitted_job(store::Store(sys::current_environment()), name.id);
  if (!job.is_readable) throw sys::Error(format("cannot read job {}: {}", name.id, job.status.cause));
  return job;
}

void check_is_here(const SubmittedJob& job) {
  if (job.elsewhere)
    throw sys::Error(format("job {} is {}, and only there can its end be awaited", job.id(), *job.elsewhere));
}

void sleep_on(const ledger::Contact& runner, sys::Duration longest) {
  sys::await_readable(runner.connection.get(),
                      sys::Clock::now() + (runner.connection ? longest : kBetweenLooks));
}

class LogCopier {
 public:
  explicit LogCopier(const LogReader& reader) : reader_(reader) {}

  // What is new since the last call for this file. A command that has not started has none.
  void copy(const std::string& path, const std::optional<std::string>& label) {
    const sys::Fd log = sys::open_file(path, O_RDONLY | O_NONBLOCK);
    if (!log && errno == ENOENT) return;
    if (!log) sys::throw_errno("read " + path);
    std::array<char, 1 << 16> buffer;
    off_t& offset = offsets_[path];
    while (const auto size =
               sys::checked(pread(log.get(), buffer.data(), buffer.size(), offset), "read " + path)) {
      if (label && std::exchange(last_label_, label) != label) reader_.on_heading(*label);
      reader_.on_text({buffer.data(), static_cast<std::size_t>(size)});
      offset += size;
    }
  }

 private:
  const LogReader& reader_;
  std::map<std::string, off_t> offsets_;
  std::optional<std::string> last_label_;
};

// The logs of a sweep's commands that may have grown.
class CommandLogs {
 public:
  CommandLogs(const SubmittedJob& sweep, std::optional<std::size_t> only) : progress_(sweep), only_(only) {
    const std::string folder = sweep.folder.logs(sweep.description.sweep.value_or(store::SweepSource{}));
    if (only) {
      paths_[*only] = store::log_path(folder, progress_.find_command(*only));
      open_ = {*only};
      return;
    }
    progress_.commands().for_each([&](const config::ListedCommand& command) {
      paths_[command.line] = store::log_path(folder, command);
      if (progress_.written_of(command.line)) open_.insert(command.line);
    });
  }

  // True if the one command that is wanted has ended.
  bool copy(const SubmittedJob& sweep, LogCopier& copier) {
    for (const std::size_t line : progress_.catch_up(sweep)) {
      if (paths_.contains(line)) open_.insert(line);
    }
    std::erase_if(open_, [&](std::size_t line) {
      copier.copy(paths_[line],
                  only_ ? std::nullopt : std::optional(ledger::SweepPart{sweep.id(), line}.label()));
      return store::is_final(progress_.status_of(line).state);
    });
    return only_ && open_.empty();
  }

 private:
  state::SweepProgress progress_;
  std::optional<std::size_t> only_;
  std::map<std::size_t, std::string> paths_;
  std::set<std::size_t> open_;
};

}  // namespace

store::Status await_end(const JobName& name) {
  std::optional<state::SweepProgress> progress;
  if (name.line) progress.emplace(read_job(name)).check_has_line(*name.line);
  while (true) {
    // Before its state is read, so that its end cannot fall in between.
    const ledger::Contact runner = ledger::contact_runner(name.id);
    const SubmittedJob job = read_job(name);
    if (progress && name.line) {
      progress->catch_up(job);
      if (auto status = progress->status_of(*name.line); store::is_final(status.state)) return status;
    }
    if (job.is_over()) return job.status;
    check_is_here(job);
    sleep_on(runner, name.line ? kBetweenLooks : 10s);
  }
}

int exit_code_of(const store::Status& result) {
  if (result.state == store::State::succeeded) return 0;
  return result.exit_code.value_or(0) != 0 ? *result.exit_code : 1;
}

void read_logs(const JobName& name, const LogReader& reader) {
  SubmittedJob job = state::read_submitted_job(store::Store(sys::current_environment()), name.id);
  LogCopier copier(reader);
  std::optional<CommandLogs> commands;
  if (name.line || (job.description.sweep && job.is_readable)) commands.emplace(job, name.line);
  // The state is read before the logs, whose last lines are written before the result.
  for (;; job = read_job(name)) {
    if (commands && commands->copy(job, copier)) return;
    const bool is_last = job.is_over() || !reader.follows;
    if (!commands) copier.copy(job.folder.log(), std::nullopt);
    if (commands && !name.line && is_last) copier.copy(job.folder.log(), job.id());
    if (is_last) return;
    sys::sleep_for(kBetweenLooks);
  }
}

}  // namespace gpuden::backend
