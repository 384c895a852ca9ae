#include "site/guard_units.hpp"

#include "guard/protocol.hpp"
#include "sys/format.hpp"

namespace gpuden::site {
namespace {

std::string socket_unit(std::string_view subject, std::string_view listen, std::string_view path) {
  return format(R"([Unit]
Description=Socket of gpuden's {}

[Socket]
{}={}
SocketMode=0666
RemoveOnStop=yes
TriggerLimitIntervalSec=0

[Install]
WantedBy=sockets.target
)",
                subject, listen, path);
}

constexpr std::string_view kCommon = R"(Restart=always
RestartSec=1
RuntimeDirectory=gpuden
RuntimeDirectoryPreserve=yes
NoNewPrivileges=yes
ProtectSystem=strict
ProtectHome=yes
PrivateTmp=yes
ProtectHostname=yes
RestrictAddressFamilies=AF_UNIX AF_NETLINK
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
LockPersonality=yes
SystemCallArchitectures=native

[Install]
WantedBy=multi-user.target
)";

// It is restarted, so that `pkill sleep` does not log the user out. It counts as started once PAM is done,
// which Type=exec never notices. A sweep of short jobs starts it often.
constexpr std::string_view kSession = R"([Unit]
Description=Login session for the gpuden jobs of uid %i
StopWhenUnneeded=yes
StartLimitIntervalSec=0
CollectMode=inactive-or-failed
After=systemd-logind.service

[Service]
User=%i
PAMName=gpuden-session
ExecStart=/bin/sleep infinity
ExecStartPost=+/bin/sh -c 'while grep -qsvx sleep /proc/$MAINPID/comm; do sleep 0.01; done'
TimeoutStartSec=15
Restart=always
RestartSec=1
)";

}  // namespace

// The gate is up before anyone can log in. The lookout keeps more of root's powers, since NVML may have to
// load the driver and make its device files, but it reads nothing that a user has written.
std::map<std::string, std::string> make_guard_units(const std::string& gpuden, const std::string& guard) {
  return {
      {"gpuden-guard.socket", socket_unit("guard", "ListenSequentialPacket", guard::kSocket)},
      {"gpuden-lookout.socket", socket_unit("lookout", "ListenStream", guard::kLookoutSocket)},
      {kSessionUnit, std::string(kSession)},
      {"gpuden-guard.service", format(R"([Unit]
Description=gpuden's guard, which opens GPUs only to their leaseholders
Requires=gpuden-guard.socket
Wants=gpuden-lookout.service user.slice
After=gpuden-guard.socket gpuden-lookout.service user.slice dbus.service
Before=systemd-user-sessions.service cron.service crond.service atd.service
StartLimitIntervalSec=0

[Service]
ExecStartPre={0} raise
ExecStart={0}
LogsDirectory=gpuden
OOMScoreAdjust=-900
LimitMEMLOCK=64M
CapabilityBoundingSet=CAP_BPF CAP_NET_ADMIN CAP_KILL CAP_SYS_NICE CAP_SYS_PTRACE CAP_DAC_READ_SEARCH
SystemCallFilter=@system-service bpf
MemoryDenyWriteExecute=yes
ProtectKernelModules=yes
ProtectKernelLogs=yes
PrivateDevices=yes
{1})",
                                      guard, kCommon)},
      {"gpuden-lookout.service", format(R"([Unit]
Description=gpuden's lookout, which tells the guard and the users about the GPUs
Requires=gpuden-lookout.socket
After=gpuden-lookout.socket nvidia-persistenced.service
StartLimitIntervalSec=0

[Service]
ExecStartPre={0} lookout once
ExecStart={0} lookout
StateDirectory=gpuden
{1})",
                                        gpuden, kCommon)},
  };
}

}  // namespace gpuden::site
