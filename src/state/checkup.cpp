#include "state/checkup.hpp"

#include "host/fence_support.hpp"
#include "launch/caller_state.hpp"
#include "launch/fence.hpp"
#include "state/status_reading.hpp"
#include "sys/text.hpp"

namespace gpuden::state {
namespace {

template <typename Step>
std::optional<sys::Error> failure_of(Step step) {
  try {
    step();
    return std::nullopt;
  } catch (const sys::Error& error) {
    return error;
  }
}

std::optional<std::string> find_fence_refusal(const Observation& seen) {
  if (seen.host.open_nodes.size() < 2) return std::nullopt;
  const plan::Fence fence{.mechanisms = plan::list_mechanisms(seen.host), .hidden = seen.host.open_nodes};
  const launch::FenceTrial trial = launch::try_fence(fence, seen.environment);
  return trial.mechanism ? std::nullopt : std::optional(trial.refusal);
}

diagnose::Finding report_unreadable_settings(const sys::Error& problem) {
  return {"bad-settings",
          {.severity = diagnose::Severity::error,
           .summary = "gpuden cannot read its settings",
           .evidence = {problem.what()},
           .user = "Correct that line.",
           .admin = "Correct that line."}};
}

diagnose::Finding report_ignored_settings(const Strings& warnings) {
  return {"bad-settings",
          {.severity = diagnose::Severity::warning,
           .summary = "gpuden ignores some of the site's settings",
           .evidence = warnings,
           .user = "Show this to the admin.",
           .admin = "Correct the name, unless it is a later release's setting."}};
}

std::optional<diagnose::Finding> report_other_containers(const Observation& seen) {
  Strings evidence;
  for (const ledger::Holder& holder : read_contents(seen).holders) {
    if (!holder.is_in_other_container) continue;
    for (const auto index : from_ledger_keys(seen.host, holder.job.gpus))
      evidence.push_back(diagnose::describe(seen.host.at(index)) +
                         " has the lock of a lease from another network namespace");
  }
  if (evidence.empty()) return std::nullopt;
  return diagnose::Finding{
      "leased-in-another-container",
      {.severity = diagnose::Severity::note,
       .summary = "a job in another container, or outside this one, holds a GPU",
       .evidence = evidence,
       .user = "Jobs here wait for it. If that job has started this container, pass GPUDEN_JOB in.",
       .admin = "Containers with the host's network share its queue, and see who holds what."}};
}

}  // namespace

diagnose::Version Checkup::driver_version() const {
  return diagnose::Scene{seen.machine, seen.host, seen.environment, seen.grant}.driver_version();
}

Checkup check_this_host(host::Machine& machine) {
  launch::CallerState::take_over();
  const sys::Environment environment = sys::current_environment();
  config::Settings settings;
  const auto settings_problem = failure_of([&] { settings = config::load_settings(environment); });
  Observation seen = observe_host(machine, environment, std::move(settings));
  const auto grant_problem = failure_of([&] { seen.grant = find_grant(seen); });
  host::read_fence_support(machine, seen.host);
  const auto fence_refusal = find_fence_refusal(seen);
  return {with_usage(std::move(seen)), settings_problem, grant_problem, fence_refusal};
}

Checkup check_recorded(Observation replay) {
  const auto grant_problem = failure_of([&] { static_cast<void>(within_own_grant(replay)); });
  const auto fence_refusal = replay.recording ? replay.recording->fence_refusal : std::nullopt;
  return {
      .seen = with_usage(std::move(replay)), .grant_problem = grant_problem, .fence_refusal = fence_refusal};
}

diagnose::Scene Checkup::scene() const {
  diagnose::Scene scene{.machine = seen.machine,
                        .host = seen.host,
                        .environment = seen.environment,
                        .grant = seen.grant,
                        .grant_problem = grant_problem,
                        .fence_refusal = fence_refusal,
                        .unanswered = seen.machine.get().unanswered()};
  for (const auto& holder : read_contents(seen).holders) {
    for (const auto index : from_ledger_keys(seen.host, holder.job.gpus)) scene.leased.push_back(index);
  }
  return scene;
}

std::vector<diagnose::Finding> examine(const Checkup& checkup) {
  const Observation& seen = checkup.seen;
  auto findings = diagnose::examine(checkup.scene());
  if (checkup.settings_problem)
    findings.insert(findings.begin(), report_unreadable_settings(*checkup.settings_problem));
  if (!seen.settings.warnings.empty()) findings.push_back(report_ignored_settings(seen.settings.warnings));
  if (auto finding = report_other_containers(seen)) findings.push_back(std::move(*finding));
  return findings;
}

}  // namespace gpuden::state
