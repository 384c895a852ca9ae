#include "ledger/listing.hpp"

#include "ledger/names.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::ledger {
namespace {

// A part is named "job/ID/STATE/NUMBER/COUNT/TEXT".
constexpr std::size_t kPartSize = kLongestName - std::string_view("job/12345678/w/98/99/").size();
constexpr std::size_t kMostParts = 99;
constexpr char kRunning = 'r';
constexpr char kWaiting = 'w';
constexpr char kBooked = 'b';
constexpr char kSweep = 's';

std::vector<sys::Fd> post_text(const std::string& id, char state, const std::string& text) {
  const std::size_t count = (text.size() + kPartSize - 1) / kPartSize;
  if (count > kMostParts) throw sys::Error("the job's record is too long for the ledger");
  std::vector<sys::Fd> parts(count);
  // The listener comes last, so that whoever finds it can find the rest.
  for (std::size_t number = count; number-- > 0;) {
    const std::string part = text.substr(number * kPartSize, kPartSize);
    parts[number] = bind_name(format("job/{}/{}/{}/{}/{}", id, state, number, count, part));
    if (!parts[number]) throw sys::Error(format("the job id {} is taken", id), "run the command again");
  }
  listen_on(parts[0].get());
  return parts;
}

std::uint64_t to_whole(double amount) {
  constexpr double kMost = 1e15;
  return amount > 0 ? static_cast<std::uint64_t>(std::min(amount, kMost) * 2 + 1) / 2 : 0;
}

// One record, as far as its parts have been found.
struct Parts {
  std::string address;
  std::size_t count = 0;  // known from the first part
  std::map<std::size_t, std::string> texts;

  [[nodiscard]] bool is_whole() const { return count > 0 && texts.size() >= count; }
  [[nodiscard]] std::string text() const {
    std::string whole;
    for (const auto& [number, part] : texts) {
      if (number < count) whole += part;
    }
    return whole;
  }
};

// All that is published under one job's id.
struct JobNames {
  std::map<char, Parts> records;  // by state
  std::optional<sys::Duration> extension;
  bool has_runner = false;
  bool is_leaving = false;
  std::optional<SweepCounts> counts;
  std::optional<policy::RecentUse> use;
  Strings barred;

  [[nodiscard]] const Parts* find_whole(char state) const {
    const auto found = records.find(state);
    return found != records.end() && found->second.is_whole() ? &found->second : nullptr;
  }

  [[nodiscard]] bool lacks_a_part() const {
    const auto is_torn = [](const auto& record) { return !record.second.is_whole(); };
    if (std::ranges::any_of(records, is_torn)) return true;
    if (use && records.empty()) return true;
    return records.contains(kSweep) && !counts;
  }
};

using Fields = std::vector<std::string_view>;

class Reader {
 public:
  void read(std::string_view name) {
    const Fields fields = sys::split(name, '/');
    if (fields.size() < 2) return;
    if (fields[0] == "lease") return read_lease(fields);
    if (!grant::is_job_id(fields[1])) return;
    JobNames& job = jobs_[std::string(fields[1])];
    if (fields[0] == "runner") job.has_runner = true;
    if (fields[0] == "leaving") job.is_leaving = true;
    if (fields.size() < 3) return;
    if (fields[0] == "limit") read_extension(job, fields[2]);
    if (fields[0] == "counts") read_counts(job, fields);
    if (fields[0] == "job") read_part(job, name, fields);
    if (fields[0] == "use") read_use(job, fields);
    if (fields[0] == "barred" && !sys::contains(job.barred, fields[2])) job.barred.emplace_back(fields[2]);
  }

  [[nodiscard]] bool lacks_a_part() const {
    return std::ranges::any_of(jobs_, [](const auto& job) { return job.second.lacks_a_part(); });
  }

  [[nodiscard]] Listing make_listing() const {
    Listing listing = leases_;
    for (const auto& [id, names] : jobs_) {
      if (auto running = find_record(id, names, kRunning)) {
        listing.running.push_back(std::move(*running));
      } else if (const Parts* waiting = names.find_whole(kWaiting)) {
        listing.waiting.push_back(
            {decode_waiting(id, waiting->text()), waiting->address, names.use, names.barred});
      }
      if (auto booking = find_record(id, names, kBooked)) listing.bookings.push_back(std::move(*booking));
      if (!names.has_runner) continue;
      ListedRunner& runner = listing.runners.emplace_back(ListedRunner{.id = id});
      runner.counts = names.counts.value_or(SweepCounts{});
      if (auto sweep = find_record(id, names, kSweep)) runner.sweep = std::move(sweep->job);
    }
    return listing;
  }

 private:
  static std::optional<ListedRunningJob> find_record(const std::string& id, const JobNames& names,
                                                     char state) {
    const Parts* parts = names.find_whole(state);
    if (parts == nullptr) return std::nullopt;
    ListedRunningJob listed{decode_running(id, parts->text()), parts->address, names.use, names.is_leaving};
    auto& limit = listed.job.info.terms.limit;
    if (limit) limit = std::max(limit, names.extension);
    return listed;
  }

  static void read_extension(JobNames& job, std::string_view nanoseconds) {
    constexpr std::int64_t kLongest = std::int64_t{1} << 61;
    const sys::Duration length(
        std::clamp<std::int64_t>(sys::to_number<std::int64_t>(nanoseconds).value_or(0), 0, kLongest));
    job.extension = std::max(job.extension.value_or(length), length);
  }

