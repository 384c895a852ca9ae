#include "render/status.hpp"

#include <memory>

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "cli/watch.hpp"
#include "config/host_names.hpp"
#include "launch/caller_state.hpp"
#include "render/lab.hpp"
#include "render/status_page.hpp"
#include "state/lab.hpp"
#include "state/snapshot.hpp"
#include "state/status_reading.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

struct StatusOptions {
  bool json = false;
  bool html = false;
  bool watch = false;
  bool local = false;
  std::optional<Strings> hosts;  // empty for those of the settings
  std::optional<std::string> snapshot;
};

void check(const StatusOptions& options) {
  const auto refuse = [](const char* problem) { throw sys::usage_error(problem); };
  if (options.watch && options.json) refuse("--watch is for people, and cannot print JSON");
  if (options.html && (options.watch || options.json))
    refuse("--html does not combine with --watch or --json");
  if (options.hosts && (options.local || options.snapshot))
    refuse("--hosts does not combine with --local or --host");
}

// None for this host alone. The setting leaves --json as it is, which scripts and other hosts read.
Strings choose_hosts(const StatusOptions& options) {
  if (options.hosts && !options.hosts->empty()) return *options.hosts;
  if (!options.hosts && (options.local || options.json || options.snapshot)) return {};
  Strings hosts = config::load_settings(sys::current_environment()).hosts;
  if (options.hosts && hosts.empty())
    throw sys::usage_error("--hosts needs names, or the setting `hosts`", "write --hosts gpu1,gpu2");
  return hosts;
}

void show_lab(const StatusOptions& options, const Strings& hosts) {
  launch::CallerState::take_over();  // for more descriptors
  if (options.watch) return watch_lab(hosts);
  const auto reports = state::ask_hosts(hosts);
  if (options.html) return print(render::status_page(reports, time(nullptr)));
  print(options.json ? render::lab_json(reports) : render::lab_text(reports, output_width()));
}

void show_host(const StatusOptions& options) {
  host::LiveMachine machine(say);
  machine.look_past_guard();
  host::RecordedMachine recorded;
  state::Observation host =
      options.snapshot ? state::replay_snapshot(*options.snapshot, recorded) : state::observe_host(machine);
  // Even if it was taken inside a job, it is the whole host that is shown.
  host = state::within({}, std::move(host));
  if (options.watch) return watch(std::move(host));
  const state::Observation seen = state::with_usage(std::move(host));
  const state::HostStatus status = state::read_host_status(seen);
  if (options.html) {
    print(render::status_page({{.host = status.host, .status = status}}, time(nullptr)));
  } else {
    print(options.json ? render::status_json(status) : render::status_text(status, output_width()));
  }
  for (const auto& line : state::what_is_unknown(seen)) say(line);
}

int show_status(const StatusOptions& options) {
  check(options);
  const Strings hosts = choose_hosts(options);
  if (hosts.empty()) {
    show_host(options);
  } else {
    show_lab(options, hosts);
  }
  return 0;
}

}  // namespace

Command status_command() {
  const auto options = std::make_shared<StatusOptions>();
  return {
      .name = "status",
      .summary = "Show each GPU's holder and load, and the queue",
      .options = {flag(0, "json", "Print JSON", options->json),
                  flag(0, "watch", "Keep showing it, with bars and recent load", options->watch),
                  flag(0, "html", "Print a web page", options->html),
                  {0, "hosts", "[LIST]", "Show these machines, over ssh, such as gpu1,gpu2",
                   [options](const std::string& text) { options->hosts = config::parse_host_names(text); }},
                  flag(0, "local", "Only this machine, whatever the setting `hosts` says", options->local),
                  host_option(options->snapshot)},
      .run = [options](const auto& /*operands*/) { return show_status(*options); }};
}

}  // namespace gpuden::cli
