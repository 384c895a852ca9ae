#include "backend/naming.hpp"

#include <unistd.h>

#include <set>

#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::backend {
namespace {

class Directory {
 public:
  explicit Directory(Among among) : among_(among), contents_(ledger::read_contents()) {}

  JobName find(std::string_view typed) {
    const std::string_view text = sys::trim(typed);
    if (auto whole = find_whole_job(text)) return *whole;
    const std::size_t dot = text.rfind('.');
    const auto line =
        dot == std::string_view::npos ? std::nullopt : sys::to_number<std::size_t>(text.substr(dot + 1));
    if (const auto sweep = line > 0 ? find_whole_job(text.substr(0, dot)) : std::nullopt)
      return {sweep->id, line};

    const char* help = among_ == Among::all ? "`gpuden status` and `gpuden jobs` list the ids"
                                            : "`gpuden jobs` lists those that you have submitted";
    if (grant::is_job_id(sys::lower(text)))
      throw sys::Error(format("there is no job {}{}", text,
                              among_ == Among::all ? "; it may have ended" : " among your submitted ones"),
                       help);
    throw sys::usage_error(format("'{}' is not a job's id or name", typed), help);
  }

 private:
  void for_each_live(const auto& visit) const {
    contents_.for_each_job(visit);
    for (const auto& runner : contents_.runners) visit({.id = runner.id}, runner.owner);
  }

  // Only when it is needed, so that a home which hangs keeps nobody from cancelling.
  const store::Store* store() {
    const sys::Environment environment = sys::current_environment();
    if (!store_ && (among_ == Among::submitted || store::Store::has_a_place(environment)))
      store_.emplace(environment);
    return store_ ? &*store_ : nullptr;
  }

  std::optional<JobName> find_id(const std::string& id) {
    if (!grant::is_job_id(id)) return std::nullopt;
    std::optional<JobName> live;
    for_each_live([&](const ledger::JobInfo& info, const ledger::Owner& /*owner*/) {
      if (info.id == id) live = info.sweep ? JobName{info.sweep->id, info.sweep->line} : JobName{id};
    });
    if (live && among_ == Among::all) return live;
    const JobName name = live.value_or(JobName{id});
    if (store() == nullptr || !store()->has(name.id)) return std::nullopt;
    return name;
  }

  // Names are used again and again, so one means the job that has not ended, this host's first, or else the
  // latest.
  std::optional<JobName> find_name(std::string_view name) {
    if (store() == nullptr) return std::nullopt;
    if (!recent_) recent_ = state::read_recent_jobs(*store());
    if (auto found = find_name_among(*recent_, name)) return found;
    if (!stored_) stored_ = state::read_submitted_jobs(*store());
    return find_name_among(*stored_, name);
  }

  static std::optional<JobName> find_name_among(const std::vector<state::SubmittedJob>& jobs,
                                                std::string_view name) {
    std::optional<JobName> latest;
    Strings unfinished;
    Strings elsewhere;
    for (const state::SubmittedJob& job : jobs) {
      if (job.description.extras.name != name) continue;
      latest = JobName{job.id()};
      if (!job.is_over()) (job.elsewhere ? elsewhere : unfinished).push_back(job.id());
    }
    if (unfinished.empty()) unfinished = elsewhere;
    if (unfinished.size() > 1)
      throw sys::usage_error(format("'{}' is the name of jobs {}", name, sys::join(unfinished, ", ")),
                             "give the id");
    return unfinished.empty() ? latest : JobName{unfinished[0]};
  }

  // Another user's job is meant only if none of the caller's fits.
  std::optional<JobName> find_start(const std::string& start) {
    std::set<std::string> own;
    std::set<std::string> others;
    for (const auto& id : store() != nullptr ? store()->ids() : Strings{}) {
      if (id.starts_with(start)) own.insert(id);
    }
    for_each_live([&](const ledger::JobInfo& info, const ledger::Owner& owner) {
      if (among_ != Among::all || !info.id.starts_with(start)) return;
      const bool is_own = geteuid() == 0 || (owner.uid ? owner.uid : info.user) == geteuid();
      (is_own ? own : others).insert(info.id);
    });
    const std::set<std::string>& fitting = own.empty() ? others : own;
    if (fitting.size() > 1) {
      throw sys::usage_error(format("'{}' starts the ids of {} jobs, such as {} and {}", start,
                                    fitting.size(), *fitting.begin(), *fitting.rbegin()),
                             "give more of the id");
    }
    return fitting.empty() ? std::nullopt : find_id(*fitting.begin());
  }

