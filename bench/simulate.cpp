// Replays labs' jobs through the real policy/, and compares the fair order with arrival order.
//
//   simulate              20 synthetic labs, from a fixed seed
//   simulate TRACE.csv    a trace with the columns lab,user,submit_s,duration_s,gpus
//
// Each lab has one host with 8 like GPUs. Figures are ratios to arrival order: geometric means over the labs,
// with a minute added to each wait.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <numeric>
#include <random>

#include "policy/decide.hpp"
#include "policy/recent_use.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace {

using namespace gpuden;
using std::chrono::seconds;

constexpr int kGpus = 8;
constexpr seconds kLongestJob = std::chrono::hours(48);
constexpr double kAddedToWaits = 60;

struct Job {
  uid_t user = 0;
  sys::Time arrival;
  sys::Duration length{};
  int gpus = 0;
  std::optional<sys::Duration> limit;
};

using Lab = std::vector<Job>;  // by arrival

void sort_by_arrival(Lab& lab) {
  std::stable_sort(lab.begin(), lab.end(),
                   [](const Job& left, const Job& right) { return left.arrival < right.arrival; });
}

std::vector<Lab> read_trace(const std::string& path) {
  std::map<std::string, Lab> labs;
  std::map<std::string, uid_t> users;
  int number = 0;
  const std::string text = sys::read_user_list(path);
  for (const auto line : sys::split(text, '\n')) {
    if (++number == 1 || sys::trim(line).empty()) continue;
    const auto fields = sys::split(sys::trim(line), ',');
    const auto field = [&](std::size_t column) {
      const auto value =
          fields.size() == 5 ? sys::to_number<std::uint32_t>(sys::trim(fields[column])) : std::nullopt;
      if (!value)
        throw sys::Error(format("{}, line {}: expected lab,user,submit_s,duration_s,gpus", path, number));
      return *value;
    };
    Job job{.arrival = sys::Time(seconds(field(2))),
            .length = std::clamp(seconds(field(3)), seconds(1), kLongestJob)};
    if (field(4) < 1 || field(4) > kGpus)
      throw sys::Error(format("{}, line {}: a job has 1 to {} GPUs", path, number, kGpus));
    job.gpus = static_cast<int>(field(4));
    job.user = users.emplace(fields[1], users.size()).first->second;
    labs[std::string(fields[0])].push_back(job);
  }
  if (labs.empty()) throw sys::Error(path + " has no job");
  std::vector<Lab> found;
  for (auto& [name, lab] : labs) sort_by_arrival(found.emplace_back(std::move(lab)));
  return found;
}

// Eight users over four weeks. Two of them submit sweeps; most jobs are short and most GPU time is in long
// ones.
Lab invent_lab(unsigned seed) {
  std::mt19937 dice(seed);
  std::uniform_int_distribution<int> moment(0, 28 * 86400);
  std::lognormal_distribution<double> length(std::log(1800), 1.7);
  std::discrete_distribution<int> doublings({70, 15, 10, 5});
  Lab lab;
  for (uid_t user = 0; user < 8; ++user) {
    const bool sweeps = user < 2;
    for (int visit = 0; visit < (sweeps ? 10 : 50); ++visit) {
      const Job job{.user = user,
                    .arrival = sys::Time(seconds(moment(dice))),
                    .length = std::min(seconds(1 + std::lround(length(dice))), kLongestJob),
                    .gpus = sweeps ? 1 : 1 << doublings(dice)};
      lab.insert(lab.end(), sweeps ? 30 : 1, job);
    }
  }
  sort_by_arrival(lab);
  return lab;
}

// This part of the jobs gets a limit, of 1 to 3 times its length.
Lab with_limits(Lab lab, double part) {
  std::mt19937 dice(lab.size());
  std::uniform_real_distribution<double> chance(0, 1);
  for (Job& job : lab) {
    const double factor = 1 + 2 * chance(dice);
    if (chance(dice) < part) job.limit = std::chrono::ceil<sys::Duration>(job.length * factor);
  }
  return lab;
}

class Simulation {
 public:
  Simulation(const Lab& lab, policy::QueueOrder order) : lab_(lab), order_(order), waits_(lab.size()) {
    state_.gpus.resize(kGpus);
  }

  // Each job's wait, in seconds.
  std::vector<double> run() {
    while (arrived_ < lab_.size() || !running_.empty()) {
      state_.now = next_event();
      end_jobs();
      admit_jobs();
      start_jobs();
    }
    if (!waiting_.empty()) throw sys::Error("a job never started");
    return waits_;
  }

 private:
  struct Running {
    std::size_t job;
    std::vector<policy::GpuId> gpus;
  };

  [[nodiscard]] sys::Time next_event() const {
    sys::Time next = arrived_ < lab_.size() ? lab_[arrived_].arrival : sys::Time::max();
    if (!running_.empty()) next = std::min(next, running_.begin()->first);
    return next;
  }

