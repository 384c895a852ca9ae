#include "host/file_probe.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "sys/fd.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::host {

std::string probe_file(const std::string& path) {
  struct stat status {};
  struct statvfs space {};
  if (stat(path.c_str(), &status) != 0 || statvfs(path.c_str(), &space) != 0) return "";
  return format("callers {:d} mode {:o} group {} major {} noexec {:d} free {}", status.st_uid == geteuid(),
                status.st_mode, status.st_gid, major(status.st_rdev), (space.f_flag & ST_NOEXEC) != 0,
                space.f_blocks == 0 ? ~0ULL : space.f_bavail * space.f_frsize);
}

std::optional<FileFacts> parse_file_facts(std::string_view answer) {
  const auto words = sys::words(answer);
  if (words.size() < 12) return std::nullopt;
  const auto number = [&](std::size_t at, int base = 10) {
    return sys::to_number<unsigned>(words[at], base).value_or(0);
  };
  return FileFacts{words[1] == "1", number(3, 8),    number(5),
                   number(7),       words[9] == "1", sys::to_number<std::uint64_t>(words[11]).value_or(0)};
}

std::string probe_file_start(const std::string& path) {
  const sys::Fd file = sys::open_file(path, O_RDONLY | O_NONBLOCK);
  std::uint32_t start = 0;
  return file && read(file.get(), &start, sizeof start) == sizeof start ? format("{:08x}", start) : "";
}

std::string probe_processes(const std::string& names) {
  std::string found;
  for (const auto& entry : sys::list_directory("/proc")) {
    const auto process = sys::find_process(sys::to_number<pid_t>(entry).value_or(0));
    if (process && !process->zombie && sys::contains(sys::words(names), process->name))
      found += format("{} (pid {})\n", process->name, process->pid);
  }
  return found;
}

std::string probe_xorg_log(const std::string& path) {
  Strings lines;
  const std::string log = sys::read_file(path).value_or("");
  for (const auto whole : sys::lines_in(log)) {
    const std::string line(sys::trim(whole.substr(std::min(whole.find("NVIDIA("), whole.size()))));
    const bool tells = line.ends_with("connected") || sys::has_part(line, " at PCI:");
    if (tells && lines.size() < 256 && !sys::contains(lines, line)) lines.push_back(sys::printable(line));
  }
  return sys::join(lines, "\n");
}

std::string probe_kernel_module(const std::string& name) {
  utsname kernel{};
  uname(&kernel);
  const std::string modules =
      sys::read_file(format("/lib/modules/{}/modules.dep", std::string_view(kernel.release))).value_or("");
  for (const auto line : sys::lines_in(modules)) {
    const auto file = sys::base_name(line.substr(0, line.find(':')));
    if (file.starts_with(name + ".ko") || file.starts_with(name + "-current.ko")) return std::string(file);
  }
  return "";
}

std::string probe_pbs_log(const std::string& folder) {
  constexpr std::size_t kMostDays = 31;
  const auto is_open_to_all = [](const std::string& path, mode_t right) {
    struct stat status {};
    return stat(path.c_str(), &status) == 0 && (status.st_mode & right) != 0;
  };
  if (!is_open_to_all(folder, S_IXOTH)) return "";
  auto days = sys::list_directory(folder);
  std::sort(days.rbegin(), days.rend());
  days.resize(std::min(days.size(), kMostDays));
  for (const auto& day : days) {
    std::string path = format("{}/{}", folder, day);
    if (!sys::to_number<unsigned>(day) || !is_open_to_all(path, S_IROTH)) continue;
    bool leaks = false;
    sys::for_each_line(path, [&](std::string_view line) {
      leaks = leaks || line.find(";env orig: ") != std::string_view::npos;
    });
    if (leaks) return path;
  }
  return "";
}

std::string probe_kernel_option(const std::string& option) {
  return sys::contains(sys::words(sys::read_file("/proc/cmdline").value_or("")), option) ? "1" : "0";
}

}  // namespace gpuden::host
