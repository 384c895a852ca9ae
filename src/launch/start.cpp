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

namespace gpuden::launch {
namespace {

struct Start {
  const Job& job;
  const std::vector<int>& inherited;
  std::vector<int> listeners;
  const plan::Fence* fence;
  plan::Masks masks;

  [[nodiscard]] bool needs_namespaces() const { return fence != nullptr || job.workspace.shown_as_tmp; }
};

// Others then see the job's own pid as the holder.
void sign_lease(const Start& start) {
  for (const int fd : start.listeners) ledger::listen_on(fd);
}

// The outer job's own temp folder is left behind with the rest.
std::vector<std::string> wanted_from_tmp(const Job& job) {
  const std::string working_folder = sys::read_link("/proc/self/cwd").value_or("");
  std::vector<std::string_view> texts(job.command.begin(), job.command.end());
  texts.emplace_back(working_folder);
  for (const auto& [name, value] : job.caller_environment) {
    if (!job.workspace.variables.contains(name)) texts.emplace_back(value);
  }
  for (const auto& [name, value] : job.workspace.variables) texts.emplace_back(value);
  return mentioned_in_tmp(texts);
}

void isolate(const Start& start, const Channel& report) {
  if (!start.needs_namespaces()) return;
  const auto& private_tmp = start.job.workspace.shown_as_tmp;
  std::optional<Namespaces> namespaces;
  try {
    namespaces.emplace(start.job.caller_environment);
    if (start.fence != nullptr) raise_fence(*namespaces, *start.fence);
  } catch (const sys::Error& error) {
    if (private_tmp && !namespaces) throw private_tmp_refused(error.what());
    report.send({.kind = Message::Kind::fence_refused, .text = error.what()});
    _exit(1);
  }
  if (private_tmp) replace_tmp(*namespaces, *private_tmp, wanted_from_tmp(start.job));
}

void pin(const std::vector<int>& cpus) {
  if (!cpus.empty()) sys::pin_to_cpus(cpus);
}

[[noreturn]] void become_job(const Start& start, const Program& program, const Channel& report) {
  try {
    const sys::Waker until_exec;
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

// Without namespaces, the steps are plain system calls, so the child can borrow our memory instead of copying
// it.
[[gnu::noinline]] pid_t spawn(const Start& start, const Program& program, const Channel& report) {
  const pid_t child = start.needs_namespaces() ? fork() : vfork();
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
  auto watched = sys::readable(ours.fd());
  while (!sys::wait_for({&watched, 1}, sys::Clock::now() + sys::Waker::kPeriod)) kill(child, SIGCONT);
  const auto failure = ours.receive();
  if (!failure) return child;
  waitpid(child, nullptr, 0);
  if (failure->kind == Message::Kind::failed) throw failure->to_error();
  return failure->text;
}

}  // namespace

void pass_on(const std::vector<int>& descriptors) {
  for (const int fd : descriptors) {
    if (fcntl(fd, F_DUPFD, kFirstLeaseDescriptor) < 0)
      sys::checked(fcntl(fd, F_SETFD, 0), "pass the lease to the job");
  }
}

pid_t start_job(const Job& job, const ledger::Lease& lease, const std::vector<int>& inherited,
                const std::function<void(const std::string&)>& notify) {
  Start start{job, inherited, lease.listeners(), job.plan.fence ? &*job.plan.fence : nullptr,
              job.plan.fence ? job.plan.fence->masks : job.plan.masks};
  const auto notice = start.masks.notice;
  if (notice) notify(*notice);
  const auto first = attempt(start);
  if (const auto* process = std::get_if<pid_t>(&first)) return *process;

  const auto& refusal = std::get<std::string>(first);
  if (job.plan.fence && job.plan.fence->required) {
    throw sys::Error("cannot fence the job: " + refusal, "with --fence auto it runs with masks alone");
  }
  notify("no fence, only masks: " + refusal);
  start.fence = nullptr;
  start.masks = job.find_unfenced_masks();
  if (const auto& other = start.masks.notice; other && other != notice) notify(*other);
  return std::get<pid_t>(attempt(start));
}

}  // namespace gpuden::launch
