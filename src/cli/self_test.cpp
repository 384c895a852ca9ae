#include "cli/self_test.hpp"

#include "cli/leasing.hpp"
#include "host/library_probe.hpp"
#include "launch/fence.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

using namespace std::chrono_literals;

struct Results {
  std::vector<std::string> lines;
  bool failed = false;
};

std::string cuda_under(const sys::Environment& masks, const plan::Fence* fence,
                       const sys::Environment& caller) {
  const auto look = [&] {
    if (fence != nullptr) launch::raise_fence(*fence, caller);
    for (const auto& [name, value] : masks) setenv(name.c_str(), value.c_str(), 1);
    return host::probe_cuda();
  };
  return sys::ask_child(look, 20s).value_or("it crashed or hung");
}

void judge(const host::Gpu& gpu, std::string_view how, const std::string& report, Results& results) {
  const auto words = sys::words(report);
  const bool one_gpu = words.size() == 5 && words[1] == "0";
  // Old drivers give no UUID, and for a MIG instance this call gives the card's.
  const bool right = one_gpu && sys::PciAddress::parse(words[2]) == gpu.pci &&
                     (words[3] == "?" || gpu.parent || words[3] == gpu.uuid.value_or(std::string(words[3])));
  results.failed = results.failed || !right;
  const std::string seen = right ? format("sees exactly {}, watchdog {}", words[3],
                                          words[4] == "1" ? "on" : (words[4] == "0" ? "off" : "unknown"))
                                 : "FAILED: " + sys::replace_all(sys::trim(report), "\n", "; ");
  results.lines.push_back(format("{} {}: {}", diagnose::describe(gpu), how, seen));
}

void try_gpu(Situation& situation, const host::Gpu& gpu, Results& results) {
  const plan::Request request{.gpu_ids = {{gpu.index, ""}}};
  try {
    Allotter allotter(situation, request,
                      {.id = ledger::new_job_id(), .program = "gpuden", .note = "self-test"});
    const ledger::Lease lease = wait_for_lease(situation, allotter, {.longest = 0s, .quiet = true});
    const plan::Plan plan = allotter.take_plan();
    judge(gpu, "masked", cuda_under(plan.masks.variables, nullptr, situation.environment), results);
    if (!plan.fence || situation.fence_refusal) {
      results.lines.push_back(format("{} fenced: not tried, {}", diagnose::describe(gpu),
                                     situation.fence_refusal.value_or(plan.unfenced_because)));
    } else {
      judge(gpu, "fenced", cuda_under(plan.fence->masks.variables, &*plan.fence, situation.environment),
            results);
    }
  } catch (const sys::Error& error) {
    results.lines.push_back(format("{}: not tried, {}", diagnose::describe(gpu), error.what()));
  }
}

}  // namespace

diagnose::Finding self_test(Situation& situation) {
  Results results;
  if (situation.host.has(host::kNvidiaName)) launch::load_nvidia_uvm();
  for (const auto& gpu : situation.host.gpus) {
    if (gpu.vendor == host::kNvidiaName) try_gpu(situation, gpu, results);
    if (gpu.vendor != host::kNvidiaName)
      results.lines.push_back(diagnose::describe(gpu) + ": not tried, it has no CUDA");
  }
  const auto opencl = sys::ask_child(host::probe_opencl, 20s);
  results.failed = results.failed || !opencl;
  const std::string devices =
      sys::replace_all(sys::trim(opencl.value_or("FAILED: it crashed or hung")), "\n", "; ");
  results.lines.push_back("OpenCL devices: " + (devices.empty() ? "none" : devices));
  return {"self-test",
          {results.failed ? diagnose::Severity::error : diagnose::Severity::note,
           results.failed ? "the self-test failed" : "nothing that the self-test tried has failed",
           results.lines, "Send this output and a `gpuden snapshot` to gpuden's maintainers.",
           "If only the fenced trials fail, have jobs use `--fence off`."}};
}

}  // namespace gpuden::cli
