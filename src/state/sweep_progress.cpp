#include "state/sweep_progress.hpp"

#include "sys/error.hpp"
#include "sys/format.hpp"

namespace gpuden::state {

using store::Soundness;
using store::State;

SweepProgress::SweepProgress(const SubmittedJob& sweep, Detail detail)
    : detail_(detail), id_(sweep.id()), commands_(sweep.read_commands()) {
  catch_up(sweep);
}

void SweepProgress::take_in(store::Status status) {
  if (status.queued) last_queued_ = status.queued;
  Entry& entry = by_line_[status.line];
  entry = {status.state, status.tries, status.restarts, status.ends_script, status.written, status.started};
  if (!status.commit.empty()) entry.code = &*codes_.emplace(status.commit, status.changes).first;
  if (detail_ == Detail::whole) entry.whole = std::make_unique<store::Status>(std::move(status));
}

std::vector<std::size_t> SweepProgress::catch_up(const SubmittedJob& sweep) {
  sweeps_state_ = sweep.status.state;
  std::vector<std::size_t> lines;
  bool has_jobs_result = false;
  const auto take_line = [&](std::string_view text) {
    auto status = store::decode_status(text);
    if (!status) return false;
    has_jobs_result = status->line == 0 && store::is_final(status->state);
    if (status->line == 0) {
      const bool is_promotion = status->queued != std::exchange(promoted_to_, status->queued);
      if (is_promotion && status->queued) last_queued_ = status->queued;
      return true;
    }
    lines.push_back(status->line);
    take_in(std::move(*status));
    return true;
  };

  // In version 1 the commands' lines are in a file of their own, which may end without room.
  const std::string first_versions = sweep.folder.path() + "/progress";
  const Soundness of_first_version = store::read_journal(first_versions, offsets_[0], take_line);
  for (int run = 1; run <= sweep.run; ++run) {
    const bool is_first_reading = !offsets_.contains(run);
    has_jobs_result = false;
    const Soundness soundness = store::read_journal(sweep.folder.journal(run), offsets_[run], take_line);
    const bool is_finished = run < sweep.run || sweep.is_over();
    const bool lacks_lines =
        soundness == Soundness::garbled || (soundness == Soundness::cut && !has_jobs_result);
    if (is_first_reading && is_finished && lacks_lines) throw sys::Error(store::kDamagedJournal);
  }

  const auto& counts = sweep.status.counts;
  const bool is_first_version = sweep.description.sweep && !sweep.description.sweep->checksum;
  const bool may_lack_lines = is_first_version && of_first_version != Soundness::whole;
  if (may_lack_lines && counts && count().succeeded < counts->succeeded)
    throw sys::Error(store::kDamagedJournal);
  return lines;
}

config::ListedCommand SweepProgress::find_command(std::size_t line) const {
  std::size_t position = 0;
  while (auto command = commands_.read(position)) {
    if (command->line == line) return std::move(*command);
  }
  throw sys::Error(format("sweep {} has no command on line {}", id_, line),
                   format("`gpuden jobs {}` lists them", id_));
}

std::optional<store::Status> SweepProgress::written_of(std::size_t line) const {
  const auto found = by_line_.find(line);
  if (found == by_line_.end()) return std::nullopt;
  const Entry& entry = found->second;
  if (entry.whole) return *entry.whole;
  return store::Status{.state = entry.state,
                       .line = line,
                       .written = entry.written,
                       .started = entry.started,
                       .tries = entry.tries,
                       .restarts = entry.restarts,
                       .ends_script = entry.ends_script};
}

store::Status SweepProgress::status_of(std::size_t line) const {
  store::Status status = written_of(line).value_or(store::Status{.line = line});
  if (store::is_final(status.state)) return status;
  if (sweeps_state_ == State::blocked) status.state = State::blocked;
  if (!store::is_final(sweeps_state_)) return status;

  if (status.state == State::running) {
    const bool was_ended_with_it = sweeps_state_ == State::cancelled || sweeps_state_ == State::timed_out;
    status.state = was_ended_with_it ? sweeps_state_ : State::lost;
    status.cause = "it was running when its sweep ended";
  } else {
    const bool shares_the_end = sweeps_state_ == State::lost || sweeps_state_ == State::cancelled;
    status.state = shares_the_end ? sweeps_state_ : State::skipped;
    status.cause = "its sweep ended first";
  }
  return status;
}

ledger::SweepCounts SweepProgress::count() const {
  ledger::SweepCounts counts;
  commands_.for_each(
      [&](const config::ListedCommand& command) { count_command(status_of(command.line), counts); });
  return counts;
}

void SweepProgress::describe_code(store::Status& sweep) const {
  std::set<const Code*> seen;
  for (const auto& [line, entry] : by_line_) {
    if (entry.code != nullptr) seen.insert(entry.code);
  }
  sweep.versions = static_cast<int>(seen.size());
  if (seen.size() == 1) std::tie(sweep.commit, sweep.changes) = **seen.begin();
}

bool has_failed(const store::Status& command) {
  return store::is_final(command.state) && command.state != State::succeeded && command.tries > 0;
}

void count_command(const store::Status& command, ledger::SweepCounts& counts) {
  if (command.state == State::succeeded) {
    ++counts.succeeded;
  } else if (command.state == State::running) {
    ++counts.running;
  } else if (has_failed(command)) {
    ++counts.failed;
  } else {
    ++counts.to_go;
  }
}

}  // namespace gpuden::state
