#include "launch/supervisor.hpp"

#include <sys/wait.h>

#include <set>

#include "config/units.hpp"
#include "launch/cancel.hpp"
#include "ledger/find.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::launch {
namespace {

constexpr sys::Duration kGraceForLeftovers = 3s;
// Helpers such as Python's resource tracker end by themselves just after their parent.
constexpr sys::Duration kSettling = 250ms;

// What the caller has set to be ignored, as nohup does, asks for nothing.
bool asks_to_end(int signal) {
  const bool is_such = signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
  return signal == kCancelNotice || (is_such && !sys::is_ignored(signal));
}

// A runner and all below it are no leftovers. Nor is the keeper of an inner run that stays for one.
std::vector<sys::Process> without_submitted_jobs(std::vector<sys::Process> parents_first) {
  std::set<pid_t> runners_parents;
  for (const auto& process : parents_first) {
    if (ledger::is_runner(process)) runners_parents.insert(process.parent);
  }
  std::set<pid_t> submitted;
  for (const auto& process : parents_first) {
    const bool keeps_one = ledger::is_keeper(process) && runners_parents.contains(process.pid);
    if (ledger::is_runner(process) || keeps_one || submitted.contains(process.parent))
      submitted.insert(process.pid);
  }
  std::erase_if(parents_first, [&](const sys::Process& each) { return submitted.contains(each.pid); });
  return parents_first;
}

}  // namespace

Supervisor::Supervisor(const Job& job, Command command, Hooks hooks)
    : job_(job),
      command_(command),
      hooks_(std::move(hooks)),
      time_limit_(job.id, job.start, job.terms.limit, job.check_limit),
      load_(job.probe, job.id, job.start),
      way_(job.way_probe, job.id, job.start) {
  if (const auto end = time_limit_.end()) limit_.emplace(*end, grace());
}

void Supervisor::lengthen_to(sys::Duration time_limit) {
  time_limit_.lengthen_to(time_limit);
  limit_.emplace(job_.start + time_limit, grace());
}

ledger::Reply Supervisor::obey(const ledger::ControlMessage& message) {
  if (message.kind == ledger::ControlMessage::Kind::cancel) {
    canceller_ = message.origin();
    return {};
  }
  if (message.kind != ledger::ControlMessage::Kind::extend) return ledger::Reply::refusal("it runs already");
  if (has_timed_out()) return ledger::Reply::refusal("it is being ended");
  ledger::Reply reply = time_limit_.extend(sys::Duration(message.amount));
  const auto length = time_limit_.length();
  if (reply.kind == ledger::Reply::Kind::done && length) {
    limit_.emplace(job_.start + *length, grace());
    hooks_.on_extension(*length);
  }
  return reply;
}

void Supervisor::spare_bystanders(const std::vector<sys::Process>& bystanders) {
  sys::append(spared_, bystanders);
  has_bystanders_ = !bystanders.empty();
}

std::vector<sys::Process> Supervisor::members() const {
  std::set<pid_t> left_out;
  std::vector<sys::Process> members;
  for (auto& process : sys::descendants()) {
    const auto is_it = [&](const sys::Process& each) { return sys::is_same_process(each, process); };
    if (left_out.contains(process.parent) || process.pid == load_.sampler() ||
        process.pid == way_.sampler() || std::ranges::any_of(spared_, is_it)) {
      left_out.insert(process.pid);
    } else {
      members.push_back(std::move(process));
    }
  }
  return members;
}

void Supervisor::note_change(int wait_status) {
  if (WIFSTOPPED(wait_status)) return hooks_.on_stop(WSTOPSIG(wait_status));
  hooks_.on_continue();
  if (!WIFCONTINUED(wait_status)) command_ = {.wait_status = wait_status};
}

