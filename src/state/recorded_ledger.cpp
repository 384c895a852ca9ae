#include "state/recorded_ledger.hpp"

#include "sys/text.hpp"

namespace gpuden::state {
namespace {

// A snapshot's clock always shows this, so it does not tell how long the host has been up.
constexpr sys::Time kRecordedNow{std::chrono::days(3650)};

constexpr double kHour = 3600;

class Anonymiser {
 public:
  explicit Anonymiser(sys::Time now) : now_(now) {}

  std::optional<uid_t> number(std::optional<uid_t> user) {
    if (!user) return std::nullopt;
    return users_.try_emplace(*user, users_.size()).first->second;
  }

  // A grant's name tells of the scheduler's job and its user.
  grant::Pool rename(const grant::Pool& pool) {
    if (!pool.is(grant::Pool::Kind::grant)) return pool;
    return grant::Pool::of_grant(std::to_string(grants_.try_emplace(pool, grants_.size()).first->second));
  }

  Json describe(const ledger::Holder& holder) {
    ledger::RunningJob job = holder.job;
    job.info = strip(job.info);
    job.start += kRecordedNow - now_;
    if (job.promise) *job.promise += kRecordedNow - now_;
    return {
        {"id", job.info.id}, {"owner", or_null(number(holder.owner.uid))}, {"record", ledger::encode(job)}};
  }

  Json describe(const ledger::Waiter& waiter) {
    ledger::WaitingJob job = waiter.job;
    job.info = strip(job.info);
    job.ticket += kRecordedNow - now_;
    return {{"id", job.info.id},
            {"owner", or_null(number(waiter.owner.uid))},
            {"record", ledger::encode(job)},
            {"stopped", waiter.is_stopped},
            {"barred", waiter.barred},
            {"use", waiter.use ? describe(*waiter.use) : Json()}};
  }

  [[nodiscard]] Json describe(const policy::RecentUse& use) const {
    constexpr double kLargestNumber = 1e6;  // that a snapshot may have
    return {{"gpu_hours", std::min(use.at(now_) / kHour, kLargestNumber)},
            {"gpus", std::min(use.gpus_held, kLargestNumber)}};
  }

 private:
  ledger::JobInfo strip(const ledger::JobInfo& info) {
    return {.id = info.id,
            .gpu_pool = rename(info.gpu_pool),
            .cpu_pool = rename(info.cpu_pool),
            .user = number(info.user),
            .is_reservation = info.is_reservation,
            .terms = info.terms,
            .share = info.share};
  }

  sys::Time now_;
  std::map<uid_t, uid_t> users_{{geteuid(), Recording::kRecorder}};
  std::map<grant::Pool, std::size_t> grants_;
};

std::string read_id(const Json& saved) { return sys::printable(saved.at("id").get<std::string>()); }

ledger::Owner read_owner(const Json& saved) {
  if (saved.at("owner").is_null()) return {};
  return {.uid = saved.at("owner").get<uid_t>()};
}

policy::RecentUse read_use(const Json& saved, sys::Time now) {
  return {std::max(saved.value("gpu_hours", 0.0), 0.0) * kHour, std::max(saved.value("gpus", 0.0), 0.0), now};
}

ledger::Holder read_holder(const Json& saved, sys::Time now) {
  ledger::Holder holder{ledger::decode_running(read_id(saved), saved.at("record").get<std::string>()),
                        read_owner(saved)};
  holder.job.start += now - kRecordedNow;
  if (holder.job.promise) *holder.job.promise += now - kRecordedNow;
  return holder;
}

ledger::Waiter read_waiter(const Json& saved, sys::Time now) {
  ledger::Waiter waiter;
  waiter.job = ledger::decode_waiting(read_id(saved), saved.at("record").get<std::string>());
  waiter.job.ticket += now - kRecordedNow;
  waiter.owner = read_owner(saved);
  waiter.is_stopped = saved.at("stopped");
  waiter.barred = saved.at("barred");
  if (!saved.at("use").is_null()) waiter.use = read_use(saved.at("use"), now);
  return waiter;
}

}  // namespace

Json record_ledger(const ledger::Contents& contents, const policy::RecentUse& own_use,
                   const grant::Grant& grant) {
  Anonymiser anonymiser(contents.now);
  Json saved{{"gpu_scope", anonymiser.rename(grant.gpu_pool).name()},
             {"cpu_scope", anonymiser.rename(grant.cpu_pool).name()},
             {"own_use", anonymiser.describe(own_use)}};
  for (const auto& holder : contents.holders) saved["running"].push_back(anonymiser.describe(holder));
  for (const auto& booking : contents.bookings) saved["booked"].push_back(anonymiser.describe(booking));
  for (const auto& waiter : contents.waiters) saved["waiting"].push_back(anonymiser.describe(waiter));
  return saved;
}

ReplayedLedger replay_ledger(const Json& saved) {
  const sys::Time now = sys::Clock::now();
  const auto read_pool = [&](const char* key) {
    return grant::Pool::parse(sys::printable(saved.value(key, grant::Pool().name())));
  };
  ReplayedLedger replayed{.contents = {.now = now},
                          .own_use = read_use(saved.value("own_use", Json::object()), now),
                          .gpu_pool = read_pool("gpu_scope"),
                          .cpu_pool = read_pool("cpu_scope")};
  for (const auto& each : saved.value("running", Json::array()))
    replayed.contents.holders.push_back(read_holder(each, now));
  for (const auto& each : saved.value("booked", Json::array()))
    replayed.contents.bookings.push_back(read_holder(each, now));
  for (const auto& each : saved.value("waiting", Json::array()))
    replayed.contents.waiters.push_back(read_waiter(each, now));
  return replayed;
}

}  // namespace gpuden::state
