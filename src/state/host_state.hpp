#pragma once

#include "policy/decide.hpp"
#include "queue/policy_input.hpp"
#include "state/observation.hpp"

// The host and the ledger side by side, as one value that every view reads.
namespace gpuden::state {

struct User {
  std::optional<uid_t> uid;  // none in a snapshot
  std::string name;

  bool operator==(const User&) const = default;
};

// A waiting job's verdict.
struct Prospect {
  int gpu_count = 0;
  int cpu_count = 0;
  std::size_t place = 0;
  std::optional<policy::Reason> reason;  // none if it is about to start
  std::optional<sys::Duration> starts_within;
};

// Times are in whole seconds.
struct Job {
  ledger::JobInfo info;      // without an id for a lease that no record explains
  std::optional<User> user;  // only ever the kernel's word
  std::optional<pid_t> pid;
  std::vector<host::GpuIndex> gpus;  // that it has, or chooses among
  std::vector<int> cpus;             // that it has
  std::optional<sys::Duration> age;
  std::optional<sys::Duration> time_left;
  std::optional<Prospect> prospect;
  bool is_in_other_container = false;

  [[nodiscard]] bool is_running() const { return !prospect; }
};

using JobPosition = std::size_t;

// A process on a GPU, and whose it is.
struct Tenant {
  host::GpuProcess process;
  std::optional<User> user;
  std::optional<JobPosition> job;  // the holder of that GPU which it descends from
};

enum class GpuState { free, leased, shared, unmanaged, excluded, unavailable, drained };

struct GpuStatus {
  GpuState state = GpuState::free;
  std::vector<JobPosition> holders;  // jobs come before the reservation that they run in
  std::vector<Tenant> tenants;
  std::optional<std::string> excluded_by;  // a settings file
  std::optional<std::string> drain_note;   // perhaps empty, if it is drained
};

struct Booking {
  std::string id;
  std::optional<User> user;
  std::vector<host::GpuIndex> gpus;
  sys::Duration starts_in{};  // negative while it waits for a job that has overrun
  sys::Duration length{};
  std::string note;
};

// Its commands that wait or run are among the jobs.
struct Sweep {
  std::string id;
  std::optional<User> user;
  std::string name;
  ledger::SweepCounts counts;
};

struct HostState {
  host::Host host;
  std::optional<double> time;  // in seconds since 1970; none for a snapshot
  std::optional<int> gpus_per_user;
  std::vector<Job> jobs;  // the running ones by start, and then the queue
  std::vector<GpuStatus> statuses;
  std::vector<Booking> bookings;  // by their start
  std::vector<Sweep> sweeps;

  [[nodiscard]] const GpuStatus& status(const host::Gpu& gpu) const {
    return statuses.at(config::number(gpu.index));
  }
  [[nodiscard]] const Job* find_waiting(std::string_view id) const;
  // Whether a job ahead of this one is waiting for that GPU.
  [[nodiscard]] bool is_kept_from(const Job& waiter, host::GpuIndex gpu) const;
};

queue::SiteRules site_rules(const Observation& seen);

// The live ledger, or the snapshot's.
ledger::Contents read_contents(const Observation& seen);
// GPUs are seen from the observation's pool.
HostState make_host_state(const Observation& seen, const ledger::Contents& contents);
inline HostState read_host_state(const Observation& seen) {
  return make_host_state(seen, read_contents(seen));
}

// What a view of this host cannot show, in words.
std::vector<std::string> what_is_unknown(const Observation& seen);

}  // namespace gpuden::state