bool Supervisor::reap() {
  int status = 0;
  pid_t child = 0;
  while ((child = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0) {
    if (child == command_.pid) note_change(status);
  }
  const bool has_children = child == 0;
  if (!has_children || command_.pid) return has_children;
  // Twice, since a listing misses a process whose parent ends meanwhile.
  if (has_bystanders_ && members().empty() && members().empty()) return false;
  has_outlived_command_ = true;
  return true;
}

bool Supervisor::only_submitted_jobs_remain() const {
  if (!command_.wait_status || job_.wait_all || has_timed_out() || end_of_cancellers_grace_) return false;
  const auto all = members();
  // Twice, as in reap().
  return !all.empty() && without_submitted_jobs(all).empty() && without_submitted_jobs(members()).empty();
}

void Supervisor::advance(Ending& ending, const std::vector<sys::Process>& processes) const {
  const auto survivors = ending.advance(processes);
  if (survivors.empty()) return;
  hooks_.notify(format("cannot end {}: of another user, or stuck in the kernel; the lease lasts as long",
                       describe_leftovers(survivors)));
}

void Supervisor::end_early(End end, std::string circumstance) {
  if (has_timed_out() || early_end_) return;
  early_end_ = end;
  early_circumstance_ = std::move(circumstance);
  limit_.emplace(sys::Clock::now(), grace());
}

void Supervisor::watch_load() {
  const auto complaint = load_.advance();
  if (!complaint || has_timed_out()) return;
  if (!complaint->is_final) return hooks_.notify("job " + complaint->text);
  end_early(complaint->kind == hold::Complaint::Kind::idle ? End::idle : End::crowded_out, complaint->text);
}

void Supervisor::watch_queue() {
  const auto cause = way_.advance();
  // One whose command has ended, or that is being cancelled, is leaving anyway and must not start again.
  const bool is_at_work = command_.pid && !is_cancelled_ && !is_terminated_;
  if (cause && is_at_work) end_early(End::gave_way, *cause);
}

// `cancel` has sent its SIGTERM to all, and a worker that saves must not lose its grace when its shell ends.
void Supervisor::await_leftovers(sys::Time until) {
  leftovers_.emplace(std::max(until, end_of_cancellers_grace_.value_or(until)),
                     job_.terms.grace.value_or(kGraceForLeftovers));
}

sys::Deadline Supervisor::enforce() {
  watch_load();
  watch_queue();
  if (job_.visited >= 0 && sys::is_readable(job_.visited))
    end_early(End::visited_job_ended, "the job that it had entered has ended");
  // At the time limit they have had their SIGTERM, and keep the rest of its grace.
  const bool has_unwanted_leftovers = command_.wait_status && !job_.wait_all && !has_timed_out();
  if (has_unwanted_leftovers && !leftovers_) await_leftovers(sys::from_now(kSettling));
  sys::Deadline next = sys::earliest(load_.next(), way_.next());
  if (limit_) {
    if (sys::passed(limit_->next())) advance(*limit_, members());
    next = sys::earliest(next, limit_->next());
  }
  if (leftovers_) {
    if (sys::passed(leftovers_->next())) advance(*leftovers_, without_submitted_jobs(members()));
    next = sys::earliest(next, leftovers_->next());
  }
  return next;
}

hold::Holding Supervisor::watch(sys::Poll& poll) {
  if (!reap()) return hold::Holding::is_over;
  poll.until(enforce());
  poll.on(load_.fd());
  poll.on(way_.fd());
  if (!has_timed_out()) poll.on(job_.visited);
  return hold::Holding::goes_on;
}

void Supervisor::note_signal(int signal) {
  if (!asks_to_end(signal)) return;
  if (signal == kCancelNotice) is_cancelled_ = true;
  if (signal == SIGTERM) is_terminated_ = true;
  if (signal == kCancelNotice && !end_of_cancellers_grace_) {
    end_of_cancellers_grace_ = sys::from_now(grace());
    if (leftovers_ && !leftovers_->has_begun()) await_leftovers(sys::Clock::now());
  }
  if (job_.wait_all && has_outlived_command_ && !cut_short_by_)
    cut_short_by_ = signal == kCancelNotice ? SIGTERM : signal;
}

void Supervisor::relay(int signal, bool has_reached_group) {
  // From the caller, this is an ordinary signal.
  const bool is_own_notice = signal == kCancelNotice;
  if (!is_own_notice) note_signal(signal);
  if (command_.pid && job_.has_own_group && getpgid(*command_.pid) == *command_.pid) {
    kill(-*command_.pid, signal);
  } else if (command_.pid) {
    // It is our child and not yet reaped, so the pid is still its own.
    if (!has_reached_group || getpgid(*command_.pid) != group_) kill(*command_.pid, signal);
  } else if (signal == SIGTSTP) {
    hooks_.on_stop(SIGTSTP);
  } else if (!is_own_notice && asks_to_end(signal) && !leftovers_) {
    await_leftovers(sys::Clock::now());
  }
}

End Supervisor::end() const {
  if (has_timed_out() && !leftovers_) return early_end_.value_or(End::timed_out);
  if (is_cancelled_) return End::cancelled;
  if (is_terminated_) return End::terminated;
  return leftovers_ && leftovers_->has_asked_any() ? End::leftovers_ended : End::natural;
}

std::string Supervisor::describe(End end) const {
  if (end == End::timed_out) return config::format_duration(time_limit_.length().value_or(sys::Duration{}));
  if (end == early_end_) return early_circumstance_;
  return end == End::cancelled ? canceller_ : "";
}

Outcome Supervisor::conclude() const {
  const auto victims = leftovers_ ? leftovers_->victims() : std::vector<sys::Process>{};
  if (!victims.empty())
    hooks_.notify(
        format("ended {}{}", describe_leftovers(victims), job_.wait_all ? "" : "; --wait-all waits instead"));
  if (!command_.wait_status)
    throw sys::Error("the job's keeper was killed, and how the job ended is unknown");
  const bool hides_interruption = command_.wait_status == 0 && cut_short_by_;
  return {.wait_status = hides_interruption ? W_EXITCODE(0, *cut_short_by_) : *command_.wait_status,
          .end = end(),
          .circumstance = describe(end()),
          .footprint = load_.footprint()};
}

}  // namespace gpuden::launch
