#include "batch/selection.hpp"

#include <unordered_set>

#include "sys/files.hpp"
#include "sys/format.hpp"

namespace gpuden::batch {
namespace {

using config::ListedCommand;
using state::SubmittedJob;
using store::State;
using store::Status;
using Kind = Selection::Kind;

bool has_any_of(const SubmittedJob& sweep, const std::unordered_set<std::size_t>& keys) {
  bool has_one = false;
  try {
    sweep.read_commands().for_each([&](const ListedCommand& command) {
      has_one = has_one || keys.contains(std::hash<std::string>{}(command.key));
    });
  } catch (const sys::Error&) {
    return false;
  }
  return has_one;
}

std::vector<SubmittedJob> find_related_sweeps(const config::CommandList& list,
                                              const std::optional<std::string>& file,
                                              const std::string& folder) {
  const sys::Environment environment = sys::current_environment();
  if (!store::Store::has_a_place(environment)) return {};
  std::unordered_set<std::size_t> keys;
  list.for_each([&](const ListedCommand& command) { keys.insert(std::hash<std::string>{}(command.key)); });
  std::vector<SubmittedJob> sweeps = state::read_submitted_jobs(store::Store(environment));
  std::erase_if(sweeps, [&](const SubmittedJob& job) {
    const auto& source = job.description.sweep;
    if (!source || job.description.folder != folder) return true;
    const bool has_same_file = file && source->file == file;
    return !has_same_file && !has_any_of(job, keys);
  });
  return sweeps;
}

void add_results_of(const SubmittedJob& sweep, store::PastResults& past) {
  past.add_results_in(sweep.folder.logs(sweep.description.sweep.value_or(store::SweepSource{})));
  for (int run = 1; run <= sweep.run; ++run) past.add_journal(sweep.folder.journal(run));
}

void check_can_resume(const SubmittedJob& sweep) {
  if (!sweep.is_over())
    throw sys::Error(format("sweep {} of these commands has not ended", sweep.id()),
                     "wait for it, or cancel it");
  try {
    const state::SweepProgress is_sound(sweep);
  } catch (const sys::Error& error) {
    throw sys::Error(
        format("sweep {} of this file cannot be resumed: {}", sweep.id(), error.what()),
        format("`gpuden clean {}` removes it; what only it has done will then run again", sweep.id()));
  }
}

store::PastResults read_others_results(const SubmittedJob& sweep) {
  const store::Description& description = sweep.description;
  const auto file = description.sweep ? description.sweep->file : std::nullopt;
  store::PastResults past(description.folder);
  past.add_results_in(file ? usual_logs(file) : format("{}/{}", description.folder, usual_logs(file)));
  if (description.sweep && description.sweep->logs) past.add_results_in(*description.sweep->logs);
  for (const SubmittedJob& other : find_related_sweeps(sweep.read_commands(), file, description.folder)) {
    if (other.id() != sweep.id()) add_results_of(other, past);
  }
  return past;
}

}  // namespace

Selector::Selector(Selection selection, const SubmittedJob& sweep)
    : selection_(std::move(selection)),
      sweeps_state_(sweep.status.state),
      is_resumable_(sweep.description.extras.resumable),
      others_(sweep.description.folder) {
  if (selection_.kind == Kind::failed || selection_.kind == Kind::lost) others_ = read_others_results(sweep);
}

bool Selector::is_done_since(const ListedCommand& command, const Status& status) const {
  const Status other = others_.status_of(command.key);
  return other.state == State::succeeded && other.written > status.written &&
         other.written <= selection_.as_of;
}

bool Selector::wants(const ListedCommand& command, const Status& status) const {
  const Kind kind = selection_.kind;
  if (kind == Kind::all) return true;
  // A sweep that is under way takes back only commands that it has tried in vain.
  if (!store::is_final(sweeps_state_) && !state::has_failed(status)) return false;
  if (kind == Kind::lines && selection_.lines.contains(command.line)) return true;
  if (status.state == State::succeeded || is_done_since(command, status)) return false;
  if (kind == Kind::restored)
    return status.state == State::lost && (!status.started || is_resumable_) && !barred_by_;
  if (status.state == State::skipped) return !barred_by_ && (has_taken_any_ || kind == Kind::failed);
  if (kind == Kind::lost) return status.state == State::lost;
  const bool was_singled_out = status.state == State::cancelled && sweeps_state_ != State::cancelled;
  return kind == Kind::failed && !was_singled_out;
}

void Selector::note_left(const ListedCommand& command, const Status& status) {
  if (is_done_since(command, status)) return;
  const bool is_lost = status.state == State::lost;
  if (status.ends_script || (is_lost && command.holds_up_later))
    barred_by_ = barred_by_.value_or(command.line);
  if (is_lost) lost_ = command.line;
  if (status.state != State::succeeded && !command.holds_up_later) failed_ = command.line;
}

bool Selector::takes(const ListedCommand& command, const Status& status) {
  if (command.awaits_earlier) {
    if (!barred_by_) barred_by_ = command.needs_earlier_success && failed_ ? failed_ : lost_;
    lost_ = failed_ = std::nullopt;
  }
  if (!wants(command, status)) {
    note_left(command, status);
    return false;
  }
  has_taken_any_ = true;
  return true;
}

config::CommandList select(const Selection& selection, const SubmittedJob& sweep,
                           const state::SweepProgress& progress) {
  Selector selector(selection, sweep);
  return progress.commands().only([&](const ListedCommand& command) {
    return selector.takes(command, progress.status_of(command.line));
  });
}

std::string usual_logs(const std::optional<std::string>& file) {
  return file ? *file + ".logs" : "gpuden.logs";
}

config::CommandList select_unfinished(const config::CommandList& list, const std::string& logs,
                                      const std::optional<std::string>& file, const run::Listener& listener) {
  const std::string here = sys::absolute_path(".");
  store::PastResults past(here);
  past.add_results_in(logs);
  for (const SubmittedJob& sweep : find_related_sweeps(list, file, here)) {
    check_can_resume(sweep);
    add_results_of(sweep, past);
  }
  if (past.has_successes_elsewhere())
    listener.notice("what has succeeded in another working folder does not count here");
  return list.only(
      [&](const ListedCommand& command) { return past.status_of(command.key).state != State::succeeded; });
}

}  // namespace gpuden::batch
