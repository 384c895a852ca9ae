#include "backend/rerun.hpp"

#include "hold/detach.hpp"
#include "ledger/runner_names.hpp"
#include "state/observation.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"

namespace gpuden::backend {
namespace {

using state::SubmittedJob;
using store::State;
using Kind = batch::Selection::Kind;

struct Wish {
  SubmittedJob job;
  batch::Selection selection;
};

// Throws for a job that is damaged.
bool selects_anything(const Wish& wish) {
  const SubmittedJob& job = wish.job;
  if (!job.is_readable) throw sys::Error(format("cannot rerun job {}: {}", job.id(), job.status.cause));
  const bool wants_failures = wish.selection.kind == Kind::failed;
  if (wants_failures && job.status.state == State::succeeded) return false;
  if (!job.description.sweep) return !wants_failures || job.is_over();
  try {
    const state::SweepProgress progress(job);
    return !wants_failures || batch::select(wish.selection, progress, job.status.state).size() > 0;
  } catch (const sys::Error& error) {
    throw sys::Error(format("cannot rerun job {}: {}", job.id(), error.what()));
  }
}

// In the order of submission, so that a job is under way before those that come after it look at it.
std::vector<Wish> gather(const store::Store& store, const std::vector<JobName>& names, Rerun which) {
  const Kind kind = which == Rerun::whole ? Kind::all : Kind::failed;
  std::vector<Wish> wishes;
  if (names.empty()) {
    for (SubmittedJob& job : state::read_submitted_jobs(store)) {
      const bool qualifies =
          job.is_readable && job.status.state != State::cancelled && !state::find_other_place(job.status);
      if (qualifies) wishes.push_back({std::move(job), {kind}});
    }
  }
  for (const JobName& name : names) {
    auto wish = std::ranges::find_if(wishes, [&](const Wish& each) { return each.job.id() == name.id; });
    if (wish == wishes.end())
      wish = wishes.insert(wish, {state::read_submitted_job(store, name.id), {Kind::lines}});
    if (name.line) {
      state::SweepProgress(wish->job).check_has_line(*name.line);
      wish->selection.lines.insert(*name.line);
    } else {
      wish->selection.kind = kind;
    }
  }
  std::ranges::stable_sort(wishes, {}, [](const Wish& wish) { return wish.job.description.submitted; });
  return wishes;
}

void check_failed_in_live_sweep(const Wish& wish) {
  const state::SweepProgress progress(wish.job);
  for (const std::size_t line : wish.selection.lines) {
    if (!state::has_failed(progress.status_of(line)))
      throw sys::Error(format("{}.{} has not failed, and its sweep has not ended", wish.job.id(), line));
  }
}

// False if the sweep is just ending.
bool hand_to_live_sweep(const Wish& wish) {
  check_failed_in_live_sweep(wish);
  for (const std::size_t line :
       wish.selection.kind == Kind::lines ? wish.selection.lines : std::set<std::size_t>{0}) {
    const ledger::ControlMessage message{.kind = ledger::ControlMessage::Kind::rerun,
                                         .amount = static_cast<std::int64_t>(line)};
    const ledger::Reply reply = ledger::send_control(ledger::contact_runner(wish.job.id()), message, 10s);
    if (reply.kind == ledger::Reply::Kind::later) return false;
    if (reply.kind != ledger::Reply::Kind::done)
      throw sys::Error(format("sweep {} does not answer", wish.job.id()));
  }
  // It answers again only once it has noted them, so a `wait` that follows does not see the old result.
  ledger::send_control(ledger::contact_runner(wish.job.id()), {.kind = ledger::ControlMessage::Kind::ticket},
                       10s);
  return true;
}

// A runner stores the result a moment before it lets its name go.
void await_runners_exit(const std::string& id) {
  const ledger::Contact runner = ledger::contact_runner(id);
  if (runner.connection) sys::await_readable(runner.connection.get(), sys::from_now(6s));
}

State start_again(const store::Store& store, Wish wish, const std::string& within,
                  const run::Listener& listener) {
  SubmittedJob& job = wish.job;
  if (job.elsewhere)
    throw sys::Error(format("job {} is {}, and may still run", job.id(), *job.elsewhere), "rerun it there");
  const bool takes_control = !job.is_over() && job.description.sweep && wish.selection.kind != Kind::all;
  if (takes_control && hand_to_live_sweep(wish)) return job.status.state;
  if (takes_control || store::is_final(job.status.state)) await_runners_exit(job.id());
  if (takes_control) job = state::read_submitted_job(store, job.id());
  if (!store::is_final(job.status.state))
    throw sys::Error(format("job {} has not ended", job.id()), "cancel it first");
  store.recent_runs().add(job.id(), job.run + 1);
  return hand_over({job.folder, job.run + 1, within, wish.selection},
                   job.folder.read_description(store::Reading::whole), listener);
}

}  // namespace

void rerun(const std::vector<JobName>& names, Rerun which, const run::Listener& listener,
           const std::function<void(const Submitted&)>& tell,
           const std::function<void(const sys::Error&)>& on_failure) {
  hold::check_can_detach();
  const store::Store store(sys::current_environment());
  const std::vector<Wish> wishes = gather(store, names, which);
  host::LiveMachine machine;
  const std::string within = state::find_grant(state::observe_host(machine)).source;
  for (const Wish& wish : wishes) {
    try {
      if (selects_anything(wish)) tell({wish.job.id(), start_again(store, wish, within, listener)});
    } catch (const sys::Error& error) {
      on_failure(error);
    }
  }
}

}  // namespace gpuden::backend
