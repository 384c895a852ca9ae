#pragma once

#include <functional>
#include <map>
#include <set>

#include "ledger/record.hpp"
#include "ledger/socket.hpp"
#include "policy/recent_use.hpp"
#include "sys/fd.hpp"
#include "sys/text.hpp"

// Whatever a job publishes is spelt out in socket names, so that it can be read while the job is stopped or
// frozen, and goes when the job goes. This file writes those names and reads them back.
namespace gpuden::ledger {

// Each of these publishes for as long as its descriptors live. A record's first one listens.
std::vector<sys::Fd> post(const WaitingJob& job);
std::vector<sys::Fd> post(const RunningJob& job);
// A booking's record has the start and the GPUs that it is to get. A sweep's has no GPUs.
std::vector<sys::Fd> post_booking(const RunningJob& booking);
std::vector<sys::Fd> post_sweep(const RunningJob& sweep);
sys::Fd post_counts(std::string_view sweep_id, const SweepCounts& counts);
// A record cannot change once a job has inherited it, so a longer time limit has a name of its own.
sys::Fd post_extension(std::string_view job_id, sys::Duration time_limit);
sys::Fd post_use(std::string_view job_id, const policy::RecentUse& use);
// A resumable job has been told to stop.
sys::Fd post_leaving(std::string_view job_id);
sys::Fd post_barred(std::string_view job_id, std::string_view gpu);

// With the precision that the ledger has.
policy::RecentUse as_posted(const policy::RecentUse& use);

struct ListedRunningJob {
  RunningJob job;
  std::string address;                   // the name at which it listens
  std::optional<policy::RecentUse> use;  // its user's, if it is resumable
  bool is_leaving = false;
};

struct ListedWaitingJob {
  WaitingJob job;
  std::string address;
  std::optional<policy::RecentUse> use;  // its user's
  Strings barred;  // GPUs that it has found it cannot have, although the ledger has room
};

struct ListedRunner {
  std::string id;
  std::optional<RunningJob> sweep;  // none for a single job
  SweepCounts counts;
};

// A pool and a key.
using LeaseId = std::pair<grant::Pool, std::string>;

// What the names say. Nothing here has been checked, and the kernel may skip a name while others change.
struct Listing {
  std::vector<ListedRunningJob> running;
  std::vector<ListedWaitingJob> waiting;  // without those that are running already
  std::vector<ListedRunningJob> bookings;
  std::vector<ListedRunner> runners;
  std::set<LeaseId> gpus;
  std::set<std::pair<grant::Pool, int>> cpus;
  std::map<LeaseId, std::map<int, config::Bytes>> seats;  // what is declared on each
};

using NameSource = std::function<void(const std::function<void(std::string_view)>&)>;
// The kernel lists a page at a time. It can skip a name while others go, and a name that is replaced
// meanwhile can be missed in both spellings. Each job has several names, so the rest shows that one is
// missing, and they are then listed again.
Listing list_ledger(std::string_view asker = {}, const NameSource& list_names = for_each_name);

}  // namespace gpuden::ledger
