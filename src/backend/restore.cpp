#include "backend/restore.hpp"

#include "backend/submit.hpp"
#include "reserve/booking.hpp"
#include "run/lasting.hpp"
#include "state/observation.hpp"
#include "store/bookings.hpp"
#include "store/boot_mark.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"

// A job is restored as its next run, which only one process can claim, and which has this boot in its first
// line. So however many restore at once, and wherever one is killed, no job gets two runners or is restored
// twice. What is not claimed stays as it was, and the mark is set only when nothing is left to do.
namespace gpuden::backend {
namespace {

using state::SubmittedJob;

const batch::Selection kRestored{batch::Selection::Kind::restored};

bool is_from_here(const std::string& host, const std::string& boot, const store::Description& description) {
  return host == sys::printable(sys::host_name()) && boot != sys::boot_id() &&
         description.sandbox == state::name_own_sandbox();
}

struct Returner {
  SubmittedJob job;
  std::optional<double> queued;  // nothing if it was still blocked
};

std::optional<Returner> find_returner(const SubmittedJob& job, const std::vector<SubmittedJob>& all) {
  const store::Status& status = job.status;
  if (!job.is_readable || !state::would_come_back(job.description, status)) return std::nullopt;
  if (!is_from_here(status.host, status.boot, job.description)) return std::nullopt;
  if (job.folder.has_mark(store::Mark::given_up, job.run)) return std::nullopt;
  // It could not be restored at first, and its owner has submitted it anew in this boot.
  const SubmittedJob* later = state::find_replacement(job, all);
  if (later != nullptr && later->status.boot == sys::boot_id()) return std::nullopt;
  if (!job.description.sweep) return Returner{job, status.queued};

  const state::SweepProgress progress(job);
  if (batch::select(kRestored, job, progress).size() == 0) {
    job.folder.mark(store::Mark::given_up, job.run);
    return std::nullopt;
  }
  return Returner{job, progress.last_queued()};
}

// A blocked job must find those that it comes after under way, and they were all submitted before it.
std::vector<Returner> find_returners(const store::Store& store, const run::Listener& listener) {
  std::vector<Returner> returners;
  const std::vector<SubmittedJob> all = state::read_recent_jobs(store);
  for (const SubmittedJob& job : all) {
    try {
      if (auto returner = find_returner(job, all)) returners.push_back(std::move(*returner));
    } catch (const sys::Error& error) {
      listener.notice(format("cannot restore job {}: {}", job.id(), error.what()));
    }
  }
  std::ranges::stable_sort(returners, {},
                           [](const Returner& each) { return std::pair(!each.queued, each.queued); });
  return returners;
}

bool restore_bookings(const store::Store& store, const run::Listener& listener) {
  const store::Bookings bookings(store);
  bool is_done = true;
  for (const std::string& id : bookings.ids()) {
    try {
      const store::Description booking = bookings.read(id);
      if (!booking.booked || !is_from_here(booking.host, booking.booked->boot, booking)) continue;
      if (reserve::book_again(booking, listener))
        listener.notice(format("the host has rebooted; booking {} stands", id));
    } catch (const sys::Error& error) {
      listener.notice(
          format("cannot restore booking {}: {}; `gpuden release {}` drops it", id, error.what(), id));
      is_done = false;
    }
  }
  return is_done;
}

bool restore_jobs(const store::Store& store, const run::Listener& listener) {
  bool is_done = true;
  std::size_t count = 0;
  for (const auto& [job, queued] : find_returners(store, listener)) {
    try {
      if (count == 0) run::prepare_reservation_to_last(listener);
      store.recent_runs().add(job.id(), job.run + 1);
      hand_over({job.folder, job.run + 1, "", kRestored}, job.id(),
                job.folder.read_description(store::Reading::whole).environment);
      ++count;
    } catch (const sys::Error& error) {
      const bool is_left = job.folder.count_runs() == job.run;
      const std::string way_out = is_left ? format("; `gpuden clean {}` drops it", job.id()) : "";
      listener.notice(format("cannot restore job {}: {}{}", job.id(), error.what(), way_out));
      if (is_left) is_done = false;
    }
  }
  if (count > 0) listener.notice(format("the host has rebooted; restored {}", sys::counted(count, "job")));
  return is_done;
}

bool is_inside_a_job() {
  host::LiveMachine machine;
  return !state::find_grant(state::observe_host(machine)).source.empty();
}

}  // namespace

bool restore(const run::Listener& listener) {
  const sys::Environment environment = sys::current_environment();
  if (!store::Store::has_a_place(environment) || environment.contains("GPUDEN_JOB")) return true;
  const store::Store store(environment);
  if (!sys::exists(store.path())) return true;
  const store::BootMark mark(store);
  if (mark.is_set()) return true;
  // What is started from there would end with it, or run in it.
  if (sys::find_confinement(getpid()).is_passing || sys::find_passing_sandbox() || is_inside_a_job())
    return false;

  const sys::Fd lock = mark.lock();
  if (mark.is_set()) return true;
  const bool has_all_bookings = restore_bookings(store, listener);
  const bool is_done = restore_jobs(store, listener) && has_all_bookings;
  if (is_done) mark.set();
  return is_done;
}

}  // namespace gpuden::backend
