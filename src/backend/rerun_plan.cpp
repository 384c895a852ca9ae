
#include "backend/rerun.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"

namespace gpuden::backend {
namespace {

using state::SubmittedJob;
using store::State;
using Kind = batch::Selection::Kind;

bool has_run_in_foreground_since(const SubmittedJob& job) {
  const auto& source = job.description.sweep;
  if (!source || !source->file || !job.is_over()) return false;
  return sys::time_of_change(batch::usual_logs(source->file) + "/results") > job.status.written;
}

class Planner {
 public:
  explicit Planner(const RerunRequest& request)
      : request_(request), listed_(state::read_recent_jobs(store_)), sandbox_(state::name_own_sandbox()) {}

  RerunPlan plan() && {
    std::vector<Rerun> wishes = request_.names.empty() ? wish_for_listed() : wish_for_named();
    for (Rerun& wish : wishes) consider(std::move(wish));
    take_up_skipped();
    // So that a job is under way before those that come after it look at it.
    std::ranges::stable_sort(plan_.reruns, {},
                             [](const Rerun& each) { return each.job.description.submitted; });
    drop_those_still_skipped();
    return std::move(plan_);
  }

 private:
  void leave(const SubmittedJob& job, std::string_view why) {
    plan_.left.push_back(format("job {} ({}): {}", job.id(), job.what(), why));
  }

  [[nodiscard]] bool is_taken(const std::string& id) const {
    return std::ranges::any_of(plan_.reruns, [&](const Rerun& each) { return each.job.id() == id; });
  }

  [[nodiscard]] std::optional<std::string> find_reason_to_leave(const SubmittedJob& job) const {
    if (!job.is_readable) return job.status.cause;
    if (job.description.sandbox && job.description.sandbox != sandbox_)
      return "it was submitted in another container or sandbox";
    if (const auto place = state::find_other_place(job.status)) return "it ran " + *place;
    if (const SubmittedJob* later = job.is_over() ? state::find_replacement(job, listed_) : nullptr)
      return format("job {} has replaced it", later->id());
    if (has_run_in_foreground_since(job)) return "its file has been run again since";
    return std::nullopt;
  }

  std::vector<Rerun> wish_for_listed() {
    std::vector<Rerun> wishes;
    for (const SubmittedJob& job : listed_) {
      const State state = job.status.state;
      if (state == State::succeeded || state == State::cancelled || job.elsewhere) continue;
      const bool qualifies =
          job.description.sweep || (request_.kind == Kind::lost ? state == State::lost : job.is_over());
      if (!qualifies) continue;
      if (const auto reason = find_reason_to_leave(job)) {
        leave(job, *reason);
      } else {
        wishes.push_back({job, {request_.kind}});
      }
    }
    return wishes;
  }

  [[nodiscard]] std::vector<Rerun> wish_for_named() const {
    std::vector<Rerun> wishes;
    for (const JobName& name : request_.names) {
      auto wish = std::ranges::find_if(wishes, [&](const Rerun& each) { return each.job.id() == name.id; });
      if (wish == wishes.end())
        wish = wishes.insert(wish, {state::read_submitted_job(store_, name.id), {Kind::lines}});
      if (name.line) {
        state::SweepProgress(wish->job).check_has_line(*name.line);
        wish->selection.lines.insert(*name.line);
      } else {
        wish->selection.kind = request_.kind;
      }
    }
    return wishes;
  }

  std::size_t count_commands(const Rerun& wish) {
    const state::SweepProgress progress(wish.job);
    batch::Selector selector(wish.selection, wish.job);
    std::size_t taken = 0;
    std::map<std::string, std::size_t> left;
    progress.commands().for_each([&](const config::ListedCommand& command) {
      const store::Status status = progress.status_of(command.line);
      if (selector.takes(command, status)) {
        ++taken;
      } else if (store::is_final(status.state) && status.state != State::succeeded) {
        ++left[selector.is_done_since(command, status) ? "done by a later sweep"
                                                       : store::name_of(status.state)];
      }
    });
    if (taken == 0 && wish.selection.kind == Kind::lost) return 0;
    for (const auto& [why, count] : left)
      leave(wish.job, format("{} ({})", sys::counted(count, "command"), why));
    return taken;
  }

  // Throws for a job that cannot be run here.
  bool selects_anything(Rerun& wish) {
    const SubmittedJob& job = wish.job;
    const Kind kind = wish.selection.kind;
    if (!job.is_readable) throw sys::Error(job.status.cause);
    if (job.elsewhere)
      throw sys::Error(format("it is {}, and may still run", *job.elsewhere), "rerun it there");
    if (job.description.sandbox && job.description.sandbox != sandbox_)
      throw sys::Error("it was submitted in another container or sandbox",
                       "rerun it there, or submit it anew");
    if (kind == Kind::all && !store::is_final(job.status.state))
      throw sys::Error("it has not ended", "cancel it first");

    const bool wants_failures = kind == Kind::failed || kind == Kind::lost;
    if (wants_failures && job.status.state == State::succeeded) return false;
    if (job.description.sweep) wish.commands = count_commands(wish);
    if (!wants_failures) return true;
    if (wish.commands) return wish.commands > 0U;
    return kind == Kind::lost ? job.status.state == State::lost : job.is_over();
  }

  void consider(Rerun wish) {
    try {
      if (selects_anything(wish)) plan_.reruns.push_back(std::move(wish));
    } catch (const sys::Error& error) {
      plan_.refusals.emplace_back(format("cannot rerun job {}: {}", wish.job.id(), error.what()),
                                  error.help());
    }
  }

  void take_up_skipped() {
    const bool has_named_any = !request_.names.empty() && !plan_.reruns.empty();
    for (const SubmittedJob& job : has_named_any ? state::read_submitted_jobs(store_) : listed_) {
      const bool follows_one =
          std::ranges::any_of(job.description.extras.after, std::bind_front(&Planner::is_taken, this));
      if (job.status.state != State::skipped || !follows_one || is_taken(job.id())) continue;
      if (const auto reason = find_reason_to_leave(job)) {
        if (!request_.names.empty() || request_.kind == Kind::lost) leave(job, *reason);
      } else {
        consider({.job = job, .selection = {Kind::failed}, .follows_another = true});
      }
    }
  }

  [[nodiscard]] std::optional<std::string> find_obstacle(const SubmittedJob& job) const {
    for (const std::string& id : job.description.extras.after) {
      const SubmittedJob earlier = state::read_submitted_job(store_, id);
      if (!is_taken(id) && earlier.is_over() && earlier.status.state != State::succeeded)
        return format("it comes after {}, which did not succeed ({})", id,
                      store::name_of(earlier.status.state));
    }
    return std::nullopt;
  }

  void drop_those_still_skipped() {
    for (Rerun& rerun : std::exchange(plan_.reruns, {})) {
      const auto obstacle = find_obstacle(rerun.job);
      if (!obstacle) {
        plan_.reruns.push_back(std::move(rerun));
      } else if (request_.names.empty() || rerun.follows_another) {
        leave(rerun.job, *obstacle);
      } else {
        plan_.refusals.emplace_back(format("cannot rerun job {}: {}", rerun.job.id(), *obstacle),
                                    "rerun that one");
      }
    }
  }

  const RerunRequest& request_;
  store::Store store_{sys::current_environment()};
  std::vector<SubmittedJob> listed_;
  std::optional<std::string> sandbox_;
  RerunPlan plan_;
};

}  // namespace

RerunPlan plan_reruns(const RerunRequest& request) { return Planner(request).plan(); }

}  // namespace gpuden::backend
