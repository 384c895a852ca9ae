#include "config/units.hpp"
#include "diagnose/fault.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::diagnose {
namespace {

// `observe` gives the evidence against one GPU, or an empty text.
template <typename Observe>
Verdict for_each_gpu(const Scene& scene, Severity severity, Observe observe) {
  Strings evidence;
  for (const auto& gpu : scene.host.gpus) {
    if (const std::string seen = observe(gpu); !seen.empty())
      evidence.push_back(format("{} {}", describe(gpu), seen));
  }
  return evidence.empty() ? Verdict() : Sighting{severity, "", evidence};
}

bool has_process(const host::Gpu& gpu) { return gpu.usage.computing && !gpu.usage.computing->empty(); }

Verdict check_exclusive(const Scene& scene) {
  return for_each_gpu(scene, Severity::warning, [&](const host::Gpu& gpu) -> std::string {
    if (gpu.compute_mode == host::ComputeMode::prohibited) return "is in the compute mode Prohibited";
    if (gpu.compute_mode != host::ComputeMode::exclusive || !has_process(gpu) ||
        sys::contains(scene.leased, gpu.index))
      return "";
    return format("is in exclusive mode, and pid {} has it", gpu.usage.computing->front().pid);
  });
}

Verdict check_memory(const Scene& scene) {
  return for_each_gpu(scene, Severity::warning, [&](const host::Gpu& gpu) -> std::string {
    const bool half_full = gpu.memory && gpu.usage.memory > *gpu.memory / 2;
    const bool at_work =
        has_process(gpu) && (gpu.usage.load_percent != 0 || gpu.compute_mode == host::ComputeMode::exclusive);
    if (!half_full || at_work || !gpu.in_use() || sys::contains(scene.leased, gpu.index)) return "";
    return format(
        "has no lease, yet {} is held by {}", config::format_size(gpu.usage.memory.value_or(0)),
        has_process(gpu) ? format("the idle pid {}", gpu.usage.computing->front().pid) : "no listed process");
  });
}

Verdict check_mig(const Scene& scene) {
  return for_each_gpu(scene, Severity::error, [](const host::Gpu& gpu) -> std::string {
    return gpu.mig_mode && !gpu.has_mig_instance ? "is in MIG mode and has no instance" : "";
  });
}

Verdict check_permissions(const Scene& scene) {
  Strings nodes{"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/kfd"};
  for (const auto& gpu : scene.host.gpus) nodes.push_back(gpu.node.value_or("/dev/nvidiactl"));
  for (const auto& name : scene.exists("/dev/kfd") ? scene.machine.list("/dev/dri") : Strings{}) {
    if (name.starts_with("renderD")) nodes.push_back("/dev/dri/" + name);
  }
  Strings evidence;
  for (const auto& node : nodes) {
    const auto facts = scene.machine.access(node) == host::Access::denied ? scene.facts(node) : std::nullopt;
    const std::string line =
        facts ? format("you may not open {}: mode {:04o}, group {}", node, facts->mode & 07777, facts->group)
              : "";
    if (facts && !sys::contains(evidence, line)) evidence.push_back(line);
  }
  if (evidence.empty()) return std::nullopt;
  // /dev/kfd also comes with a laptop's integrated graphics.
  if (scene.host.gpus.empty()) return Sighting{Severity::note, "", evidence};
  return Sighting{scene.host.reachable().empty() ? Severity::error : Severity::warning, "", evidence};
}

Verdict check_revoked(const Scene& scene) {
  if (scene.machine.access("/dev/nvidiactl") != host::Access::blocked || !scene.grant.key.empty())
    return std::nullopt;
  return Sighting{Severity::error, "", {"/dev/nvidiactl is there, but the device cgroup forbids opening it"}};
}

Verdict check_mps(const Scene& scene) {
  const std::string control =
      scene.variable("CUDA_MPS_PIPE_DIRECTORY").value_or("/tmp/nvidia-mps") + "/control";
  if (!scene.exists(control)) return std::nullopt;
  if (scene.machine.access(control) != host::Access::granted)
    return Sighting{Severity::warning, "", {"you may not use " + control}};
  if (!find_processes(scene.machine, "nvidia-cuda-mps").empty()) return std::nullopt;
  return Sighting{Severity::warning, "", {control + " exists, and no MPS daemon can be seen"}};
}

}  // namespace

std::vector<Fault> device_faults() {
  return {
      {"gpu-busy-exclusive", "the GPU admits one process, and another has it",
       "nvidia-smi shows the compute mode as E. Process or Prohibited. The other process may be another rank "
       "of the same job.",
       "Start the job with `gpuden run`, which gives it a GPU of its own; for ranks, add `--per-rank`.",
       "Install `gpuden site hook`, end leftover processes, or run `nvidia-smi -c DEFAULT`.", check_exclusive,
       Silence::clears},
      {"gpu-memory-held", "another process holds the GPU's memory",
       "`gpuden status` shows memory in use before the job starts. Often it is a killed job's workers.",
       "End your own leftovers by pid, or let `gpuden run` choose a free GPU.",
       "End all of a job's processes when it ends. If none is left, reset the GPU.", check_memory},
      {"mig-no-instance", "a GPU is in MIG mode but has no instance",
       "`nvidia-smi -L` lists no MIG device under it. Instances do not survive a reboot.", "Use another GPU.",
       "Make instances with `nvidia-smi mig -cgi PROFILE -C`, or leave the mode with `nvidia-smi -i N -mig "
       "0`.",
       check_mig, Silence::clears},
      {"device-node-permission", "you may not open the GPU's device files",
       "`id` does not list the group of /dev/nvidia*, /dev/kfd or /dev/dri/renderD*.",
       "If you were just added to the group, log in again. Pass its number into containers.",
       "Add the user to that group, or set the mode by a udev rule.", check_permissions, Silence::clears},
      {"container-lost-gpu", "the container has lost its access to the GPU",
       "Opening /dev/nvidiactl gives EPERM inside, while nvidia-smi works on the host. A reload of systemd "
       "does this.",
       "Start the container again, naming the /dev/nvidia* files with `--device`.",
       "Use CDI, or Docker's cgroupfs driver.", check_revoked, Silence::clears},
      {"mps-unreachable", "the MPS daemon cannot be reached",
       "`control` in CUDA_MPS_PIPE_DIRECTORY, by default /tmp/nvidia-mps, is stale or another user's.",
       "Give your own daemon and its clients a private CUDA_MPS_PIPE_DIRECTORY. Leave a site's setting "
       "alone.",
       "Start and remove the daemon with each job.", check_mps},
  };
}

}  // namespace gpuden::diagnose
