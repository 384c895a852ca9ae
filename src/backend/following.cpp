#include "backend/following.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <set>

#include "ledger/find.hpp"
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

// Where the last so many lines of the file start.
off_t find_last_lines(int file, off_t size, std::size_t count) {
  if (count == 0) return size;
  std::array<char, 1 << 16> block;
  // The last byte ends the last line, or is part of it.
  for (off_t end = size - 1; end > 0; end -= std::ssize(block)) {
    const off_t start = std::max<off_t>(end - std::ssize(block), 0);
    for (auto at = pread(file, block.data(), end - start, start); at > 0; --at) {
      if (block[at - 1] == '\n' && --count == 0) return start + at;
    }
  }
  return 0;
}

void sleep_on(const ledger::Contact& runner, sys::Duration longest, sys::Deadline deadline) {
  sys::await_readable(runner.connection.get(),
                      sys::earliest(deadline, sys::from_now(runner.connection ? longest : kBetweenLooks)));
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
    const off_t length = lseek(log.get(), 0, SEEK_END);
    const auto [known, is_new] = offsets_.try_emplace(path);
    off_t& offset = known->second;
    if (is_new && reader_.last_lines && !has_made_round_)
      offset = find_last_lines(log.get(), length, *reader_.last_lines);
    if (offset > length) offset = 0;  // someone has emptied it
    while (const auto size =
               sys::checked(pread(log.get(), buffer.data(), buffer.size(), offset), "read " + path)) {
      if (label && std::exchange(last_label_, label) != label) reader_.on_heading(*label);
      reader_.on_text({buffer.data(), static_cast<std::size_t>(size)});
      offset += size;
    }
  }

  // A log that appears after this is new as a whole.
  void end_round() { has_made_round_ = true; }

 private:
  const LogReader& reader_;
  bool has_made_round_ = false;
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

std::vector<JobName> find_jobs_to_await() {
  const std::vector<SubmittedJob> listed = state::read_recent_jobs(store::Store(sys::current_environment()));
  const std::vector<sys::Process> ancestors = sys::ancestors();
  std::set<std::string> never;  // they end only after the caller has
  std::vector<JobName> names;
  for (const SubmittedJob& job : listed) {
    const auto is_its_runner = [&](const sys::Process& each) {
      return each.name == ledger::runner_title(job.id());
    };
    const auto never_ends = [&](const std::string& id) { return never.contains(id); };
    if (std::ranges::any_of(ancestors, is_its_runner) ||
        std::ranges::any_of(job.description.extras.prerequisites(), never_ends))
      never.insert(job.id());
    if (never.contains(job.id()) || !job.is_readable || state::find_other_place(job.status)) continue;

    const store::State state = job.status.state;
    const bool is_untold_failure = state != store::State::succeeded && state != store::State::cancelled &&
                                   !job.folder.has_mark(store::Mark::awaited, job.run) &&
                                   state::find_replacement(job, listed) == nullptr;
    if (!job.is_over() || is_untold_failure) names.push_back({job.id()});
  }
  return names;
}

std::optional<store::Status> await_end(const JobName& name, sys::Deadline deadline) {
  std::optional<state::SweepProgress> progress;
  if (name.line)
    progress.emplace(read_job(name), state::SweepProgress::Detail::whole).check_has_line(*name.line);
  while (true) {
    // Before its state is read, so that its end cannot fall in between.
    const ledger::Contact runner = ledger::contact_runner(name.id);
    const SubmittedJob job = read_job(name);
    if (progress && name.line) {
      progress->catch_up(job);
      if (auto status = progress->status_of(*name.line); store::is_final(status.state)) return status;
    }
    if (job.is_over() && job.status.state != store::State::succeeded)
      job.folder.mark(store::Mark::awaited, job.run);
    if (job.is_over()) return job.status;
    check_is_here(job);
    if (sys::passed(deadline)) return std::nullopt;
    sleep_on(runner, name.line ? kBetweenLooks : 10s, deadline);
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
    copier.end_round();
    sys::sleep_for(kBetweenLooks);
  }
}

}  // namespace gpuden::backend
