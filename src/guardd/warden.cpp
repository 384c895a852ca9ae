#include "guardd/warden.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "guard/scope.hpp"
#include "guardd/gate.hpp"
#include "sys/child.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::guardd {
namespace {

using Kind = Tenancy::Kind;

constexpr const char* kTenanciesFile = "/run/gpuden/tenancies";
constexpr const char* kFirstStartFile = "/run/gpuden/since";

guard::Rules read_rules() {
  const auto text = sys::read_file(guard::kRulesFile);
  if (!text) sys::throw_errno(format("read {}", guard::kRulesFile));
  return guard::decode_rules(*text);
}

std::string make_id() {
  return sys::fingerprint(std::to_string(sys::Clock::now().time_since_epoch().count())).substr(8);
}

// When a user's last session ends, logind empties their part of /dev/shm and removes /run/user/UID. So each
// scope keeps a session of its own open, which ends with the user's last scope. `loginctl terminate-user`
// stops the user's own systemd, and the scope is stopped with that.
std::vector<guard::Property> tie_to_user(uid_t user, const guard::Rules& rules) {
  const std::string slice(sys::base_name(users_slice(user)));
  if (user < rules.first_user) return {{"Slice", "s", slice}, {"After", "as", "1", "gpuden-guard.service"}};
  const std::string session = format("gpuden-session@{}.service", user);
  return {{"Slice", "s", slice},
          {"Wants", "as", "1", session},
          {"After", "as", "2", "gpuden-guard.service", session},
          {"PartOf", "as", "1", format("user@{}.service", user)}};
}

// systemd is given a child of our own, whose pid cannot pass to another process. The caller comes in only
// when `prepare` has run.
void put_in_scope(const Caller& caller, const guard::Rules& rules, const std::string& name,
                  std::vector<guard::Property> properties, const std::function<void()>& prepare) {
  sys::append(properties, tie_to_user(caller.user(), rules));
  const sys::AskedChild placeholder([] { return std::string(); });
  const std::string cgroup =
      guard::start_scope(guard::Manager::system, name, placeholder.pid(), std::move(properties));
  prepare();
  caller.move_to(cgroup);
}

std::vector<guard::Property> limits_of(const Tenancy& job, std::uint64_t memory_bytes) {
  std::vector<guard::Property> limits;
  if (memory_bytes > 0) limits = guard::limit_memory(memory_bytes);
  if (job.deadline) {
    const auto length = std::chrono::ceil<std::chrono::microseconds>(*job.deadline - job.start);
    limits.push_back({"RuntimeMaxUSec", "t", std::to_string(length.count())});
  }
  limits.push_back({"TimeoutStopUSec", "t", "15000000"});
  return limits;
}

bool is_in_scope(const Occupant& occupant, const Tenancy& job) {
  return occupant.cgroup.starts_with(job.cgroup());
}
bool has_scope(const Tenancy& job) { return sys::exists("/sys/fs/cgroup" + job.cgroup()); }

std::string list_sharers(const std::vector<Tenancy>& tenancies) {
  std::string text;
  for (const Tenancy& job : tenancies) {
    if (job.kind == Kind::job && job.gpu_memory > 0 && job.gpus.size() == 1 && has_scope(job))
      text += format("{} /sys/fs/cgroup{} {}\n", job.gpus[0], job.cgroup(), job.gpu_memory);
  }
  return text;
}

std::set<Pass> list_passes(const guard::Rules& rules, const std::vector<Tenancy>& tenancies) {
  std::set<Pass> passes;
  for (const uid_t person : rules.people) passes.insert(Pass::marking_person(person));
  for (const guard::RuledGpu& gpu : rules.gpus) {
    if (!gpu.is_guarded) continue;
    for (const guard::Device device : gpu.devices) passes.insert(Pass::marking_guarded(device));
  }
  for (const Tenancy& tenancy : tenancies) {
    const auto scope = tenancy.kind == Kind::job ? id_of_cgroup(tenancy.cgroup()) : std::nullopt;
    if (scope) passes.insert(Pass::for_cgroup(*scope));
    if (tenancy.kind != Kind::opening || tenancy.user == 0) continue;
    for (const guard::Device device : rules.devices_of(tenancy.gpus)) passes.insert({device, tenancy.user});
  }
  return passes;
}

}  // namespace

