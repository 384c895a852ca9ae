#include "cli/command.hpp"
#include "cli/output.hpp"
#include "cli/parse.hpp"
#include "host/recorder.hpp"
#include "jobs/self_test.hpp"
#include "render/findings.hpp"
#include "state/snapshot.hpp"

namespace gpuden::cli {
namespace {

struct DoctorOptions {
  bool json = false;
  bool probe = false;
  std::optional<std::string> snapshot;
};

int doctor(const DoctorOptions& options) {
  if (options.probe && options.snapshot)
    throw sys::Error("--probe tests real hardware, so it cannot replay --host", "", sys::Error::Kind::usage);
  host::Recorder live;
  host::RecordedMachine recorded;
  const state::Checkup checkup =
      options.snapshot ? state::check_recorded(state::replay_snapshot(*options.snapshot, recorded))
                       : state::check_this_host(live);
  auto findings = state::examine(checkup);
  if (options.probe) findings.push_back(jobs::self_test(checkup));
  print(options.json ? render::findings_json(findings) : render::doctor_text(checkup, findings));
  if (options.probe && !options.json) print("\n" + render::bug_report(checkup, findings.back(), version()));
  return diagnose::count(findings, diagnose::Severity::error) > 0 ? 1 : 0;
}

int snapshot() {
  const state::Snapshot snapshot = state::take_snapshot();
  print(snapshot.text);
  for (const auto& problem : snapshot.left_out) say("not in the snapshot: " + problem);
  return 0;
}

}  // namespace

Command doctor_command() {
  const auto options = std::make_shared<DoctorOptions>();
  return {
      .name = "doctor",
      .summary = "Say what keeps GPU jobs from working here, and how to fix it",
      .details = "It changes nothing. Exit code: 1 if it finds an error.",
      .options = {flag(0, "json", "Print JSON", options->json),
                  flag(0, "probe", "Also run a kernel on each free GPU, fenced and masked", options->probe),
                  host_option(options->snapshot)},
      .run = [options](const auto& /*operands*/) { return doctor(*options); }};
}

Command snapshot_command() {
  return {.name = "snapshot",
          .summary = "Print what gpuden sees here, for a bug report or for --host",
          .run = [](const auto& /*operands*/) { return snapshot(); }};
}

}  // namespace gpuden::cli
