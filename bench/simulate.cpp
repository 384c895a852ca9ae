// Replays labs' jobs through the real policy/.
//
//   simulate              20 synthetic labs, from a fixed seed
//   simulate TRACE.csv    a trace with the columns lab,user,submit_s,duration_s,gpus
//
// Each lab has one host with 8 like GPUs. Figures are ratios between two rules: geometric means over the
// labs, with a minute added to each wait, and an hour to the time that GPUs are kept idle.
#include <algorithm>
#include <cmath>
#include <functional>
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
constexpr seconds kLongJob = 1h;
constexpr seconds kGrace = 2min;
constexpr seconds kBetweenCheckpoints = 15min;

struct Job {
  uid_t user = 0;
  sys::Time arrival;
  sys::Duration length{};
  int gpus = 0;
  std::optional<sys::Duration> limit;
  bool is_resumable = false;
  bool is_server = false;  // its own wait does not count
};

struct Rule {
  policy::QueueOrder order = policy::QueueOrder::fair;
  policy::Expectation expectation;
};

// Release 0.3's: a job without a limit always ends in 30 minutes.
constexpr Rule kPlainFair{.expectation = {.rest_per_age = 0, .lasting_age = std::nullopt}};
constexpr Rule kByArrival{policy::QueueOrder::arrival, kPlainFair.expectation};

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

Lab with_long_jobs_resumable(Lab lab) {
  for (Job& job : lab) job.is_resumable = job.length > kLongJob;
  return lab;
}

// Someone starts a server on one GPU after a tenth of the lab's jobs, and another after half. Each runs a
// week.
Lab with_servers(Lab lab) {
  constexpr uid_t kOperator = 9999;
  const std::size_t size = lab.size();
  for (const std::size_t position : {size / 10, size / 2})
    lab.push_back({.user = kOperator,
                   .arrival = lab[position].arrival,
                   .length = 7 * 24h,
                   .gpus = 1,
                   .is_server = true});
  sort_by_arrival(lab);
  return lab;
}

// What became of one job.
struct Fate {
  double wait = 0;                         // all of its time but its own length
  std::optional<double> wait_without_gpu;  // to its first start, if it wants one GPU and its user had nothing
  int stops = 0;
  sys::Duration done{};
};

class Simulation {
 public:
  Simulation(const Lab& lab, const Rule& rule) : lab_(lab), order_(rule.order), fates_(lab.size()) {
    state_.gpus.resize(kGpus);
    state_.expectation = rule.expectation;
    while (arrived_ < lab_.size() || !running_.empty()) {
      const sys::Time next = next_event();
      kept_idle_ += idle_gpus_ * sys::seconds_in(next - state_.now);
      state_.now = next;
      end_jobs();
      admit_jobs();
      follow_verdicts();
    }
    if (!waiting_.empty()) throw sys::Error("a job never started");
  }

  [[nodiscard]] const std::vector<Fate>& fates() const { return fates_; }
  // In GPU-seconds, while a job that would fit waited.
  [[nodiscard]] double kept_idle() const { return kept_idle_; }

 private:
  struct Running {
    sys::Time start;
    sys::Time end;
    bool is_leaving = false;
  };

  static std::string id_of(std::size_t job) { return format("{:08}", job); }

  // Verdicts also change with time alone.
  [[nodiscard]] sys::Time next_event() const {
    sys::Time next = arrived_ < lab_.size() ? lab_[arrived_].arrival : sys::Time::max();
    for (const auto& [job, running] : running_) next = std::min(next, running.end);
    return waiting_.empty() ? next : std::min(next, state_.now + 10min);
  }

  void change_holdings(uid_t user, int gpus) {
    policy::RecentUse& use = use_[user];
    use = {use.at(state_.now), use.gpus_held + gpus, state_.now};
  }

  void enqueue(std::size_t number) {
    const Job& job = lab_[number];
    policy::Demand demand{.gpu_count = job.gpus, .time_limit = job.limit};
    if (job.is_resumable) demand.grace_to_stop = kGrace;
    for (policy::GpuId gpu = 0; gpu < kGpus; ++gpu) demand.candidates.push_back({gpu});
    state_.waiters.push_back(
        {.id = id_of(number), .user = job.user, .ticket = job.arrival, .demand = demand, .order = order_});
    waiting_.push_back(number);
  }

