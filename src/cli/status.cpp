#include "render/status.hpp"

#include <memory>

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "cli/watch.hpp"
#include "state/snapshot.hpp"

namespace gpuden::cli {
namespace {

struct StatusOptions {
  bool json = false;
  bool watch = false;
  std::optional<std::string> snapshot;
};

int show_status(const StatusOptions& options) {
  if (options.watch && options.json)
    throw sys::Error("--watch is for people, and cannot print JSON", "", sys::Error::Kind::usage);
  host::LiveMachine machine(say);
  host::RecordedMachine recorded;
  state::Observation host =
      options.snapshot ? state::replay_snapshot(*options.snapshot, recorded) : state::observe_host(machine);
  // Even if it was taken inside a job, it is the whole host that is shown.
  host = state::within({}, std::move(host));
  if (options.watch) {
    watch(std::move(host));
    return 0;
  }
  const state::Observation seen = state::with_usage(std::move(host));
  const state::HostState state = state::read_host_state(seen);
  print(options.json ? render::status_json(state) : render::status_text(state, output_width()));
  for (const auto& line : state::what_is_unknown(seen)) say(line);
  return 0;
}

}  // namespace

Command status_command() {
  const auto options = std::make_shared<StatusOptions>();
  return {.name = "status",
          .summary = "Show each GPU's holder and load, and the queue",
          .options = {flag(0, "json", "Print JSON", options->json),
                      flag(0, "watch", "Keep showing it, with bars and recent load", options->watch),
                      host_option(options->snapshot)},
          .run = [options](const auto& /*operands*/) { return show_status(*options); }};
}

}  // namespace gpuden::cli
