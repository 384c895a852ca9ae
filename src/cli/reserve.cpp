#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "cli/output.hpp"
#include "cli/run_options.hpp"
#include "config/calendar.hpp"
#include "render/answers.hpp"
#include "render/phrases.hpp"
#include "reserve/booking.hpp"
#include "sys/format.hpp"
#include "sys/passing.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

struct ReserveOptions {
  RunOptions run;
  std::optional<time_t> start;
  std::optional<pid_t> followed;
};

// The terminal that the reservation was made from, as long as it is still the user's.
std::function<void(const std::string&)> tell_terminal_later() {
  const char* name = ttyname(STDERR_FILENO);
  return [path = std::string(name != nullptr ? name : "")](const std::string& text) {
    const sys::Fd terminal = sys::open_file(path, O_WRONLY | O_NONBLOCK | O_NOCTTY);
    struct stat status {};
    if (!terminal || fstat(terminal.get(), &status) != 0 || status.st_uid != geteuid()) return;
    if (sys::is_writable(terminal.get()))
      sys::write_all(terminal.get(), format("\r\ngpuden: {}\r\n", sys::printable(text)));
  };
}

void describe_booking(const reserve::Reservation& booking, time_t start, const run::Listener& listener) {
  const time_t end =
      start + std::chrono::ceil<std::chrono::seconds>(booking.length.value_or(sys::Duration{})).count();
  listener.notice(format("booked {} from {} to {}", render::name_gpus(booking.gpus),
                         config::format_time(start), config::format_time(end)));
  listener.notice(format("`gpuden release {}` gives it back", booking.id));
  for (const state::JobStatus& job : booking.overruns) {
    const std::string rest =
        job.seconds_left ? config::format_duration(*job.seconds_left) + " left" : "no time limit";
    listener.notice(format("job {} of {} may overrun on {}: it has {}", job.id, render::owner_name(job),
                           render::name_gpus(job.gpus), rest));
  }
}

void print_reservation(const reserve::Reservation& reservation, bool json) {
  std::signal(SIGPIPE, SIG_IGN);  // so that a failure to tell leaves nothing behind
  if (!json) return print(reservation.id + "\n");
  // This fails unless stdout is a Unix socket, as the Python package makes it.
  if (reservation.safeguard >= 0) sys::send_descriptors(STDOUT_FILENO, {&reservation.safeguard, 1}, " ");
  print(render::reservation_json(reservation));
}

void describe_reservation(const reserve::Reservation& reservation, std::optional<pid_t> followed,
                          const run::Listener& listener) {
  const std::string gpus = render::name_gpus(reservation.gpus);
  const std::string length = reservation.length ? " for " + config::format_duration(*reservation.length) : "";
  if (!followed)
    return listener.notice(format("reserved {}{}; `gpuden release` ends it sooner", gpus, length));
  listener.notice(format("job {}: {}{}, while process {} lives", reservation.id, gpus, length, *followed));
  for (const auto& notice : reservation.exports.notices) listener.notice(notice);
}

int reserve(const ReserveOptions& options) {
  if (options.start && options.followed) throw sys::usage_error("--at and --while do not combine");
  reserve::ReserveHooks hooks{.listener = make_listener(options.run.quiet),
                              .warn_later = tell_terminal_later()};
  hooks.tell = [&](const reserve::Reservation& reservation) {
    print_reservation(reservation, options.run.json);
    if (reservation.start) return describe_booking(reservation, *reservation.start, hooks.listener);
    describe_reservation(reservation, options.followed, hooks.listener);
  };
  host::LiveMachine machine;
  state::Observation host = state::observe_host(machine);
  if (options.start) {
    reserve::book(std::move(host), options.run.spec, *options.start, hooks);
  } else if (options.followed) {
    reserve::reserve_while(*options.followed, std::move(host), options.run.spec, hooks);
  } else {
    reserve::reserve(std::move(host), options.run.spec, hooks);
  }
  return 0;
}

pid_t parse_pid(const std::string& text) {
  const pid_t pid = sys::to_number<pid_t>(sys::trim(text)).value_or(0);
  if (pid <= 0) throw sys::Error(format("'{}' is no process id", text), "a shell's own is $$");
  return pid;
}

}  // namespace

Command reserve_command() {
  const auto options = std::make_shared<ReserveOptions>();
  std::vector<Option> own = declare_run_options(options->run);
  std::erase_if(own, [](const Option& option) {
    return !sys::is_one_of(
        option.name, "gpus gpu-ids model min-mem debuggable share threads wait no-wait time note json quiet");
  });
  for (auto& option : own) {
    if (option.letter == 'g') option.help = "How many GPUs (default: 1)";
    if (option.letter == 't') option.help = "For how long, such as 2h; only --while needs none";
    if (option.name == std::string_view("share")) option.help = "With --while: this much of one GPU's memory";
    if (option.name == std::string_view("json")) option.help = "Print JSON, with the variables to set";
  }
  own.push_back(
      {0, "at", "TIME", R"(Book them for later, such as "fri 9:00")", [options](const std::string& text) {
         options->start = config::parse_future_time(text, time(nullptr));
       }});
  own.push_back({0, "while", "PID", "Lease them to that process, until it ends",
                 [options](const std::string& text) { options->followed = parse_pid(text); }});
  return {.name = "reserve",
          .summary = "Hold GPUs for interactive work, now or at a later time",
          .details =
              "It prints the reservation's id. Your runs then use these GPUs first, and\n"
              "eval \"$(gpuden env)\" gives them to a shell. Exit code: 75 if busy.",
          .options = std::move(own),
          .run = [options](const auto& /*operands*/) { return reserve(*options); }};
}

}  // namespace gpuden::cli
