#include "host/machine.hpp"

#include <gnu/libc-version.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "guard/client.hpp"
#include "host/fence_support.hpp"
#include "host/file_probe.hpp"
#include "host/health_probe.hpp"
#include "host/job_probe.hpp"
#include "host/library_probe.hpp"
#include "host/nvml_abi.hpp"
#include "host/nvml_probe.hpp"
#include "host/program_probe.hpp"
#include "sys/affinity.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/landlock.hpp"
#include "sys/library.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"
#include "sys/timed_read.hpp"

namespace gpuden::host {

namespace {

using Texts = std::vector<std::optional<std::string>>;

}  // namespace

bool is_nvidia_driver_loaded() { return sys::exists("/proc/driver/nvidia"); }

// Either library starts every GPU, whichever it is asked about. Without persistence mode that is reported to
// take half a minute.
sys::Duration drivers_start_limit() {
  return 30s + 4s * static_cast<int>(sys::list_directory("/proc/driver/nvidia/gpus").size());
}

Texts Machine::read_from_driver(const Strings& paths) {
  Texts texts;
  for (const auto& path : paths) texts.push_back(read(path));
  return texts;
}

Texts LiveMachine::read_from_driver(const Strings& paths) {
  if (paths.empty()) return {};
  if (auto texts = sys::read_in_time(paths, unanswered_.empty() ? 5s : 1s)) return *texts;
  // One by one, so that a hung GPU does not take the others with it.
  Texts texts;
  for (const auto& path : paths) {
    const auto text = sys::read_in_time({path}, 1s);
    if (!text && !sys::contains(unanswered_, path)) unanswered_.push_back(path);
    texts.push_back(text ? text->front() : std::nullopt);
  }
  return texts;
}

std::optional<std::string> LiveMachine::ask_driver(const std::function<std::string()>& work) {
  const sys::Time start = sys::Clock::now();
  sys::AskedChild child(work);
  if (child.await(start + 3s, chore_)) return child.answer();
  const sys::Duration limit = drivers_start_limit();
  if (notify_) {
    notify_(format(
        "waiting up to {} s for NVIDIA's driver to start the GPUs; nvidia-persistenced would spare that",
        limit / 1s));
  }
  child.await(start + limit, chore_);
  return child.answer();
}

std::optional<std::string> LiveMachine::read(const std::string& path) { return sys::read_file(path); }
std::optional<std::string> LiveMachine::read_document(const std::string& path) {
  return sys::read_user_file(path);
}
std::string LiveMachine::name() { return sys::host_name(); }
Strings LiveMachine::list(const std::string& path) { return sys::list_directory(path); }
std::optional<std::string> LiveMachine::link(const std::string& path) { return sys::read_link(path); }
std::vector<int> LiveMachine::allowed_cpus() { return sys::allowed_cpus(); }

bool LiveMachine::is_guarded() {
  if (!is_guarded_) is_guarded_ = guard::find_stance() == guard::Stance::outside;
  return *is_guarded_;
}

void LiveMachine::look_past_guard() { is_guarded_ = guard::find_stance() != guard::Stance::unguarded; }

// Landlock shows only when a file is opened, which starts a GPU. So that is tried only where Landlock can be
// in force, and by a child.
bool LiveMachine::is_closed_by_landlock(const std::string& path) {
  const bool is_gpus =
      path.starts_with("/dev/dri/") || (path.starts_with("/dev/nvidia") && !sys::contains(path, '-'));
  if (!is_gpus || !sys::may_be_under_landlock()) return false;
  if (!closed_by_landlock_.contains(path)) {
    const auto try_it = [&] { return sys::is_refused_by_landlock(path) ? "closed" : "open"; };
    closed_by_landlock_[path] = sys::ask_child(try_it, 10s, chore_) == "closed";
  }
  return closed_by_landlock_[path];
}

Access LiveMachine::access(const std::string& path) {
  if (::access(path.c_str(), R_OK | W_OK) == 0)
    return is_closed_by_landlock(path) ? Access::blocked : Access::granted;
  if (errno == EPERM) return is_guarded() ? Access::granted : Access::blocked;
  return errno == ENOENT || errno == ENOTDIR ? Access::absent : Access::denied;
}

std::optional<std::string> LiveMachine::ask(Probe probe, const std::string& argument) {
  const auto in_child = [&](auto work, sys::Duration limit) {
    return sys::ask_child([&] { return work(argument); }, limit, chore_);
  };
  if (probe == Probe::program) return in_child(probe_program, 20s);
  if (probe == Probe::library) return in_child(probe_library, 5s);
  if (probe == Probe::file) return in_child(probe_file, 5s);
  if (probe == Probe::file_start) return in_child(probe_file_start, 5s);
  if (probe == Probe::pbs_log) return in_child(probe_pbs_log, 10s);
  if (probe == Probe::storage) return in_child(probe_storage, 5s);
  if (probe == Probe::cuda_libraries) return sys::ask_child(probe_cuda_libraries, 5s, chore_);
  if (probe == Probe::on_path) return in_child(probe_on_path, 5s);
  if (probe == Probe::gpu_health) return ask_driver(probe_gpu_health);
  if (probe == Probe::kernel_xids) return probe_kernel_xids();
  if (probe == Probe::limits) return probe_limits();
  if (probe == Probe::listeners) return probe_listeners(argument);
  if (probe == Probe::fence) return probe_fence_support();
  if (probe == Probe::route) return probe_route();
  if (probe == Probe::libc) return gnu_get_libc_version();
  if (probe == Probe::processes) return probe_processes(argument);
  if (probe == Probe::xorg_log) return probe_xorg_log(argument);
  if (probe == Probe::kernel_module) return probe_kernel_module(argument);
  if (probe == Probe::kernel_option) return probe_kernel_option(argument);
  if (probe == Probe::umask) {
    const mode_t mask = umask(0);
    umask(mask);
    return format("{:o}", mask);
  }
  return probe == Probe::nvml ? ask_nvml(argument) : ask_driver(probe_cuda_order);
}

std::optional<std::string> LiveMachine::ask_nvml(const std::string& argument) {
  if (!may_load_driver_ && !is_nvidia_driver_loaded()) return format("failed {}\n", nvml::kDriverNotLoaded);
  if (is_guarded() && getuid() != 0) return ask_driver(guard::ask_lookout);
  if (!sys::Library::installed(kNvmlLibrary)) return kNvmlAbsent;
  return ask_driver([&] {
    try {
      if (narrowing_) narrowing_();
    } catch (const sys::Error&) {
      // It then starts all GPUs, which only takes longer.
    }
    return probe_nvml(argument);
  });
}

}  // namespace gpuden::host
