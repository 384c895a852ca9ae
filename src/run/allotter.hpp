#pragma once

#include "host/survey.hpp"
#include "plan/plan.hpp"
#include "queue/applicant.hpp"
#include "run/events.hpp"
#include "state/own_use.hpp"
#include "state/status_reading.hpp"
#include "sys/text.hpp"

namespace gpuden::run {

// Who a job is, beside what it asks for.
struct Identity {
  ledger::JobInfo info;             // without an id, it gets a new one
  sys::Deadline booked_until;       // for a booking whose time has come
  bool is_common_to_ranks = false;  // each of which has a time limit of its own
  sys::Deadline ticket;             // of a stored job, which may be from before the boot
  bool is_held = false;
  bool is_detached = false;
  std::optional<std::string> reservation;  // that it names
};

// What a job has chosen.
struct Allotted {
  ledger::RunningJob job;
  plan::Plan plan;
};

// Joins plan/ to the queue: it says what a request waits for, and what it takes of an offer. It keeps an
// observation of its own, which it brings up to date while the job waits.
class Allotter final : public queue::Applicant {
 public:
  // Throws if the request can never be met.
  Allotter(state::Observation seen, plan::Request request, const Identity& identity);

  [[nodiscard]] ledger::WaitingJob describe() const override;
  [[nodiscard]] std::optional<queue::Limit> limit() const override;
  [[nodiscard]] queue::SiteRules rules() const override { return state::site_rules(seen_); }
  void extend(sys::Duration more) override;
  void hold(bool is_held) override { identity_.is_held = is_held; }
  bool follow_settings() override;
  queue::Choice choose(const queue::Offer& offer, const sys::Chore& meanwhile) override;
  Strings still_in_use(const Strings& gpus, const sys::Chore& meanwhile) override;
  policy::RecentUse measure_use(const std::vector<ledger::Holder>& holders,
                                const sys::Chore& meanwhile) override;

  [[nodiscard]] const state::Observation& seen() const { return seen_; }
  [[nodiscard]] const plan::Need& need() const { return need_; }
  // The last successful choice.
  [[nodiscard]] const Allotted& allotted() const { return allotted_; }

  // From now on, each choice checks that the GPUs are still there.
  void expect_wait();
  // The contents must have this job among their waiters.
  Standing find_standing(const ledger::Contents& contents, const sys::Chore& meanwhile);
  // For a reservation that names its GPUs: those on which only its own user works.
  std::vector<host::GpuIndex> find_gpus_in_own_use();

 private:
  // As a user, and not as a scheduler's job or inside another run.
  [[nodiscard]] bool takes_from_host() const;
  [[nodiscard]] bool reserves_by_name() const {
    return (info_.is_reservation || info_.follows) && !request_.gpu_ids.empty();
  }
  [[nodiscard]] std::vector<host::GpuIndex> in_own_use(std::vector<host::GpuIndex> gpus) const;
  [[nodiscard]] int model_of(const host::Gpu& gpu) const;
  void determine_need() { need_ = plan::determine_need(request_, seen_.host, seen_.grant, seen_.settings); }
  void settle_time_limit();
  // With what may have changed while the job waited.
  void catch_up();
  void ask_driver(const std::vector<host::GpuIndex>& gpus, const sys::Chore& meanwhile);
  Strings find_crowded_gpus(const queue::Offer& offer);
  void note_company(const queue::Offer& offer);
  void allot(const std::vector<host::GpuIndex>& gpus, const queue::Offer& offer);

  state::Observation seen_;
  plan::Request request_;
  Identity identity_;
  ledger::JobInfo info_;
  plan::Need need_;
  Allotted allotted_;
  state::OwnUse own_use_;
  std::optional<host::Presence> presence_;
  std::map<host::GpuIndex, sys::Time> asked_at_;
  std::optional<std::string> settings_problem_;
};

}  // namespace gpuden::run
