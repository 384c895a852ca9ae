#include "launch/needs.hpp"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <set>

#include "launch/command.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/library.hpp"
#include "sys/text.hpp"

namespace gpuden::launch {
namespace {

using plan::Freedom;
using Needs = std::map<Freedom, std::string>;

struct Family {
  std::string_view programs;
  Freedom needs;
};

// Any other setuid program is known by its file. Podman and FUSE's programs have a setuid helper.
constexpr std::array kFamilies{
    Family{"bwrap apptainer singularity unshare enroot ch-run nsjail flatpak", Freedom::to_mount},
    Family{
        "sudo pkexec doas newgrp podman buildah newuidmap firejail sshfs fusermount fusermount3 squashfuse "
        "s3fs gcsfuse goofys mount-s3",
        Freedom::to_gain_privileges},
    Family{"ffmpeg ffplay gst-launch-1.0 HandBrakeCLI", Freedom::to_code_video},
    Family{"rsync chgrp chown setfacl", Freedom::to_see_owners},
};
constexpr std::string_view kVideoSigns = "_nvenc _cuvid nvdec PyNvVideoCodec PyNvCodec";

bool is_setuid(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && (status.st_mode & (S_ISUID | S_ISGID)) != 0;
}

bool gains_privileges(const std::string& path) {
  // That one is setgid only so that nobody can read its memory.
  if (sys::base_name(path) == "ssh-agent") return false;
  return is_setuid(path) || getxattr(path.c_str(), "security.capability", nullptr, 0) > 0;
}

// Apptainer and Singularity can be installed with a setuid starter, or without.
bool has_setuid_starter(const std::string& path) {
  const std::string real = sys::absolute_path(path);
  const std::string folder = real.substr(0, real.rfind('/'));
  const auto has_it = [&](std::string_view place) {
    return is_setuid(format("{}/../{}/{}/bin/starter-suid", folder, place, sys::base_name(real)));
  };
  return std::ranges::any_of(sys::words("libexec lib lib/x86_64-linux-gnu lib/aarch64-linux-gnu"), has_it);
}

std::optional<Freedom> need_by_name(std::string_view program) {
  for (const Family& family : kFamilies) {
    if (sys::contains(sys::words(family.programs), sys::base_name(program))) return family.needs;
  }
  return std::nullopt;
}

std::optional<Freedom> need_of_program(const std::string& program, const std::optional<std::string>& path) {
  const auto by_name = need_by_name(program);
  const bool is_privileged =
      path && (gains_privileges(*path) || (by_name == Freedom::to_mount && has_setuid_starter(*path)));
  return is_privileged && geteuid() != 0 ? Freedom::to_gain_privileges : by_name;
}

bool keeps_owners(const Call& call) {
  const auto preserves = [](const std::string& option) {
    if (option.starts_with("--")) return option == "--archive" || option.starts_with("--preserve");
    return sys::contains(option, 'a') || sys::contains(option, 'p');
  };
  return sys::base_name(call.program) == "cp" && std::ranges::any_of(call.options, preserves);
}

// As in subprocess.run(["sudo", ...]) or os.system("sudo ...").
bool starts_a_string(std::string_view python, std::string_view program) {
  for (auto at = python.find(program); at != std::string_view::npos; at = python.find(program, at + 1)) {
    const std::size_t end = at + program.size();
    const bool is_opened = at > 0 && sys::contains(std::string_view("\"'"), python[at - 1]);
    const bool is_whole = end < python.size() && sys::contains(std::string_view("\"' "), python[end]);
    if (is_opened && is_whole) return true;
  }
  return false;
}

std::set<std::string> list_programs(const Sources& sources) {
  std::set<std::string> programs;
  for (const Call& call : sources.calls) programs.insert(call.program);
  for (const std::string& word : sources.named_in_variables) {
    if (need_by_name(word)) programs.insert(word);
  }
  for (const Family& family : kFamilies) {
    for (const auto name : sys::words(family.programs)) {
      if (starts_a_string(sources.python, name)) programs.emplace(name);
    }
  }
  return programs;
}

void add_needs_of_words(const Sources& sources, Needs& needs) {
  const std::string words = " " + sys::join(sources.shell_words, " ") + " ";
  for (const auto sign : sys::words(kVideoSigns)) {
    if (mentions(words, sign) || mentions(sources.python, sign))
      needs.emplace(Freedom::to_code_video, sign.substr(sign.starts_with('_') ? 1 : 0));
  }
  for (const std::string_view option : {" --private-tmp ", " --fence namespaces "}) {
    if (sys::has_part(words, option)) needs.emplace(Freedom::to_mount, sys::trim(option));
  }
}

// Root's jobs in a container often work in /, or make a folder there.
void add_need_of_root_folder(const Sources& sources, Needs& needs) {
  if (access("/", W_OK) != 0) return;
  if (sys::read_link("/proc/self/cwd") == "/") needs.emplace(Freedom::to_write_in_root, "working in /");
  for (std::string_view word : sources.shell_words) {
    word.remove_prefix(std::min(word.find_first_not_of("12>"), word.size()));
    const std::string top(word.substr(0, word.find('/', 1)));
    if (top.starts_with('/') && !sys::exists(top)) needs.emplace(Freedom::to_write_in_root, top);
  }
}

// A user namespace has persistent keyrings of its own, and those are empty.
bool has_tickets_in_keyring() {
  return mentions(sys::read_file("/proc/keys").value_or(""), format("_persistent.{}:", geteuid()));
}

}  // namespace

Needs find_needs(const Sources& sources, const sys::Environment& caller) {
  Needs needs;
  for (const std::string& program : list_programs(sources)) {
    if (const auto need = need_of_program(program, find_program(program, caller)))
      needs.emplace(*need, sys::base_name(program));
  }
  if (std::ranges::any_of(sources.calls, keeps_owners)) needs.emplace(Freedom::to_see_owners, "cp");
  add_needs_of_words(sources, needs);
  add_need_of_root_folder(sources, needs);
  if (has_tickets_in_keyring()) needs.emplace(Freedom::to_reach_keyring, "your Kerberos ticket");
  return needs;
}

std::vector<NeedyFile> list_needy_files(const sys::Environment& caller) {
  constexpr std::string_view kWatched =
      "bwrap apptainer singularity unshare enroot sudo su newgrp pkexec crontab newuidmap fusermount "
      "fusermount3 "
      "rsync chgrp chown setfacl";
  std::vector<NeedyFile> files;
  for (const auto name : sys::words(kWatched)) {
    const auto path = find_program(std::string(name), caller);
    const auto need = path ? need_of_program(std::string(name), path) : std::nullopt;
    if (path && need) files.push_back({std::string(name), *path, *need});
  }
  for (const char* library : {"libnvidia-encode.so.1", "libnvcuvid.so.1"}) {
    for (auto& path : sys::find_drivers_library(library))
      files.push_back({library, std::move(path), Freedom::to_code_video});
  }
  if (access("/", W_OK) == 0) files.push_back({"the job", "/", Freedom::to_write_in_root});
  return files;
}

}  // namespace gpuden::launch