  std::optional<JobName> find_whole_job(std::string_view text) {
    if (text.empty()) return std::nullopt;
    if (auto found = find_id(sys::lower(text))) return found;
    if (auto found = find_name(text)) return found;
    return find_start(sys::lower(text));
  }

  Among among_;
  ledger::Contents contents_;
  std::optional<store::Store> store_;
  std::optional<std::vector<state::SubmittedJob>> recent_;
  std::optional<std::vector<state::SubmittedJob>> stored_;
};

bool is_member(const ledger::JobInfo& info, const JobName& name) {
  if (!info.sweep) return info.id == name.id && !name.line;
  return info.sweep->id == name.id && name.line.value_or(info.sweep->line) == info.sweep->line;
}

// Where the kernel names no owner, the job's own word is enough: the kernel still refuses signals to others.
std::optional<uid_t> find_owner(const Members& members) {
  if (members.runner != nullptr && members.runner->owner.uid) return members.runner->owner.uid;
  if (!members.holders.empty()) return members.holders[0]->user();
  if (!members.waiters.empty())
    return members.waiters[0]->owner.uid ? members.waiters[0]->owner.uid : members.waiters[0]->user();
  return members.booking != nullptr ? members.booking->user() : std::nullopt;
}

[[noreturn]] void throw_gone(const JobName& name) {
  const sys::Environment environment = sys::current_environment();
  if (store::Store::has_a_place(environment) && store::Store(environment).has(name.id)) {
    const state::SubmittedJob job = state::read_submitted_job(store::Store(environment), name.id);
    if (job.elsewhere) throw sys::Error(format("job {} is {}", name.id, *job.elsewhere), "do this there");
    if (job.is_over())
      throw sys::Error(format("job {} has ended: {}", name.id, store::name_of(job.status.state)));
  }
  if (name.line)
    throw sys::Error(format("{} is neither running nor in the queue", name.label()),
                     "a sweep puts one command into the queue at a time");
  throw sys::Error(format("there is no job {}; it may have ended", name.id), "`gpuden status` lists the ids");
}

}  // namespace

std::vector<JobName> find_jobs(const Strings& typed, Among among) {
  std::vector<JobName> names;
  if (typed.empty()) return names;
  Directory directory(among);
  for (const auto& each : typed) names.push_back(directory.find(each));
  return names;
}

Members find_members(const ledger::Contents& contents, const JobName& name) {
  Members members;
  for (const auto& runner : contents.runners) {
    if (runner.id == name.id) members.runner = &runner;
  }
  // Any record can claim to be part of a sweep.
  const auto is_runners_user = [&](const ledger::Owner& owner) {
    return members.runner == nullptr || !owner.uid ||
           members.runner->owner.uid.value_or(*owner.uid) == owner.uid;
  };
  for (const auto& holder : contents.holders) {
    if (is_member(holder.job.info, name) && is_runners_user(holder.owner)) members.holders.push_back(&holder);
  }
  for (const auto& waiter : contents.waiters) {
    if (is_member(waiter.job.info, name) && is_runners_user(waiter.owner)) members.waiters.push_back(&waiter);
  }
  for (const auto& booking : contents.bookings) {
    if (is_member(booking.job.info, name)) members.booking = &booking;
  }
  return members;
}

Members find_own_members(const ledger::Contents& contents, const JobName& name) {
  Members members = find_members(contents, name);
  if (members.has_only_runner() && (members.runner == nullptr || name.line)) throw_gone(name);
  const uid_t owner = find_owner(members).value_or(geteuid());
  if (owner != geteuid() && geteuid() != 0)
    throw sys::Error(format("job {} is {}'s", name.label(), sys::user_name(owner)),
                     "only its owner or root can change it or end it");
  return members;
}

}  // namespace gpuden::backend
