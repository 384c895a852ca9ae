#include "admin/self_test.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "host/library_probe.hpp"
#include "host/nvidia.hpp"
#include "host/program_probe.hpp"
#include "host/usage.hpp"
#include "launch/fence.hpp"
#include "run/confinement.hpp"
#include "run/exit.hpp"
#include "run/leasing.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::admin {
namespace {

class Results {
 public:
  void add(const std::string& subject, bool passed, const std::string& text) {
    lines_.push_back(
        format("{}: {}{}", subject, passed ? "" : "FAILED: ", sys::replace_all(sys::trim(text), "\n", "; ")));
    failed_ = failed_ || !passed;
  }
  void skip(const std::string& subject, std::string_view reason) {
    lines_.push_back(format("{}: not tried, {}", subject, reason));
  }

  [[nodiscard]] const Strings& lines() const { return lines_; }
  [[nodiscard]] bool failed() const { return failed_; }

 private:
  Strings lines_;
  bool failed_ = false;
};

// Parts what CUDA shows from how the kernel fared.
constexpr char kSeparator = '|';

// A CUDA program, started as a job would be. It keeps its context for as long as this object lives.
class Trial {
 public:
  Trial(const sys::Environment& masks, const std::function<void()>& raise_fence)
      : child_([&] {
          raise_fence();
          unsetenv("CUDA_VISIBLE_DEVICES");
          for (const auto& [name, value] : masks) setenv(name.c_str(), value.c_str(), 1);
          const std::string shown = host::probe_cuda();
          return shown + kSeparator + host::probe_kernel();
        }) {
    child_.await(sys::from_now(host::drivers_start_limit()));
  }

  // True if a kernel ran on this GPU, and CUDA showed no other.
  bool judge(const host::Gpu& gpu, std::string_view how, Results& results) const {
    const std::string subject = format("{} {}", diagnose::describe(gpu), how);
    const std::string answer = child_.answer().value_or("it crashed or hung");
    const std::string shown = answer.substr(0, answer.find(kSeparator));
    const auto words = sys::words(shown);  // cuInit STATUS ADDRESS UUID WATCHDOG
    const bool shows_one = words.size() == 5 && words[1] == "0";
    // Old drivers give no UUID, and for a MIG instance this call gives the card's.
    const bool can_compare = shows_one && words[3] != "?" && gpu.uuid && !gpu.parent;
    const bool is_right =
        shows_one && sys::PciAddress::parse(words[2]) == gpu.pci && (!can_compare || words[3] == gpu.uuid);
    if (!is_right) {
      results.add(subject, false, shown);
      return false;
    }
    const std::string failure = answer.substr(shown.size() + 1);
    const char* watchdog = words[4] == "1" ? "on" : (words[4] == "0" ? "off" : "unknown");
    results.add(subject, failure.empty(),
                format("sees exactly {}, watchdog {}; {}", words[3], watchdog,
                       failure.empty() ? "a kernel ran" : "no kernel ran: " + failure));
    return failure.empty();
  }