Warden::Warden()
    : rules_(read_rules()), tenancies_(decode_tenancies(sys::read_file(kTenanciesFile).value_or(""))) {
  if (!sys::exists(kFirstStartFile))
    sys::replace_file(kFirstStartFile,
                      std::to_string(sys::find_process(getpid()).value_or(sys::Process{}).start));
  first_start_ = sys::to_number<std::uint64_t>(sys::read_file(kFirstStartFile).value_or("")).value_or(0);
  raise_gate(rules_);
  review();
}

void Warden::grant(const guard::Request& request, const Caller& caller, const std::vector<sys::Fd>& lease) {
  using Asked = guard::Request::Kind;
  // A job that moved on would shed its limits.
  if (guard::is_a_jobs(guard::cgroup_of(caller.pid()))) throw sys::Error("the caller is inside a job");
  if (request.kind == Asked::shelter)
    return put_in_scope(caller, rules_,
                        format("{}{}-{}.scope", guard::kShelterScopePrefix, caller.user(), make_id()), {},
                        [] {});
  if (request.kind == Asked::visit) return let_visit(caller, request.visited);

  Tenancy newcomer{.id = make_id(),
                   .kind = request.kind == Asked::opening ? Kind::opening : Kind::job,
                   .user = caller.user(),
                   .shares = request.shares != 0,
                   .start = sys::Clock::now(),
                   .opens_all = request.kind == Asked::open_job,
                   .slice = users_slice(caller.user()),
                   .gpu_memory = std::uint64_t{request.gpu_memory_mib} << 20};
  read_lease(lease, newcomer);
  if (newcomer.lease.empty()) throw sys::Error("the request has no lease");
  review();
  check_admission(newcomer, tenancies_, rules_);
  newcomer.deadline = find_deadline(newcomer, request.grace_seconds, tenancies_, rules_);
  admit(std::move(newcomer), request, caller);
}

// The caller gets nothing that it could not get by a debugger, since the job is its own user's.
void Warden::let_visit(const Caller& caller, pid_t visited) {
  review();
  const std::string cgroup = guard::cgroup_of(visited);
  for (const Tenancy& job : tenancies_) {
    if (job.kind == Kind::job && job.user == caller.user() && cgroup == job.cgroup())
      return caller.move_to(cgroup);
  }
  throw sys::Error("that is no job of yours");
}

// A job is on file before its scope exists, so a guard that is killed in between leaves no job unwatched.
void Warden::admit(Tenancy newcomer, const guard::Request& request, const Caller& caller) {
  const bool is_job = newcomer.kind == Kind::job;
  if (is_job && !is_exempt(caller.user(), guard::cgroup_of(caller.pid()), rules_) &&
      !find_open_devices(caller.pid(), rules_.devices_of(newcomer.gpus)).empty())
    throw sys::Error("the caller has that GPU open already");
  end_those([&](const Tenancy& other) {
    return other.kind == Kind::lingering && other.user != newcomer.user &&
           sys::overlap(other.gpus, newcomer.gpus);
  });
  const Tenancy& tenancy = tenancies_.emplace_back(std::move(newcomer));
  publish();
  if (!is_job) return;
  put_in_scope(caller, rules_, tenancy.scope(), limits_of(tenancy, request.memory_bytes), [&] {
    if (!tenancy.opens_all) close_devices(tenancy.cgroup(), rules_.devices_beside(tenancy.gpus));
    publish();  // now that the scope can have its pass
  });
}

void Warden::review() {
  rules_ = read_rules();
  end_those([&](Tenancy& tenancy) { return advance(tenancy); });
}

bool Warden::advance(Tenancy& tenancy) const {
  if (sys::passed(tenancy.deadline)) return true;
  const bool is_leased = std::ranges::all_of(tenancy.lease, is_open);
  if (tenancy.kind == Kind::job) return !is_leased || !has_scope(tenancy);
  if (is_leased) return false;
  // A notebook is not killed just because its reservation is over. Until it lets go, the GPU counts as its
  // user's.
  tenancy.kind = Kind::lingering;
  const auto is_users_own = [&](const Occupant& each) {
    return each.user == tenancy.user && !guard::is_a_jobs(each.cgroup) &&
           !is_exempt(each.user, each.cgroup, rules_);
  };
  return find_occupants(rules_.devices_of(tenancy.gpus), is_users_own).empty();
}