  void end_job(std::size_t number, const Running& running) {
    const Job& job = lab_[number];
    for (policy::Gpu& gpu : state_.gpus)
      std::erase_if(gpu.tenants, [&](const policy::Tenant& tenant) { return tenant.id == id_of(number); });
    change_holdings(job.user, -job.gpus);
    Fate& fate = fates_[number];
    if (running.is_leaving) {
      const sys::Duration worked = running.end - kGrace - running.start;
      fate.done += worked - worked % kBetweenCheckpoints;
      ++fate.stops;
      return enqueue(number);
    }
    fate.wait = sys::seconds_in(state_.now - job.arrival - job.length);
    --unfinished_[job.user];
  }

  void end_jobs() {
    std::erase_if(running_, [&](const auto& each) {
      const bool has_ended = each.second.end <= state_.now;
      if (has_ended) end_job(each.first, each.second);
      return has_ended;
    });
  }

  void admit_jobs() {
    for (; arrived_ < lab_.size() && lab_[arrived_].arrival <= state_.now; ++arrived_) {
      const Job& job = lab_[arrived_];
      if (++unfinished_[job.user] == 1 && job.gpus == 1) fates_[arrived_].wait_without_gpu = 0;
      enqueue(arrived_);
      change_holdings(job.user, 0);
    }
  }

  void start_job(std::size_t number, const policy::Start& start) {
    const Job& job = lab_[number];
    Fate& fate = fates_[number];
    policy::Tenant tenant{.user = job.user, .start = state_.now, .id = id_of(number)};
    if (job.limit) tenant.end = state_.now + *job.limit;
    if (job.is_resumable)
      tenant.resumable = {kGrace, start.borrows ? sys::Deadline(job.arrival) : std::nullopt};
    for (const auto gpu : start.assumed_gpus) state_.gpus[gpu].tenants.push_back(tenant);
    running_[number] = {state_.now, state_.now + job.length - fate.done};
    change_holdings(job.user, job.gpus);
    if (fate.wait_without_gpu && fate.stops == 0)
      fate.wait_without_gpu = sys::seconds_in(state_.now - job.arrival);
  }

  // Each takes all of its grace, and loses its work since the last checkpoint.
  void stop_job(const std::string& id) {
    for (policy::Gpu& gpu : state_.gpus) {
      for (policy::Tenant& tenant : gpu.tenants) {
        if (tenant.id == id && tenant.resumable) tenant.resumable->is_leaving = true;
      }
    }
    Running& running = running_.at(std::stoul(id));
    if (running.end > state_.now + kGrace) running = {running.start, state_.now + kGrace, true};
  }

  void follow_verdicts() {
    for (const auto& [user, use] : use_) state_.recent_use[user] = use.at(state_.now);
    const auto verdicts = policy::decide(state_);
    int narrowest = kGpus + 1;
    for (auto id = std::ssize(verdicts) - 1; id >= 0; --id) {
      if (const policy::Wait* wait = verdicts[id].wait()) {
        for (const std::string& job : wait->stops) stop_job(job);
        narrowest = std::min(narrowest, lab_[waiting_[id]].gpus);
        continue;
      }
      start_job(waiting_[id], *verdicts[id].start());
      waiting_.erase(waiting_.begin() + id);
      state_.waiters.erase(state_.waiters.begin() + id);
    }
    const auto idle =
        std::ranges::count_if(state_.gpus, [](const policy::Gpu& gpu) { return gpu.tenants.empty(); });
    idle_gpus_ = idle >= narrowest ? static_cast<double>(idle) : 0;
  }

  const Lab& lab_;
  policy::QueueOrder order_;
  policy::State state_;
  std::size_t arrived_ = 0;
  std::vector<std::size_t> waiting_;  // the job of each of the state's waiters
  std::map<std::size_t, Running> running_;
  std::map<uid_t, policy::RecentUse> use_;
  std::map<uid_t, int> unfinished_;
  std::vector<Fate> fates_;
  double idle_gpus_ = 0;
  double kept_idle_ = 0;
};

