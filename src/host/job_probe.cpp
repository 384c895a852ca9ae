#include "host/job_probe.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "sys/environment.hpp"
#include "sys/fd.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::host {
namespace {

Strings folders_in(std::string_view variable) {
  const std::string value = sys::lookup(sys::current_environment(), variable).value_or("");
  Strings folders;
  for (const auto folder : sys::split(value, ':')) folders.emplace_back(folder.empty() ? "." : folder);
  return folders;
}

// libcudnn.so.9, but not libcudnn.so or libcudnn.so.9.1.0.
bool is_main_soname(std::string_view name) {
  const auto parts = sys::split(name, '.');
  return parts.size() == 3 && parts[1] == "so" &&
         sys::is_one_of(parts[0], "libcudart libcublas libcudnn libnccl libnvJitLink");
}

sys::Fd make_nameless_file(const std::string& folder) {
  sys::Fd file = sys::open_file(folder, O_TMPFILE | O_RDWR, 0600);
  if (file || errno != EOPNOTSUPP) return file;
  // NFS has no files without a name.
  std::string path = folder + "/.gpuden-XXXXXX";
  file.reset(mkostemp(path.data(), O_CLOEXEC));
  if (file) unlink(path.c_str());
  return file;
}

bool is_on_network(const std::string& folder) {
  constexpr std::array<std::uint32_t, 7> kNetworkTypes{0x6969 /* NFS */,
                                                       0x0bd00bd0 /* Lustre */,
                                                       0x47504653 /* GPFS */,
                                                       0x19830326 /* BeeGFS */,
                                                       0x00c36400 /* Ceph */,
                                                       0xff534d42 /* CIFS */,
                                                       0xfe534d42 /* SMB */};
  struct statfs facts {};
  return statfs(folder.c_str(), &facts) == 0 &&
         sys::contains(kNetworkTypes, static_cast<std::uint32_t>(facts.f_type));
}

template <typename Test>
bool has_row(const std::string& path, Test test) {
  const std::string table = sys::read_file(path).value_or("");
  return std::ranges::any_of(sys::lines_in(table), [&](std::string_view line) {
    const auto fields = sys::words(line);
    return fields.size() > 3 && test(fields);
  });
}

}  // namespace

std::string probe_cuda_libraries() {
  std::string report;
  for (const std::string& folder : folders_in("LD_LIBRARY_PATH")) {
    const bool is_toolkits =
        sys::contains_ignoring_case(folder, "/cuda") || sys::contains_ignoring_case(folder, "/cudnn");
    if (is_toolkits && !sys::exists(folder)) report += format("absent {}\n", folder);
    for (const std::string& name : sys::list_directory(folder)) {
      if (is_main_soname(name))
        report += format("{} {}\n", name, sys::absolute_path(format("{}/{}", folder, name)));
    }
  }
  return report;
}

std::string probe_on_path(const std::string& program) {
  const auto has_it = [&](const std::string& folder) {
    return access(format("{}/{}", folder, program).c_str(), X_OK) == 0;
  };
  return std::ranges::any_of(folders_in("PATH"), has_it) ? "1" : "0";
}

std::string probe_limits() {
  rlimit files{};
  rlimit locked{};
  getrlimit(RLIMIT_NOFILE, &files);
  getrlimit(RLIMIT_MEMLOCK, &locked);
  return format("{} {}\n{} {}\n", files.rlim_cur, files.rlim_max, locked.rlim_cur, locked.rlim_max);
}

std::string probe_storage(const std::string& folder) {
  std::string path = sys::absolute_path(folder);
  while (path.size() > 1 && !sys::exists(path)) path.resize(std::max<std::size_t>(path.rfind('/'), 1));
  const sys::Fd file = make_nameless_file(path);
  // A server reports a full quota only when the data reach it.
  const bool is_written = file && write(file.get(), "\n", 1) == 1 && fdatasync(file.get()) == 0;
  const int write_error = is_written ? 0 : errno;
  const int lock_error = !file || flock(file.get(), LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
  return format("{}\n{}\n{}\n", write_error, lock_error, is_on_network(path) ? "network" : "local");
}

std::string probe_listeners(const std::string& port) {
  const std::string ending = format(":{:04X}", sys::to_number<unsigned>(port).value_or(0));
  const auto listens = [&](const auto& fields) { return fields[1].ends_with(ending) && fields[3] == "0A"; };
  return has_row("/proc/net/tcp", listens) || has_row("/proc/net/tcp6", listens) ? "1" : "0";
}

std::string probe_route() {
  const sys::Environment environment = sys::current_environment();
  for (const auto name : sys::words("https_proxy HTTPS_PROXY all_proxy ALL_PROXY")) {
    if (sys::lookup_filled(environment, name)) return "1";
  }
  const auto is_default = [](const auto& fields) { return fields[1] == "00000000"; };
  const auto is_default_of_ipv6 = [](const auto& fields) {
    return fields[1] == "00" && fields.back() != "lo";
  };
  return has_row("/proc/net/route", is_default) || has_row("/proc/net/ipv6_route", is_default_of_ipv6) ? "1"
                                                                                                       : "0";
}

}  // namespace gpuden::host
