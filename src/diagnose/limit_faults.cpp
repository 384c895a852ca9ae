#include "config/units.hpp"
#include "diagnose/fault.hpp"
#include "host/memory_kills.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::diagnose {
namespace {

Verdict check_memory_kills(const Scene& scene) {
  const host::MemoryKills kills(scene.machine);
  const auto count = kills.count().value_or(0);
  if (count == 0) return std::nullopt;
  std::vector evidence{
      format("the kernel has killed {} of this cgroup for lack of memory", sys::counted(count, "process"))};
  if (const auto limit = kills.limit()) evidence.push_back("its limit is " + config::format_size(*limit));
  // Outside a job, the count may be as old as the login.
  return Sighting{scene.grant.key.empty() ? Severity::note : Severity::warning, "", evidence};
}

Verdict check_ulimits(const Scene& scene) {
  constexpr std::uint64_t kCommonFileLimit = 1024;
  constexpr std::uint64_t kEnoughToLock = 1024 * config::kMiB;
  const std::string answer = scene.machine.ask(host::Probe::limits, "").value_or("");
  const auto limits = sys::words(answer);
  if (limits.size() < 4) return std::nullopt;
  const auto files = sys::to_number<std::uint64_t>(limits[0]).value_or(0);
  const auto locked = sys::to_number<std::uint64_t>(limits[2]).value_or(0);

  Sighting sighting{Severity::warning};
  const bool lacks_descriptors = sys::contains_ignoring_case(scene.clue, "open files") ||
                                 sys::contains_ignoring_case(scene.clue, "ancdata");
  if (files < kCommonFileLimit || (files == kCommonFileLimit && lacks_descriptors))
    sighting.evidence.push_back(format("`ulimit -n` is {}, and can be raised to {}", files, limits[1]));
  if (locked < kEnoughToLock && !lacks_descriptors && !scene.machine.list("/dev/infiniband").empty())
    sighting.evidence.push_back(
        format("`ulimit -l` is {} KiB, and InfiniBand needs to lock far more", locked / 1024));
  return sighting.evidence.empty() ? Verdict() : sighting;
}

}  // namespace

std::vector<Fault> limit_faults() {
  return {
      {"host-memory-limit", "the job was killed for using too much of the host's memory",
       "oom_kill has gone up in its cgroup's memory.events, or the scheduler's accounting says so. This is "
       "RAM, and not "
       "the GPU's memory.",
       "Ask for more memory, or use fewer data-loader workers. Files in /dev/shm count too.",
       "Set a default of memory for each GPU: in Slurm, DefMemPerGPU.", check_memory_kills},
      {"time-limit", "the job was ended at its time limit",
       "In the scheduler's accounting, the elapsed time equals the limit.",
       "Ask for more time, or save checkpoints and resume. First check that it did not hang, or run on the "
       "CPU.",
       "Publish the default limits, and allow a period of grace."},
      {"request-refused", "the scheduler refuses the request",
       "No node or policy admits it. In Slurm, compare it with `sinfo -o '%P %G %m %l'`; `sbatch "
       "--test-only` repeats the "
       "refusal.",
       "Name a GPU partition, an account and a GPU type that exist, and ask for no more than one node has. "
       "When you submit "
       "from inside a job, clear its SLURM_ variables.",
       "Declare the nodes' GPUs to the scheduler; `gpuden site inventory` writes the lines."},
      {"ulimit-too-low", "a limit on open files or locked memory is too low",
       "Inside the job, `ulimit -n` is 1024 or less, or `ulimit -l` is not unlimited on a node with "
       "InfiniBand. A leak of "
       "descriptors prints the same.",
       "Put `ulimit -n hard` or `ulimit -l hard` before the program, or use fewer workers. Start a container "
       "with "
       "`--ulimit memlock=-1`.",
       "Raise LimitNOFILE and LimitMEMLOCK for the scheduler's daemon, and do not pass on the login node's "
       "limits.",
       check_ulimits},
  };
}

}  // namespace gpuden::diagnose