double mean(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

struct Figures {
  std::vector<double> compared;  // in the order of the heading
  std::vector<double> stops;     // of each resumable job
};

Figures measure(const Lab& lab, const Rule& rule) {
  const Simulation simulation(lab, rule);
  std::vector<double> waits;
  std::vector<double> waits_without_gpu{kAddedToWaits};
  std::map<uid_t, std::vector<double>> by_user;
  double worst_for_all = kAddedToWaits;
  Figures figures;
  for (std::size_t i = 0; i < lab.size(); ++i) {
    const Fate& fate = simulation.fates()[i];
    if (lab[i].is_server) continue;
    by_user[lab[i].user].push_back(waits.emplace_back(fate.wait + kAddedToWaits));
    if (lab[i].gpus == kGpus) worst_for_all = std::max(worst_for_all, waits.back());
    if (fate.wait_without_gpu) waits_without_gpu.push_back(*fate.wait_without_gpu + kAddedToWaits);
    if (lab[i].is_resumable) figures.stops.push_back(fate.stops);
  }
  std::vector<double> users_means;
  for (const auto& [user, own] : by_user) users_means.push_back(mean(own));
  std::sort(waits.begin(), waits.end());
  figures.compared = {mean(users_means),
                      mean(waits),
                      waits[waits.size() * 95 / 100],
                      worst_for_all,
                      mean(waits_without_gpu),
                      simulation.kept_idle() + 3600};
  return figures;
}

using Change = std::function<Lab(Lab)>;

// Only the present rule has the labs as `after` changes them.
void compare(const std::vector<Lab>& labs, const char* title, const Rule& baseline, const Change& for_both,
             const Change& after) {
  std::map<std::size_t, std::vector<double>> logs;
  std::vector<double> stops;
  for (const Lab& lab : labs) {
    const Figures before = measure(for_both(lab), baseline);
    const Figures now = measure(after(for_both(lab)), {});
    for (std::size_t i = 0; i < now.compared.size(); ++i)
      logs[i].push_back(std::log(now.compared[i] / before.compared[i]));
    sys::append(stops, now.stops);
  }
  std::cout << format("{:26}", title);
  for (const auto& [figure, values] : logs) std::cout << format("{:12.2f}", std::exp(mean(values)));
  std::cout << (stops.empty() ? "" : format("{:12.2f}", mean(stops))) << std::endl;
}

void compare_all(const std::vector<Lab>& labs) {
  const Change same = std::identity{};
  const Change half_limited = [](Lab lab) { return with_limits(std::move(lab), 0.5); };
  const Change all_limited = [](Lab lab) { return with_limits(std::move(lab), 1); };
  std::cout << format("{:26}{:>12}{:>12}{:>12}{:>12}{:>12}{:>12}{:>12}\n", "Beside arrival order",
                      "users' mean", "mean wait", "95th pct.", "worst 8-GPU", "first GPU", "kept idle",
                      "stops a job");
  compare(labs, "  no job with a limit", kByArrival, same, same);
  compare(labs, "  half", kByArrival, same, half_limited);
  compare(labs, "  all", kByArrival, same, all_limited);
  std::cout << "Beside the plain fair rule\n";
  compare(labs, "  no job with a limit", kPlainFair, same, same);
  compare(labs, "  half", kPlainFair, half_limited, same);
  compare(labs, "  servers", kPlainFair, with_servers, same);
  compare(labs, "  long jobs resumable", kPlainFair, same, with_long_jobs_resumable);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    std::vector<Lab> labs;
    if (argc > 1) labs = read_trace(argv[1]);
    for (unsigned seed = 1; argc == 1 && seed <= 20; ++seed) labs.push_back(invent_lab(seed));
    compare_all(labs);
    return 0;
  } catch (const sys::Error& error) {
    std::cerr << "simulate: " << error.what() << "\n";
    return 1;
  }
}
