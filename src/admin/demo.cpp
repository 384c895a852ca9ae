#include "admin/demo.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>

#include "host/recorded_machine.hpp"
#include "run/run.hpp"
#include "state/status_reading.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"

namespace gpuden::admin {
namespace {

struct SampleJob {
  int gpus;
  const char* seconds;
  const char* note;
};

constexpr std::array<SampleJob, 4> kJobs{{
    {2, "2", "train"},
    {1, "4", "evaluate"},
    {4, "2", "big model"},
    {1, "2", "quick test"},
}};

void describe_sample_host(host::RecordedMachine& machine) {
  machine.devices["/dev/nvidiactl"] = host::Access::granted;
  for (int i = 0; i < 4; ++i) {
    const std::string pci = sys::PciAddress{.bus = 0x10U * (i + 1)}.text();
    machine.files[format("/proc/driver/nvidia/gpus/{}/information", pci)] =
        format("Model: Pretend GPU\nGPU UUID: GPU-0000000{0}\nDevice Minor: {0}\n", i);
    machine.devices[format("/dev/nvidia{}", i)] = host::Access::granted;
  }
  machine.reports["nvml"] = "";
}

// The child exits with 0, or writes why not.
pid_t submit(const state::Observation& seen, const SampleJob& job, const launch::CallerState& caller,
             int problems) {
  const pid_t child = sys::checked(fork(), "start a sample job");
  if (child > 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  dup2(problems, STDERR_FILENO);
  try {
    const run::JobSpec spec{
        {.request = {.gpu_count = job.gpus, .fence = config::FenceMode::off}, .note = job.note},
        {"sleep", job.seconds}};
    _exit(run::run_job({seen, spec}, caller, {}).code.value_or(1));
  } catch (const std::exception& error) {
    sys::write_all(STDERR_FILENO, format("{}\n", error.what()));
    _exit(1);
  }
}

void await_arrival(const state::Observation& seen, const SampleJob& job) {
  const auto has_arrived = [&] {
    const auto jobs = state::read_host_status(seen).jobs;
    return std::ranges::any_of(jobs, [&](const state::JobStatus& other) { return other.note == job.note; });
  };
  const sys::Time give_up = sys::from_now(1s);
  while (!has_arrived() && !sys::passed(give_up)) sys::sleep_for(10ms);
}

}  // namespace

void run_demo(const std::function<void(const state::HostStatus&)>& show) {
  const auto caller = launch::CallerState::take_over();
  host::RecordedMachine machine;
  describe_sample_host(machine);
  const grant::Pool pool = grant::Pool::pretend(ledger::new_job_id());
  const state::Observation seen = state::within({.gpu_pool = pool, .cpu_pool = pool},
                                                state::observe_host(machine, sys::current_environment(), {}));

  sys::Pipe problems = sys::make_pipe();
  std::vector<pid_t> unfinished;
  for (const auto& job : kJobs) {
    unfinished.push_back(submit(seen, job, caller, problems.write.get()));
    await_arrival(seen, job);
  }
  problems.write.reset();
  bool has_failed = false;
  while (!unfinished.empty()) {
    sys::sleep_for(300ms);
    std::erase_if(unfinished, [&](pid_t job) {
      int status = 0;
      const bool has_ended = waitpid(job, &status, WNOHANG) == job;
      has_failed = has_failed || status != 0;
      return has_ended;
    });
    show(state::read_host_status(seen));
  }
  if (has_failed)
    throw sys::Error("a sample job failed", sys::read_all(problems.read.get(), 1 << 16).value_or(""));
}

}  // namespace gpuden::admin
