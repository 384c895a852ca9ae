#include "launch/start.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launch/channel.hpp"
#include "launch/command.hpp"
#include "launch/fence.hpp"
#include "launch/private_tmp.hpp"
#include "ledger/socket.hpp"
#include "sys/affinity.hpp"
#include "sys/files.hpp"
#include "sys/text.hpp"

namespace gpuden::launch {
namespace {

struct Start {
  const Job& job;
  const std::vector<int>& inherited;
  std::vector<int> listeners;
  std::optional<plan::Mechanism> fence;
  plan::Masks masks;

  [[nodiscard]] bool is_isolated() const { return fence || job.workspace.shown_as_tmp; }
};

// Others then see the job's own pid as the holder.
void sign_lease(const Start& start) {
  for (const int fd : start.listeners) ledger::listen_on(fd);
}

// The outer job's own temp folder is left behind with the rest.
Strings wanted_from_tmp(const Job& job) {
  const std::string working_folder = sys::read_link("/proc/self/cwd").value_or("");
  std::vector<std::string_view> texts(job.command.begin(), job.command.end());
  texts.emplace_back(working_folder);
  for (const auto& [name, value] : job.caller_environment) {
    if (!job.workspace.variables.contains(name)) texts.emplace_back(value);
  }
  for (const auto& [name, value] : job.workspace.variables) texts.emplace_back(value);
  return mentioned_in_tmp(texts);
}

// The job can then be started in another way.
void fence_or_report(const Channel& report, const std::function<void()>& raise) {
  try {
    raise();
  } catch (const sys::Error& error) {
    report.send({.kind = Message::Kind::fence_refused, .text = error.what()});
    _exit(1);
  }
}

Namespaces enter_namespaces_for_tmp(const Job& job) {
  try {
    return Namespaces(job.caller_environment);
  } catch (const sys::Error& error) {
    throw private_tmp_refused(error.what());
  }
}

void isolate(const Start& start, const Channel& report) {
  const Job& job = start.job;
  std::optional<plan::Mechanism> to_raise = start.fence;
  if (const auto& private_tmp = job.workspace.shown_as_tmp) {
    Namespaces namespaces = enter_namespaces_for_tmp(job);
    if (to_raise == plan::Mechanism::namespaces) {
      fence_or_report(report, [&] { raise_fence(namespaces, job.plan.fence.value()); });
      to_raise.reset();
    }
    replace_tmp(namespaces, *private_tmp, wanted_from_tmp(job));
  }
  if (to_raise)
    fence_or_report(report, [&] { raise_fence(*to_raise, job.plan.fence.value(), job.caller_environment); });
}

void pin(const std::vector<int>& cpus) {
  if (!cpus.empty()) sys::pin_to_cpus(cpus);
}

[[noreturn]] void become_job(const Start& start, const Program& program, const Channel& report) {
  try {
    const sys::Waker until_exec;
    if (start.job.has_own_group) setpgid(0, 0);
    sign_lease(start);
    isolate(start, report);
    pin(start.job.plan.allotment.cpus);
    pass_on(start.inherited);
    start.job.caller.restore();
    program.exec();
  } catch (const std::exception& error) {
    report.send(Message::from_error(error));
  }
  _exit(1);
}

// Without a fence or a private /tmp, the steps are plain system calls, so the child can borrow our memory
// instead of copying it.
[[gnu::noinline]] pid_t spawn(const Start& start, const Program& program, const Channel& report) {
  const pid_t child = start.is_isolated() ? fork() : vfork();
  if (child == 0) become_job(start, program, report);
  return sys::checked(child, "start the job");
}

// The process, or why the fence was refused.
std::variant<pid_t, std::string> attempt(const Start& start) {
  sys::Environment variables = start.job.plan.variables;
  variables.insert(start.masks.variables.begin(), start.masks.variables.end());
  variables.insert(start.job.workspace.variables.begin(), start.job.workspace.variables.end());
  variables.emplace("GPUDEN_JOB", start.job.id);
  auto [ours, theirs] = Channel::make_pair();
  const pid_t child =
      spawn(start, Program(start.job.command[0], start.job.command, variables, start.job.plan.unset), theirs);
  theirs.close();
  // The child may have been stopped before it could arm its own Waker.
  while (!sys::await_readable(ours.fd(), sys::from_now(sys::Waker::kPeriod))) kill(child, SIGCONT);
  const auto failure = ours.receive();
  if (!failure) return child;
  waitpid(child, nullptr, 0);
  if (failure->kind == Message::Kind::failed) throw failure->to_error();
  return failure->text;
}

}  // namespace

void pass_on(const std::vector<int>& descriptors) {
  for (const int fd : descriptors) {
    if (fcntl(fd, F_DUPFD, ledger::kFirstLeaseDescriptor) < 0)
      sys::checked(fcntl(fd, F_SETFD, 0), "pass the lease to the job");
  }
}

StartedJob start_job(const Job& job, const ledger::Lease& lease, const std::vector<int>& inherited,
                     const std::function<void(const std::string&)>& notify) {
  const auto& fence = job.plan.fence;
  Start start{job, inherited, lease.listeners(), std::nullopt, fence ? fence->masks : job.plan.masks};
  const auto notice = start.masks.notice;
  if (notice) notify(*notice);
  if (!fence) return {std::get<pid_t>(attempt(start))};

  Strings refusals;
  for (const plan::Mechanism mechanism : fence->mechanisms) {
    start.fence = mechanism;
    const auto result = attempt(start);
    if (const auto* process = std::get_if<pid_t>(&result)) return {*process, mechanism};
    refusals.push_back(std::get<std::string>(result));
  }
  const std::string refusal = sys::join(refusals, "; ");
  if (fence->required)
    throw sys::Error("cannot fence the job: " + refusal, "with --fence auto it runs with masks alone");
  notify("no fence, only masks: " + refusal);
  start.fence.reset();
  start.masks = job.find_unfenced_masks();
  if (const auto& other = start.masks.notice; other && other != notice) notify(*other);
  return {std::get<pid_t>(attempt(start))};
}

}  // namespace gpuden::launch
