#include "jobs/reserve.hpp"

#include <csignal>
#include <memory>

#include "cli/output.hpp"
#include "cli/run_options.hpp"
#include "render/phrases.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

int reserve(const RunOptions& options) {
  const jobs::Listener listener = make_listener(options.quiet);
  host::LiveMachine machine;
  jobs::reserve(state::observe_host(machine), options.spec, listener,
                [&](const jobs::Reservation& reservation) {
                  std::signal(SIGPIPE, SIG_IGN);  // so that a failure to tell leaves nothing behind
                  print(reservation.id + "\n");
                  listener.notice(format("reserved {} for {}; `gpuden release` ends it sooner",
                                         render::name_gpus(reservation.gpus),
                                         config::format_duration(reservation.length)));
                });
  return 0;
}

}  // namespace

Command reserve_command() {
  const auto options = std::make_shared<RunOptions>();
  std::vector<Option> own = declare_run_options(*options);
  std::erase_if(own, [](const Option& option) {
    return !sys::contains(sys::words("gpus gpu-ids model min-mem debuggable wait no-wait time note quiet"),
                          option.name);
  });
  for (auto& option : own) {
    if (option.letter == 'g') option.help = "How many GPUs (default: 1)";
    if (option.letter == 't') option.help = "For how long, such as 2h (required)";
  }
  return {.name = "reserve",
          .summary = "Hold GPUs for interactive work, for a time",
          .details =
              "It prints the reservation's id. Your runs then use these GPUs first, and\n"
              "eval \"$(gpuden env)\" gives them to a shell. Exit code: 75 if busy.",
          .options = std::move(own),
          .run = [options](const auto& /*operands*/) { return reserve(*options); }};
}

}  // namespace gpuden::cli
