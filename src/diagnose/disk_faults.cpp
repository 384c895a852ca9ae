#include <cerrno>
#include <cstring>

#include "diagnose/fault.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::diagnose {
namespace {

// What came of writing and locking a file where programs keep their caches.
struct Trial {
  std::string folder;
  int write_error = 0;
  int lock_error = 0;
  bool is_on_network = false;

  [[nodiscard]] std::string failure_to_write() const {
    return format("a file cannot be written in {}: {}", folder, std::strerror(write_error));
  }
};

Trial try_cache(const Scene& scene) {
  const auto home = scene.variable("HOME");
  const auto folder =
      home ? scene.variable("XDG_CACHE_HOME").value_or(*home + "/.cache") : scene.variable("XDG_CACHE_HOME");
  const auto answer = folder ? scene.ask(host::Probe::storage, *folder) : Strings();
  if (!folder || answer.size() < 3) return {};
  return {*folder, sys::to_number<int>(answer[0]).value_or(0), sys::to_number<int>(answer[1]).value_or(0),
          answer[2] == "network"};
}

Verdict check_quota(const Scene& scene) {
  const Trial trial = try_cache(scene);
  return trial.write_error == EDQUOT ? Sighting{Severity::error, "", {trial.failure_to_write()}} : Verdict();
}

Verdict check_network_cache(const Scene& scene) {
  const Trial trial = try_cache(scene);
  if (trial.lock_error != 0)
    return Sighting{
        Severity::warning,
        "",
        {format("a file in {} cannot be locked: {}", trial.folder, std::strerror(trial.lock_error))}};
  return trial.is_on_network ? Sighting{Severity::note, "", {trial.folder + " is on a network file system"}}
                             : Verdict();
}

Verdict check_home(const Scene& scene) {
  if (!scene.variable("HOME") && !scene.clue.empty())
    return Sighting{Severity::warning, "", {"HOME is not set"}};
  const Trial trial = try_cache(scene);
  const bool is_refused = sys::contains(std::array{EACCES, EPERM, EROFS, ENOTDIR}, trial.write_error);
  if (!is_refused) return std::nullopt;
  // A read-only home may be meant, and many programs need none.
  return Sighting{
      scene.variable("HOME") == "/" ? Severity::warning : Severity::note, "", {trial.failure_to_write()}};
}

}  // namespace

std::vector<Fault> disk_faults() {
  return {
      {"disk-quota", "a disk quota is used up",
       "The site's quota command shows it for that path, by bytes or by files, though `df` may show room. "
       "Mostly caches "
       "have filled the home.",
       "Clean ~/.cache, and point XDG_CACHE_HOME, HF_HOME and APPTAINER_CACHEDIR at scratch space.",
       "Point those variables at scratch space by default.", check_quota},
      {"cache-on-network-disk", "a cache or lock file is on a network file system",
       "`findmnt -T` on the path shows NFS, Lustre or the like. Several nodes replace its files at once, or "
       "the mount "
       "has no locks.",
       "Put TRITON_CACHE_DIR and the like on the node's own disk, and fill shared caches once before the "
       "run. For HDF5, "
       "set HDF5_USE_FILE_LOCKING=FALSE.",
       "Turn on locks (Lustre's flock option, or NFS's lock service), and provide local scratch space.",
       check_network_cache},
      {"home-not-writable", "the job cannot write to its home folder",
       "Inside the job, HOME is unset, is /, is read-only or is another user's. That is common in a "
       "container that runs "
       "under a uid without an account.",
       "Set HOME, or XDG_CACHE_HOME, to a folder that you can write, and mount that into the container.",
       "Give jobs a home that they can write, and give back folders that root has made in it.", check_home},
  };
}

}  // namespace gpuden::diagnose
