#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "cli/output.hpp"
#include "cli/run_options.hpp"
#include "config/calendar.hpp"
#include "jobs/booking.hpp"
#include "launch/logout.hpp"
#include "render/phrases.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

struct ReserveOptions {
  RunOptions run;
  std::optional<time_t> start;
};

// The terminal that the reservation was made from, as long as it is still the user's.
std::function<void(const std::string&)> tell_terminal_later() {
  const char* name = ttyname(STDERR_FILENO);
  return [path = std::string(name != nullptr ? name : "")](const std::string& text) {
    const sys::Fd terminal(open(path.c_str(), O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    struct stat status {};
    if (!terminal || fstat(terminal.get(), &status) != 0 || status.st_uid != geteuid()) return;
    if (sys::is_writable(terminal.get()))
      sys::write_all(terminal.get(), format("\r\ngpuden: {}\r\n", sys::printable(text)));
  };
}

void describe_booking(const jobs::Reservation& booking, time_t start, const jobs::Listener& listener) {
  const time_t end = start + std::chrono::ceil<std::chrono::seconds>(booking.length).count();
  listener.notice(format("booked {} from {} to {}", render::name_gpus(booking.gpus),
                         config::format_time(start), config::format_time(end)));
  listener.notice(format("a reboot drops the booking; `gpuden release {}` gives it back", booking.id));
  for (const state::Job& job : booking.overruns) {
    const std::string rest =
        job.time_left ? config::format_duration(*job.time_left) + " left" : "no time limit";
    listener.notice(format("job {} of {} may overrun on {}: it has {}", job.info.id, render::owner_name(job),
                           render::name_gpus(job.gpus), rest));
  }
  const launch::Logout logout = launch::foresee_logout();
  if (logout == launch::Logout::is_harmless) return;
  listener.notice(
      format("systemd would end it when you log out; release it, and book with: {}systemd-run --user --scope "
             "gpuden reserve ...",
             logout == launch::Logout::needs_lingering ? "loginctl enable-linger; " : ""));
}

int reserve(const ReserveOptions& options) {
  jobs::ReserveHooks hooks{.listener = make_listener(options.run.quiet), .warn_later = tell_terminal_later()};
  hooks.tell = [&](const jobs::Reservation& reservation) {
    std::signal(SIGPIPE, SIG_IGN);  // so that a failure to tell leaves nothing behind
    print(reservation.id + "\n");
    if (reservation.start) return describe_booking(reservation, *reservation.start, hooks.listener);
    hooks.listener.notice(format("reserved {} for {}; `gpuden release` ends it sooner",
                                 render::name_gpus(reservation.gpus),
                                 config::format_duration(reservation.length)));
  };
  host::LiveMachine machine;
  if (options.start) {
    jobs::book(state::observe_host(machine), options.run.spec, *options.start, hooks);
  } else {
    jobs::reserve(state::observe_host(machine), options.run.spec, hooks);
  }
  return 0;
}

}  // namespace

Command reserve_command() {
  const auto options = std::make_shared<ReserveOptions>();
  std::vector<Option> own = declare_run_options(options->run);
  std::erase_if(own, [](const Option& option) {
    return !sys::contains(sys::words("gpus gpu-ids model min-mem debuggable wait no-wait time note quiet"),
                          option.name);
  });
  for (auto& option : own) {
    if (option.letter == 'g') option.help = "How many GPUs (default: 1)";
    if (option.letter == 't') option.help = "For how long, such as 2h (required)";
  }
  own.push_back(
      {0, "at", "TIME", R"(Book them for later, such as "fri 9:00")", [options](const std::string& text) {
         options->start = config::parse_future_time(text, time(nullptr));
       }});
  return {.name = "reserve",
          .summary = "Hold GPUs for interactive work, now or at a later time",
          .details =
              "It prints the reservation's id. Your runs then use these GPUs first, and\n"
              "eval \"$(gpuden env)\" gives them to a shell. Exit code: 75 if busy.",
          .options = std::move(own),
          .run = [options](const auto& /*operands*/) { return reserve(*options); }};
}

}  // namespace gpuden::cli
