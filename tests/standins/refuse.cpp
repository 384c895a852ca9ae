// Runs a command with one system call refused.
//   refuse unshare COMMAND...   as Docker's default profile does
//   refuse mount COMMAND...     as Ubuntu 24.04 does: the namespace is granted, but has no power
//   refuse landlock COMMAND...  as a kernel before 5.13 does
//   refuse unbindable COMMAND...  as gVisor does: mount() with MS_UNBINDABLE

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <string_view>

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const std::string_view what = argv[1];
  constexpr unsigned kCreateLandlockRuleset = 444;
  unsigned call = SYS_mount;
  if (what == "unshare") call = SYS_unshare;
  if (what == "landlock") call = kCreateLandlockRuleset;
  const std::uint8_t without_flag = what == "unbindable" ? 1 : 0;  // how far to jump
  std::array<sock_filter, 6> filter{{{BPF_LD | BPF_W | BPF_ABS, 0, 0, 0},
                                     {BPF_JMP | BPF_JEQ | BPF_K, 0, 3, call},
                                     {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, args[3])},
                                     {BPF_JMP | BPF_JSET | BPF_K, 0, without_flag, MS_UNBINDABLE},
                                     {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | EPERM},
                                     {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW}}};
  const sock_fprog program{filter.size(), filter.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0) {
    execvp(argv[2], argv + 2);
  }
  std::perror("refuse");
  return 125;
}
