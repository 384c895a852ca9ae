#include "admin/self_test.hpp"
#include "cli/command.hpp"
#include "cli/output.hpp"
#include "cli/parse.hpp"
#include "diagnose/frameworks.hpp"
#include "host/recorder.hpp"
#include "render/findings.hpp"
#include "render/python.hpp"
#include "state/snapshot.hpp"

namespace gpuden::cli {
namespace {

struct DoctorOptions {
  bool json = false;
  bool probe = false;
  std::optional<std::string> python;
  std::optional<std::string> snapshot;
};

int exit_code_for(const std::vector<diagnose::Finding>& findings) {
  return diagnose::count(findings, diagnose::Severity::error) > 0 ? 1 : 0;
}

int doctor(const DoctorOptions& options) {
  if (options.probe && options.snapshot)
    throw sys::usage_error("--probe tests real hardware, so it cannot replay --host");
  if (options.python && options.probe)
    throw sys::usage_error("--python and --probe are two checks", "run one after the other");
  // Before the host, since a mistyped name should be told at once.
  const auto python = options.python ? std::optional(host::read_python(*options.python)) : std::nullopt;
  host::Recorder live;
  host::RecordedMachine recorded;
  const state::Checkup checkup =
      options.snapshot ? state::check_recorded(state::replay_snapshot(*options.snapshot, recorded))
                       : state::check_this_host(live);
  auto findings = state::examine(checkup);
  if (python) {
    const auto of_frameworks = diagnose::examine_frameworks(*python, checkup.scene());
    findings.insert(findings.begin(), of_frameworks.begin(), of_frameworks.end());
    std::ranges::stable_sort(findings, {},
                             [](const diagnose::Finding& each) { return each.sighting.severity; });
    print(options.json ? render::python_json(*python, findings)
                       : render::python_text(*python, checkup.scene(), findings) +
                             render::doctor_text(checkup, findings));
    return exit_code_for(findings);
  }
  if (options.probe) findings.push_back(admin::self_test(checkup));
  print(options.json ? render::findings_json(findings) : render::doctor_text(checkup, findings));
  if (options.probe && !options.json) print("\n" + render::bug_report(checkup, findings.back(), version()));
  return exit_code_for(findings);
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
                  {0, "python", "[PYTHON]", "Also check its PyTorch, JAX and TensorFlow",
                   [options](const std::string& path) { options->python = path; }},
                  host_option(options->snapshot)},
      .run = [options](const auto& /*operands*/) { return doctor(*options); }};
}

Command snapshot_command() {
  return {.name = "snapshot",
          .summary = "Print what gpuden sees here, for a bug report or for --host",
          .run = [](const auto& /*operands*/) { return snapshot(); }};
}

}  // namespace gpuden::cli
