#include "launch/supervisor.hpp"

#include <sys/wait.h>

#include <set>

#include "launch/cancel.hpp"
#include "sys/format.hpp"

namespace gpuden::launch {
namespace {

using namespace std::chrono_literals;

constexpr sys::Duration kGraceForLeftovers = 3s;
// Helpers such as Python's resource tracker end by themselves just after their parent.
constexpr sys::Duration kSettling = 250ms;

// What the caller has set to be ignored, as nohup does, asks for nothing.
bool asks_to_end(int signal) {
  const bool is_such = signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
  return signal == kCancelNotice || (is_such && !sys::is_ignored(signal));
}

}  // namespace

Supervisor::Supervisor(const Job& job, Command command, Hooks hooks)
    : job_(job), command_(command), hooks_(std::move(hooks)) {
  if (job.deadline) limit_.emplace(*job.deadline, kGraceToEnd);
}

void Supervisor::spare_bystanders(const std::vector<sys::Process>& bystanders) {
  spared_.insert(spared_.end(), bystanders.begin(), bystanders.end());
  has_bystanders_ = !bystanders.empty();
}

std::vector<sys::Process> Supervisor::members() const {
  std::set<pid_t> left_out;
  std::vector<sys::Process> members;
  for (auto& process : sys::descendants()) {
    const auto is_it = [&](const sys::Process& each) { return sys::is_same_process(each, process); };
    if (left_out.contains(process.parent) || std::any_of(spared_.begin(), spared_.end(), is_it)) {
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

void Supervisor::advance(Ending& ending) {
  if (!sys::passed(ending.next())) return;
  const auto survivors = ending.advance(members());
  if (survivors.empty()) return;
  hooks_.notify(format("cannot end {}: of another user, or stuck in the kernel; the lease lasts as long",
                       describe_leftovers(survivors)));
}

sys::Deadline Supervisor::enforce() {
  // At the time limit they have had their SIGTERM, and keep the rest of its grace.
  const bool has_unwanted_leftovers = command_.wait_status && !job_.wait_all && !has_timed_out();
  if (has_unwanted_leftovers && !leftovers_)
    leftovers_.emplace(sys::Clock::now() + kSettling, kGraceForLeftovers);
  sys::Deadline next;
  for (auto* ending : {&limit_, &leftovers_}) {
    if (!*ending) continue;
    advance(**ending);
    next = sys::earliest(next, (*ending)->next());
  }
  return next;
}

void Supervisor::note_signal(int signal) {
  if (!asks_to_end(signal)) return;
  if (signal == SIGTERM || signal == kCancelNotice) is_cancelled_ = true;
  if (job_.wait_all && has_outlived_command_ && !cut_short_by_)
    cut_short_by_ = signal == kCancelNotice ? SIGTERM : signal;
}

void Supervisor::relay(int signal, bool has_reached_group) {
  // From the caller, this is an ordinary signal.
  const bool is_own_notice = signal == kCancelNotice;
  if (!is_own_notice) note_signal(signal);
  if (command_.pid) {
    // It is our child and not yet reaped, so the pid is still its own.
    if (!has_reached_group || getpgid(*command_.pid) != group_) kill(*command_.pid, signal);
  } else if (signal == SIGTSTP) {
    hooks_.on_stop(SIGTSTP);
  } else if (!is_own_notice && asks_to_end(signal) && !leftovers_) {
    leftovers_.emplace(sys::Clock::now(), kGraceForLeftovers);
  }
}

End Supervisor::end() const {
  if (has_timed_out() && !leftovers_) return End::timed_out;
  if (is_cancelled_) return End::cancelled;
  return leftovers_ && leftovers_->has_asked_any() ? End::leftovers_ended : End::natural;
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
          .end = end()};
}

}  // namespace gpuden::launch
