#include "launch/private_tmp.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>

#include "sys/fd.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"
#include "workspace/lasting_folder.hpp"

namespace gpuden::launch {
namespace {

// Those that programs find without a variable.
bool is_well_known(std::string_view name) {
  const std::string ticket = format("krb5cc_{}", geteuid());
  return sys::is_one_of(name, ".X11-unix .ICE-unix nvidia-mps") || name == ticket ||
         name.starts_with(ticket + "_") || name == format("tmux-{}", geteuid());
}

void bring_along(int old_tmp, const sys::DirectoryEntry& entry) {
  const std::string source = format("/proc/self/fd/{}/{}", old_tmp, entry.name);
  const std::string target = "/tmp/" + entry.name;
  const auto link = sys::read_link(source);
  int result = 0;
  if (link) {
    result = symlink(link->c_str(), target.c_str());
  } else if (entry.type == DT_DIR) {
    result = mkdir(target.c_str(), S_IRWXU);
  } else {
    result = mknod(target.c_str(), S_IFREG | S_IRUSR | S_IWUSR, 0);
  }
  if (result != 0 && errno != EEXIST) sys::throw_errno("make " + target);
  if (result == 0) workspace::mark_as_mount_point(target);
  // What a lasting folder has of its own is not covered.
  const bool covers_nothing = workspace::is_mount_point(target) ||
                              (sys::exists(target + "/.") && sys::list_directory(target).empty());
  if (!link && covers_nothing) bind_mount(source, target);
}

// Nsight Systems 2020 makes injection_files and then demands mode 0777 of it. A default ACL outranks the
// umask, should it make the folder anew. The folder above both keeps other users out.
void prepare_for_old_profilers() {
  struct AclEntry {
    std::uint16_t tag;
    std::uint16_t permissions = 7;
    std::uint32_t id = ~0U;
  };
  constexpr struct {
    std::uint32_t version = 2;
    std::array<AclEntry, 3> owner_group_others{{{0x01}, {0x04}, {0x20}}};
  } kOpenToAll;
  const mode_t callers = umask(0);
  mkdir("/tmp/nvidia", S_IRWXU);
  // A lasting folder may have had one already, which lets others in.
  if (struct stat above{}; lstat("/tmp/nvidia", &above) != 0 || (above.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    for (const char* open_to_all :
         {"/tmp/nvidia/nsight_systems/injection_files", "/tmp/nvidia/nsight_systems"})
      chmod(open_to_all, S_IRWXU);
    umask(callers);
    return;
  }
  mkdir("/tmp/nvidia/nsight_systems", ACCESSPERMS);
  setxattr("/tmp/nvidia/nsight_systems", "system.posix_acl_default", &kOpenToAll, sizeof kOpenToAll, 0);
  mkdir("/tmp/nvidia/nsight_systems/injection_files", ACCESSPERMS);
  umask(callers);
}

}  // namespace

Strings mentioned_in_tmp(const std::vector<std::string_view>& texts) {
  constexpr std::string_view kTmp = "/tmp/";
  constexpr std::string_view kSeparators = "=:;, '\"<>";
  Strings names;
  for (const auto text : texts) {
    for (auto at = text.find(kTmp); at != std::string_view::npos; at = text.find(kTmp, at + 1)) {
      const bool is_url = text.substr(0, at).ends_with("://");
      if (at > 0 && !is_url && !sys::contains(kSeparators, text[at - 1])) continue;
      const auto rest = text.substr(at + kTmp.size());
      const auto name = rest.substr(0, rest.find('/'));
      // The name may hold a separator, or end at one.
      names.emplace_back(name);
      names.emplace_back(name.substr(0, name.find_first_of(kSeparators)));
    }
  }
  return names;
}

void replace_tmp(Namespaces& namespaces, const std::string& folder, const Strings& wanted) {
  const sys::Fd old(sys::checked(open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC), "open /tmp"));
  bind_mount(folder, "/tmp");
  for (const auto& entry : sys::read_directory(old.get())) {
    // The profilers' folder is the very thing to get away from.
    if (entry.name != "nvidia" && (sys::contains(wanted, entry.name) || is_well_known(entry.name)))
      bring_along(old.get(), entry);
  }
  prepare_for_old_profilers();
  namespaces.adopt_ssh_files("/tmp");
}

sys::Error private_tmp_refused(const std::string& reason) {
  return sys::Error("cannot give the job a /tmp of its own: " + reason,
                    "without --private-tmp it still gets its own TMPDIR; an admin finds the fix in "
                    "`gpuden explain fence-unavailable`");
}

}  // namespace gpuden::launch