 private:
  sys::AskedChild child_;
};

// The trial's process is no job, so the driver's word is all that gpuden has of it.
void check_outside_use(const state::Observation& seen, host::GpuIndex index, Results& results) {
  host::Host host = seen.host;
  host::read_usage(seen.machine, host, {index});
  const host::Gpu& gpu = host.at(index);
  const std::string subject = diagnose::describe(gpu) + " outside use";
  if (host.usage_problem) return results.skip(subject, host.usage_problem->text);
  results.add(subject, gpu.in_use(),
              gpu.in_use() ? "a process without a lease is seen" : "a process without a lease went unseen");
}

// Jobs may get either mechanism, so each is tried.
void try_fenced(const state::Observation& seen, const host::Gpu& gpu, const plan::Plan& plan,
                Results& results) {
  if (!plan.fence) return results.skip(diagnose::describe(gpu) + " fenced", plan.unfenced_because);
  for (const plan::Mechanism mechanism : plan.fence->mechanisms) {
    const std::string how = format("fenced by {}", plan::name_of(mechanism));
    const auto raise = [&] { launch::raise_fence(mechanism, *plan.fence, seen.environment); };
    if (const auto refusal = launch::try_in_child(raise)) {
      results.skip(format("{} {}", diagnose::describe(gpu), how), *refusal);
      continue;
    }
    Trial(plan.fence->masks.variables, raise).judge(gpu, how, results);
    Trial({}, raise).judge(gpu, how + ", with the mask removed", results);
  }
}

// False if it is not free.
bool try_gpu(const state::Checkup& checkup, const host::Gpu& gpu, Results& results) {
  try {
    run::Allotter allotter(checkup.seen, {.gpu_ids = {{gpu.index, ""}}},
                           {{.program = "gpuden", .note = "self-test"}});
    const ledger::Lease lease = run::wait_for_lease(allotter, {.longest = 0s});
    run::open_to_owner(allotter, lease);
    const state::Observation& seen = allotter.seen();
    plan::Plan plan = allotter.allotted().plan;
    host::Host counted = seen.host;
    host::find_failed_cards(seen.machine, counted);
    plan.masks = plan::make_masks(counted, {gpu.index}, false);
    if (seen.host.at(gpu.index).in_use()) throw sys::Error("a process works on it");
    {
      const Trial masked(plan.masks.variables, [] {});
      if (masked.judge(gpu, "masked", results)) check_outside_use(seen, gpu.index, results);
    }
    try_fenced(seen, gpu, plan, results);
    return true;
  } catch (const sys::Error& error) {
    results.skip(diagnose::describe(gpu), error.what());
    return false;
  }
}

// Whole runs of this binary, which stay out of the user's history.
void time_launch(host::GpuIndex index, Results& results) {
  const std::string command =
      format("/usr/bin/env\nXDG_STATE_HOME=/dev/null\n{}\nrun\n-q\n--no-wait\n-G\n{}\n/bin/true",
             sys::read_link("/proc/self/exe").value_or("gpuden"), config::number(index));
  std::array<sys::Duration, 3> times{};
  for (auto& time : times) {
    const sys::Time start = sys::Clock::now();
    const auto answer =
        sys::ask_child([&] { return host::probe_program(command); }, 2 * host::drivers_start_limit());
    time = sys::Clock::now() - start;
    const std::string busy = format("{}\n", W_EXITCODE(run::exit_code(sys::Error::Kind::busy, true), 0));
    if (answer && answer->starts_with(busy)) return results.skip("A launch", "the GPU has been taken");
    if (!answer || !answer->starts_with("0\n"))
      return results.add("A launch", false, answer.value_or("it hung"));
  }
  std::ranges::sort(times);
  results.add("A launch", true,
              format("`gpuden run true` takes {} ms, the median of {}", times[1] / 1ms, times.size()));
}

diagnose::Finding run_trials(const state::Checkup& checkup) {
  const host::Host& host = checkup.seen.host;
  Results results;
  std::optional<host::GpuIndex> tried;
  if (host.has(host::kNvidiaName)) launch::load_nvidia_uvm();
  for (const auto& gpu : host.gpus) {
    if (gpu.vendor != host::kNvidiaName) {
      results.skip(diagnose::describe(gpu), "it has no CUDA");
    } else if (try_gpu(checkup, gpu, results) && !tried) {
      tried = gpu.index;
    }
  }
  if (tried) time_launch(*tried, results);
  const auto opencl = sys::ask_child(host::probe_opencl, host::drivers_start_limit());
  results.add("OpenCL devices", opencl.has_value(),
              opencl == "" ? "none" : opencl.value_or("it crashed or hung"));

  diagnose::Sighting sighting{
      diagnose::Severity::note, "nothing that the self-test tried has failed", results.lines(),
      "Send this output and a `gpuden snapshot` to gpuden's maintainers.",
      "If only the fenced trials fail, set `fence` to the mechanism that passes, or to \"off\"."};
  if (results.failed()) {
    sighting.severity = diagnose::Severity::error;
    sighting.summary = "the self-test failed";
  } else if (!tried && host.has(host::kNvidiaName)) {
    sighting.severity = diagnose::Severity::warning;
    sighting.summary = "the self-test found no free GPU to try";
    sighting.user = "Run it again when a GPU is free.";
  }
  return {"self-test", sighting};
}

diagnose::Finding report_skipped(const sys::Error& problem) {
  return make_finding(*diagnose::find_fault("check-skipped"),
                      {diagnose::Severity::warning, "the self-test could not run", {problem.what()}});
}

}  // namespace

diagnose::Finding self_test(const state::Checkup& checkup) {
  if (checkup.grant_problem) return report_skipped(*checkup.grant_problem);
  state::Checkup masked = checkup;
  try {
    masked.seen = state::within_mask(checkup.seen);
  } catch (const sys::Error& error) {
    return report_skipped(error);
  }
  return run_trials(masked);
}

}  // namespace gpuden::admin
