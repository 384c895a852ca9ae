#include "host/machine.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "host/file_probe.hpp"
#include "host/library_probe.hpp"
#include "host/nvml_probe.hpp"
#include "host/program_probe.hpp"
#include "sys/affinity.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/library.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::host {

std::optional<std::string> LiveMachine::read(const std::string& path) { return sys::read_file(path); }
std::optional<std::string> LiveMachine::read_document(const std::string& path) {
  return sys::read_user_file(path);
}
std::string LiveMachine::name() { return sys::host_name(); }
std::vector<std::string> LiveMachine::list(const std::string& path) { return sys::list_directory(path); }
std::optional<std::string> LiveMachine::link(const std::string& path) { return sys::read_link(path); }
std::vector<int> LiveMachine::allowed_cpus() { return sys::allowed_cpus(); }

Access LiveMachine::access(const std::string& path) {
  if (::access(path.c_str(), R_OK | W_OK) == 0) return Access::granted;
  if (errno == EPERM) return Access::blocked;
  return errno == ENOENT || errno == ENOTDIR ? Access::absent : Access::denied;
}

std::optional<std::string> LiveMachine::ask(Probe probe, const std::string& argument) {
  using namespace std::chrono_literals;
  const auto in_child = [&](auto work, sys::Duration limit) {
    return sys::ask_child([&] { return work(argument); }, limit, chore_);
  };
  if (probe == Probe::program) return in_child(probe_program, 20s);
  if (probe == Probe::library) return in_child(probe_library, 5s);
  if (probe == Probe::file) return in_child(probe_file, 5s);
  if (probe == Probe::file_start) return in_child(probe_file_start, 5s);
  if (probe == Probe::processes) return probe_processes(argument);
  if (probe == Probe::xorg_log) return probe_xorg_log(argument);
  if (probe == Probe::kernel_module) return probe_kernel_module(argument);
  if (probe == Probe::kernel_option) return probe_kernel_option(argument);
  if (probe == Probe::umask) {
    const mode_t mask = umask(0);
    umask(mask);
    return format("{:o}", mask);
  }
  if (probe == Probe::nvml && !sys::Library::installed(kNvmlLibrary)) return kNvmlAbsent;
  // Without persistence mode, each GPU must first be started.
  const auto gpus = static_cast<int>(argument.empty() ? 8 : sys::words(argument).size());
  const auto work = [&] { return probe == Probe::nvml ? probe_nvml(argument) : probe_cuda_order(); };
  return sys::ask_child(work, 3s + gpus * 500ms, chore_);
}

}  // namespace gpuden::host