  void change_holdings(uid_t user, int gpus) {
    policy::RecentUse& use = use_[user];
    use = {use.at(state_.now), use.gpus_held + gpus, state_.now};
  }

  void end_jobs() {
    while (!running_.empty() && running_.begin()->first <= state_.now) {
      const Running ended = std::move(running_.extract(running_.begin()).mapped());
      for (const auto gpu : ended.gpus) state_.gpus[gpu].tenants.clear();
      change_holdings(lab_[ended.job].user, -lab_[ended.job].gpus);
    }
  }

  void admit_jobs() {
    for (; arrived_ < lab_.size() && lab_[arrived_].arrival <= state_.now; ++arrived_) {
      const Job& job = lab_[arrived_];
      policy::Demand demand{.gpu_count = job.gpus, .time_limit = job.limit};
      for (policy::GpuId gpu = 0; gpu < kGpus; ++gpu) demand.candidates.push_back({gpu});
      state_.waiters.push_back({.id = format("{:08}", arrived_),
                                .user = job.user,
                                .ticket = job.arrival,
                                .demand = demand,
                                .order = order_});
      waiting_.push_back(arrived_);
      change_holdings(job.user, 0);
    }
  }

  void start_jobs() {
    for (const auto& [user, use] : use_) state_.recent_use[user] = use.at(state_.now);
    const auto verdicts = policy::decide(state_);
    for (auto id = std::ssize(verdicts) - 1; id >= 0; --id) {
      const policy::Start* start = verdicts[id].start();
      if (start == nullptr) continue;
      const Job& job = lab_[waiting_[id]];
      policy::Tenant tenant{.user = job.user};
      if (job.limit) tenant.end = state_.now + *job.limit;
      for (const auto gpu : start->assumed_gpus) state_.gpus[gpu].tenants.push_back(tenant);
      running_.emplace(state_.now + job.length, Running{waiting_[id], start->assumed_gpus});
      change_holdings(job.user, job.gpus);
      waits_[waiting_[id]] = sys::seconds_in(state_.now - job.arrival);
      waiting_.erase(waiting_.begin() + id);
      state_.waiters.erase(state_.waiters.begin() + id);
    }
  }

  const Lab& lab_;
  policy::QueueOrder order_;
  policy::State state_;
  std::size_t arrived_ = 0;
  std::vector<std::size_t> waiting_;           // the job of each of the state's waiters
  std::multimap<sys::Time, Running> running_;  // by end
  std::map<uid_t, policy::RecentUse> use_;
  std::vector<double> waits_;
};

double mean(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

// The mean of users' mean waits, the mean wait, the 95th percentile, and the worst wait for all GPUs.
std::vector<double> measure(const Lab& lab, policy::QueueOrder order) {
  std::vector<double> waits = Simulation(lab, order).run();
  std::map<uid_t, std::vector<double>> by_user;
  double worst_for_all = kAddedToWaits;
  for (std::size_t i = 0; i < lab.size(); ++i) {
    waits[i] += kAddedToWaits;
    by_user[lab[i].user].push_back(waits[i]);
    if (lab[i].gpus == kGpus) worst_for_all = std::max(worst_for_all, waits[i]);
  }
  std::vector<double> users_means;
  for (const auto& [user, own] : by_user) users_means.push_back(mean(own));
  std::sort(waits.begin(), waits.end());
  return {mean(users_means), mean(waits), waits[waits.size() * 95 / 100], worst_for_all};
}

void compare(const std::vector<Lab>& labs, const char* title, double part_with_limit) {
  std::map<std::size_t, std::vector<double>> logs;
  for (const Lab& lab : labs) {
    const auto arrival = measure(lab, policy::QueueOrder::arrival);
    const auto fair = measure(with_limits(lab, part_with_limit), policy::QueueOrder::fair);
    for (std::size_t i = 0; i < fair.size(); ++i) logs[i].push_back(std::log(fair[i] / arrival[i]));
  }
  std::cout << format("{:18}", title);
  for (const auto& [figure, values] : logs) std::cout << format("{:13.2f}", std::exp(mean(values)));
  std::cout << "\n";
}

}  // namespace

int main(int argc, char** argv) {
  try {
    std::vector<Lab> labs;
    if (argc > 1) labs = read_trace(argv[1]);
    for (unsigned seed = 1; argc == 1 && seed <= 20; ++seed) labs.push_back(invent_lab(seed));
    std::cout << format("{:18}{:>13}{:>13}{:>13}{:>13}\n", "Jobs with a limit", "users' mean", "mean wait",
                        "95th pct.", "worst 8-GPU");
    compare(labs, "none", 0);
    compare(labs, "half", 0.5);
    compare(labs, "all", 1);
    return 0;
  } catch (const sys::Error& error) {
    std::cerr << "simulate: " << error.what() << "\n";
    return 1;
  }
}
