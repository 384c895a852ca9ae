#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "cli/run.hpp"
#include "cli/status.hpp"
#include "host/recorded_machine.hpp"
#include "host/survey.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

using namespace std::chrono_literals;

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

pid_t submit(Situation& situation, const SampleJob& job, const launch::CallerState& caller) {
  const pid_t child = sys::checked(fork(), "start a sample job");
  if (child > 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  try {
    const RunOptions options{.request = {.gpu_count = job.gpus, .fence = plan::FenceMode::off},
                             .command = {"sleep", job.seconds},
                             .note = job.note,
                             .quiet = true};
    run_job(situation, options, caller);
  } catch (const std::exception& error) {
    _exit(report_failure(error, true));
  }
}

// Tells what has changed in the ledger since the last look.
class Narrator {
 public:
  void look(const Situation& situation) {
    const Overview overview(situation, ledger::Jobs::all);
    std::map<std::string, bool> running;
    std::string news;
    for (const auto& job : overview.jobs()) {
      if (job.record.id.empty()) return;  // a lease is changing hands
      running[job.record.note] = job.record.running;
    }
    for (const auto& [note, was_running] : running_) {
      if (was_running && !running.contains(note)) news += format("'{}' has ended.\n", note);
    }
    for (const auto& [record, owner] : overview.jobs()) {
      if (running_.contains(record.note) && running_[record.note] == record.running) continue;
      news += record.running ? format("'{}' starts on {}.\n", record.note,
                                      name_gpus(from_ledger_keys(situation.host, record.gpus)))
                             : format("'{}' needs {} and waits its turn.\n", record.note,
                                      sys::counted(record.gpu_count, "GPU"));
    }
    running_ = running;
    if (!news.empty())
      print(
          format("\n{}\n{}\n{}", std::string(72, '-'), paint(news, Colour::yellow), render_status(overview)));
  }

 private:
  std::map<std::string, bool> running_;
};

void await_arrival(const Situation& situation, const SampleJob& job) {
  const auto arrived = [&] {
    const Overview overview(situation, ledger::Jobs::all);
    const auto& jobs = overview.jobs();
    return std::any_of(jobs.begin(), jobs.end(),
                       [&](const auto& other) { return other.record.note == job.note; });
  };
  for (const sys::Time give_up = sys::Clock::now() + 1s; !arrived() && !sys::passed(give_up);) {
    sys::wait_for({}, sys::Clock::now() + 10ms);
  }
}

int demo() {
  const auto caller = launch::CallerState::take_over();
  host::RecordedMachine machine;
  describe_sample_host(machine);
  Situation situation{.machine = machine, .environment = sys::current_environment()};
  situation.host = host::survey(machine, situation.environment);
  situation.grant.gpu_scope = situation.grant.cpu_scope =
      std::string(grant::kPretendScope) + ledger::new_job_id();

  print(
      "Four real processes compete for a PRETEND host with four GPUs.\n"
      "They queue in the real ledger, but no real GPU or lease is touched.\n");
  std::vector<pid_t> unfinished;
  for (const auto& job : kJobs) {
    unfinished.push_back(submit(situation, job, caller));
    await_arrival(situation, job);
  }
  bool failed = false;
  for (Narrator narrator; !unfinished.empty();) {
    sys::wait_for({}, sys::Clock::now() + 300ms);
    std::erase_if(unfinished, [&](pid_t job) {
      int status = 0;
      const bool ended = waitpid(job, &status, WNOHANG) == job;
      failed = failed || status != 0;
      return ended;
    });
    narrator.look(situation);
  }
  if (failed) throw sys::Error("a sample job failed");
  print(
      "\n'quick test' did not jump the queue, although a GPU was free: first come, first\n"
      "served. That host was pretend. On a real one: gpuden run -- python train.py\n");
  return 0;
}

}  // namespace

Command demo_command() {
  return {.name = "demo",
          .summary = "Watch jobs queue for a pretend host's GPUs",
          .run = [](const auto& /*operands*/) { return demo(); }};
}

}  // namespace gpuden::cli
