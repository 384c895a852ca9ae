#include "config/units.hpp"
#include "diagnose/fault.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::diagnose {
namespace {

std::string temp_folder(const Scene& scene) { return scene.variable("TMPDIR").value_or("/tmp"); }

Verdict check_threads(const Scene& scene) {
  const host::Cpus& cpus = scene.host.cpus;
  const int granted = std::min(cpus.usable(), scene.grant.cpus.value_or(cpus.online));
  const int threads =
      sys::to_number<int>(scene.variable("OMP_NUM_THREADS").value_or("")).value_or(cpus.online);
  if (threads <= granted) return std::nullopt;
  // Most runtimes follow an affinity mask, but none a quota or a scheduler's count.
  return Sighting{granted < std::ssize(cpus.allowed) ? Severity::warning : Severity::note,
                  "",
                  {format("this job may use {} of the host's {}", granted, sys::counted(cpus.online, "CPU")),
                   "OMP_NUM_THREADS is " + scene.variable("OMP_NUM_THREADS").value_or("not set")}};
}

Verdict check_ownership(const Scene& scene) {
  Strings evidence;
  for (const auto name :
       sys::words("nvidia nvidia/nsight_systems nsight-compute-lock cuda-dbg ray triton torch_extensions")) {
    const std::string path = format("{}/{}", temp_folder(scene), name);
    const auto facts = scene.facts(path);
    if (!facts || facts->is_callers) continue;
    // fs.protected_regular keeps another user's lock file closed whatever its mode.
    if (scene.machine.access(path) == host::Access::granted && !name.ends_with("lock")) continue;
    evidence.push_back(format("{} belongs to another user, with mode {:04o}", path, facts->mode & 07777));
  }
  return evidence.empty() ? Verdict() : Sighting{Severity::warning, "", evidence};
}

Verdict check_umask(const Scene& scene) {
  const auto umask = sys::to_number<unsigned>(scene.machine.ask(host::Probe::umask, "").value_or(""), 8);
  if (!umask || (*umask & 7) != 7) return std::nullopt;
  return Sighting{Severity::note, "", {format("the umask is {:04o}", *umask)}};
}

Verdict check_noexec(const Scene& scene) {
  const auto facts = scene.facts(temp_folder(scene));
  return facts && facts->noexec ? Sighting{Severity::warning, "", {temp_folder(scene) + " is mounted noexec"}}
                                : Verdict();
}

Verdict check_length(const Scene& scene) {
  const std::string folder = temp_folder(scene);
  if (folder.size() < 40) return std::nullopt;
  return Sighting{Severity::warning, "", {format("TMPDIR has {} bytes: {}", folder.size(), folder)}};
}

Verdict check_shm(const Scene& scene) {
  const auto facts = scene.facts("/dev/shm");
  if (!facts || facts->free_bytes > 64 * config::kMiB) return std::nullopt;
  return Sighting{scene.host.gpus.empty() ? Severity::note : Severity::warning,
                  "",
                  {format("/dev/shm has {} free", config::format_size(facts->free_bytes))}};
}

}  // namespace

std::vector<Fault> resource_faults() {
  return {
      {"thread-oversubscription", "programs start more threads than the job has CPUs",
       "The thread variables are unset or too high, and the affinity mask, quota or grant is smaller than "
       "the machine. A low `ulimit -u` or `-v` then makes it fatal.",
       "Start the program with `gpuden run`, which sets them. ONNX Runtime needs its own option.",
       "Install `gpuden site hook`, and use cpusets.", check_threads},
      {"shared-tmp-ownership", "a fixed name in /tmp belongs to another user",
       "`ls -ld` on the path shows another owner: whoever ran the tool first.",
       "Start the program with `gpuden run`, which gives it a TMPDIR of its own. If it ignores TMPDIR, add "
       "`--private-tmp`.",
       "Give each job a /tmp of its own.", check_ownership},
      {"restrictive-umask", "a strict umask keeps others out of files that tools share",
       "The path's mode lacks bits that its next user needs, and `umask` shows why.",
       "Use folders of your own. For a cache that is meant to be shared, set umask 002 before its files are "
       "made.",
       "Give shared caches a setgid folder with a default ACL.", check_umask},
      {"tmp-noexec", "code that is compiled at run time cannot be run from the temp folder",
       "`findmnt -T` on the folder shows noexec. A low `ulimit -v` prints the same message.",
       "Start the program with `gpuden run`, or point TMPDIR and compiler caches at another mount.",
       "Provide scratch space that allows execution.", check_noexec},
      {"socket-path-too-long", "TMPDIR is too long for the sockets that programs put there",
       "A socket's path may have 107 bytes, of which Ray adds 68.",
       "Start the program with `gpuden run`, or set a TMPDIR under 40 bytes.",
       "Keep jobs' temp paths under 40 bytes.", check_length},
      {"shm-too-small", "/dev/shm is too small",
       "`df /dev/shm` shows a container's default of 64 MiB, or that it is full.",
       "Start the container with `--shm-size`, use fewer workers, or delete your stale files there.",
       "Enlarge it, and clean it between jobs.", check_shm},
  };
}

}  // namespace gpuden::diagnose