// The doors are closed before anyone is put out, so that nobody comes back in. A job's scope is left to empty
// by itself, since its keeper still has to clean up.
void Warden::end_those(const std::function<bool(Tenancy&)>& is_over) {
  std::vector<Tenancy> staying;
  std::vector<Tenancy> ended;
  for (Tenancy& tenancy : tenancies_) (is_over(tenancy) ? ended : staying).push_back(tenancy);
  tenancies_ = std::move(staying);
  for (const Tenancy& tenancy : ended) {
    try {
      if (tenancy.kind == Kind::job && has_scope(tenancy))
        close_devices(tenancy.cgroup(), rules_.devices_of(tenancy.gpus));
    } catch (const sys::Error&) {
      if (has_scope(tenancy)) tenancies_.push_back(tenancy);
    }
  }
  publish();
  for (const Tenancy& tenancy : ended) {
    evict(tenancy);
    record(tenancy);
  }
}

bool Warden::may_stay(const Occupant& occupant, guard::Device device) const {
  return std::ranges::any_of(tenancies_, [&](const Tenancy& tenancy) {
    const bool is_its =
        tenancy.kind == Kind::job ? is_in_scope(occupant, tenancy) : occupant.user == tenancy.user;
    return is_its && (tenancy.opens_all || sys::contains(rules_.devices_of(tenancy.gpus), device));
  });
}

// A process can leave its scope with the device open, or pass it on, so all users' processes are searched.
// One may fork meanwhile, and so the search is repeated. What ran before the guard did is spared.
void Warden::evict(const Tenancy& ended) const {
  constexpr int kMostRounds = 20;
  Strings guarded = ended.gpus;
  std::erase_if(guarded, [&](const std::string& key) {
    return rules_.find(key) == nullptr || !rules_.find(key)->is_guarded;
  });
  const std::vector<guard::Device> closed = rules_.devices_of(guarded);
  std::vector<pid_t> killed;
  const auto matters = [&](const Occupant& each) {
    const bool is_a_users = each.user == ended.user || each.cgroup.starts_with("/user.slice/");
    const bool is_bound =
        is_a_users && each.process.start >= first_start_ && !is_exempt(each.user, each.cgroup, rules_);
    return (is_bound || is_in_scope(each, ended)) && !sys::contains(killed, each.process.pid);
  };
  for (int round = 0; round < kMostRounds; ++round) {
    const std::size_t before = killed.size();
    for (const Occupant& occupant : find_occupants(rules_.devices_of(ended.gpus), matters)) {
      const auto must_go = [&](guard::Device device) {
        return (is_in_scope(occupant, ended) || sys::contains(closed, device)) && !may_stay(occupant, device);
      };
      if (std::ranges::none_of(occupant.devices, must_go)) continue;
      sys::send_signal(occupant.process, SIGKILL);
      killed.push_back(occupant.process.pid);
      sys::write_all(STDERR_FILENO, format("killed process {} of uid {}, whose time on the GPU was over\n",
                                           occupant.process.pid, occupant.user));
    }
    if (killed.size() == before) return;
  }
}

// A line of history version 1, with no text of the user's in it.
void Warden::record(const Tenancy& ended) const {
  Strings indices;
  for (const std::string& key : ended.gpus) {
    if (const auto* gpu = rules_.find(key)) indices.push_back(std::to_string(gpu->index));
  }
  const double ran = sys::seconds_in(sys::Clock::now() - ended.start);
  const std::string line = format(
      R"({{"gpuden_history":1,"id":"{}","host":"{}","uid":{},"reservation":{},"started":{:.3f},"waited":0,"ran":{:.3f},)"
      R"("gpus":[{}],"fraction":1,"exit_code":null,"signal":null,"program":"","note":""}})",
      ended.id, sys::host_name(), ended.user, ended.kind != Kind::job, sys::seconds_since_1970() - ran, ran,
      sys::join(indices, ","));
  const sys::Fd file = sys::open_file(guard::kHistoryFile, O_RDWR | O_APPEND | O_CREAT, 0644);
  if (!file || !sys::append_line(file.get(), line)) sys::write_all(STDERR_FILENO, line + "\n");
}

void Warden::publish() {
  const std::string tenancies = encode(tenancies_);
  if (tenancies != saved_) sys::replace_file(kTenanciesFile, tenancies);
  saved_ = tenancies;
  if (const std::string sharers = list_sharers(tenancies_); std::exchange(sharers_, sharers) != sharers)
    sys::replace_file(guard::kSharersFile, sharers);
  std::set<Pass> passes = list_passes(rules_, tenancies_);
  if (passes != passes_) set_passes(passes);
  passes_ = std::move(passes);
}

void dismantle() {
  remove_gate();
  unlink(kTenanciesFile);
  unlink(guard::kSharersFile);
  unlink(kFirstStartFile);
}

}  // namespace gpuden::guardd
