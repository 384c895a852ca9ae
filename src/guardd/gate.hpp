#pragma once

#include "guardd/bpf.hpp"

// The device programs, which the kernel runs at each opening of a device file.
namespace gpuden::guardd {

// Whether the gate does not bind such a process: that of root, a system account, nobody or one of systemd's
// dynamic users, or one in a cgroup that it yields to.
bool is_exempt(uid_t user, const std::string& cgroup, const guard::Rules& rules);

// The gate keeps users from the guarded devices, unless the set has a pass for them. It is pinned, so it
// holds while the guard is down.
//
// It stands at the root cgroup, which covers cron and whatever else starts users' processes. There it yields
// to a cgroup that has a device program of its own, which only root can give it: a service with DeviceAllow,
// or a container that Docker has started. In user.slice it yields to nothing, and there a job's scope has a
// pass.
void raise_gate(const guard::Rules& rules);
void remove_gate();
void set_passes(const std::set<Pass>& passes);

// To this cgroup and all below it, in addition to what was closed before.
void close_devices(const std::string& cgroup, const std::vector<guard::Device>& devices);

}  // namespace gpuden::guardd