  // "counts/ID/SUCCEEDED/FAILED/RUNNING/TO-GO"
  static void read_counts(JobNames& job, const Fields& fields) {
    if (fields.size() != 6) return;
    const auto count = [&](std::size_t position) {
      return sys::to_number<std::uint32_t>(fields[position]).value_or(0);
    };
    job.counts = SweepCounts{count(2), count(3), count(4), count(5)};
  }

  void read_lease(const Fields& fields) {
    if (fields.size() < 4) return;
    const auto pool = grant::Pool::parse(fields[1]);
    const std::string_view kind = fields[2];
    if (kind == "gpu" && fields.size() == 4) leases_.gpus.emplace(pool, fields[3]);
    if (const auto cpu = sys::to_number<int>(fields[3]); cpu && kind == "cpu")
      leases_.cpus.emplace(pool, *cpu);
    if (kind != "size" || fields.size() != 6) return;
    const auto seat = sys::to_number<int>(fields[4]);
    const auto mib = sys::to_number<std::uint32_t>(fields[5]);
    if (seat && mib) leases_.seats[{pool, std::string(fields[3])}][*seat] = *mib * config::kMiB;
  }

  static void read_part(JobNames& job, std::string_view name, const Fields& fields) {
    if (fields.size() < 6 || fields[2].size() != 1) return;
    const char state = fields[2][0];
    const auto number = sys::to_number<std::size_t>(fields[3]);
    const auto count = sys::to_number<std::size_t>(fields[4]);
    if (state != kRunning && state != kWaiting && state != kBooked && state != kSweep) return;
    if (!number || !count || *number >= *count || *count > kMostParts) return;
    Parts& parts = job.records[state];
    const std::string_view text = name.substr(fields[5].data() - name.data());  // it may have slashes
    const bool is_new = parts.texts.emplace(*number, text).second;
    if (*number != 0 || !is_new) return;
    parts.address = name;
    parts.count = *count;
  }

  // "use/ID/GPU-SECONDS/THOUSANDTHS-OF-GPUS/MILLISECONDS-SINCE-BOOT"
  static void read_use(JobNames& job, const Fields& fields) {
    if (fields.size() != 5) return;
    constexpr std::uint64_t kLatest = std::uint64_t{1} << 41;
    const auto seconds = sys::to_number<std::uint64_t>(fields[2]);
    const auto thousandths = sys::to_number<std::uint32_t>(fields[3]);
    const auto time = sys::to_number<std::uint64_t>(fields[4]);
    if (!seconds || !thousandths || !time || *time > kLatest) return;
    const policy::RecentUse use{.gpu_seconds = static_cast<double>(*seconds),
                                .gpus_held = *thousandths / 1000.0,
                                .as_of = sys::Time(std::chrono::milliseconds(*time))};
    if (!job.use || job.use->as_of < use.as_of) job.use = use;
  }

  std::map<std::string, JobNames> jobs_;
  Listing leases_;
};

// Such a user would go last. That is right only for a newcomer, which has yet to read its history.
bool lacks_a_users_use(const Listing& listing, std::string_view asker) {
  std::map<std::optional<uid_t>, bool> is_known;
  for (const ListedWaitingJob& waiter : listing.waiting) {
    const JobInfo& info = waiter.job.info;
    if (waiter.job.order == config::QueueOrder::fair && info.id != asker)
      is_known[info.user] |= waiter.use.has_value();
  }
  return std::ranges::any_of(is_known, [](const auto& user) { return !user.second; });
}

}  // namespace

std::vector<sys::Fd> post(const WaitingJob& job) { return post_text(job.info.id, kWaiting, encode(job)); }
std::vector<sys::Fd> post(const RunningJob& job) { return post_text(job.info.id, kRunning, encode(job)); }

std::vector<sys::Fd> post_booking(const RunningJob& booking) {
  return post_text(booking.info.id, kBooked, encode(booking));
}
std::vector<sys::Fd> post_sweep(const RunningJob& sweep) {
  return post_text(sweep.info.id, kSweep, encode(sweep));
}

sys::Fd post_counts(std::string_view sweep_id, const SweepCounts& counts) {
  return bind_name(format("counts/{}/{}/{}/{}/{}", sweep_id, counts.succeeded, counts.failed, counts.running,
                          counts.to_go));
}

sys::Fd post_extension(std::string_view job_id, sys::Duration time_limit) {
  return bind_name(format("limit/{}/{}", job_id, time_limit.count()));
}

sys::Fd post_use(std::string_view job_id, const policy::RecentUse& use) {
  const auto time = use.as_of.time_since_epoch() / 1ms;
  return bind_name(
      format("use/{}/{}/{}/{}", job_id, to_whole(use.gpu_seconds), to_whole(use.gpus_held * 1000), time));
}

policy::RecentUse as_posted(const policy::RecentUse& use) {
  return {.gpu_seconds = static_cast<double>(to_whole(use.gpu_seconds)),
          .gpus_held = static_cast<double>(to_whole(use.gpus_held * 1000)) / 1000,
          .as_of = std::chrono::floor<std::chrono::milliseconds>(use.as_of)};
}

sys::Fd post_leaving(std::string_view job_id) { return bind_name(format("leaving/{}", job_id)); }

sys::Fd post_barred(std::string_view job_id, std::string_view gpu) {
  return bind_name(format("barred/{}/{}", job_id, gpu));
}

Listing list_ledger(std::string_view asker, const NameSource& list_names) {
  constexpr int kMostListings = 3;
  Reader reader;
  for (int listings = 1;; ++listings) {
    list_names([&](std::string_view name) { reader.read(name); });
    Listing listing = reader.make_listing();
    const bool seems_whole = !reader.lacks_a_part() && !lacks_a_users_use(listing, asker);
    if (seems_whole || listings == kMostListings) return listing;
  }
}

}  // namespace gpuden::ledger
