#include "admin/drain.hpp"

#include "cli/output.hpp"
#include "cli/run_options.hpp"
#include "config/calendar.hpp"
#include "sys/format.hpp"

namespace gpuden::cli {
namespace {

struct DrainOptions {
  std::vector<config::Selector> gpus;
  std::string note;
  std::optional<time_t> from;
  bool waits = false;
  bool undo = false;
};

const char* describe(admin::Undone undone) {
  if (undone == admin::Undone::nothing) return "nothing was drained there";
  if (undone == admin::Undone::all) return "jobs can start there again";
  return "jobs can start again, except on the GPUs that were drained with -G; `drain --undo -G` frees those";
}

int drain(const DrainOptions& options) {
  if (options.undo && (options.from || options.waits))
    throw sys::usage_error("--undo takes neither --at nor --wait");
  if (options.undo) {
    say(describe(admin::undo_drain(options.gpus)));
    return 0;
  }
  admin::drain(options.gpus, options.note, options.from);
  if (options.from) {
    say(format("only jobs that end before {} start there, until `gpuden drain --undo`",
               config::format_time(*options.from)));
  } else {
    say("running jobs go on unless they are resumable, and no other starts there until `gpuden drain "
        "--undo`");
  }
  if (options.waits) admin::await_empty(options.gpus, [](const std::string& line) { say(line); });
  return 0;
}

}  // namespace

Command drain_command() {
  const auto options = std::make_shared<DrainOptions>();
  using Text = const std::string&;
  return {
      .name = "drain",
      .summary = "For root: let running jobs finish, and hold the rest in the queue",
      .details = "It lasts until it is undone, across a reboot too.",
      .options = {{'G', "gpu-ids", "LIST", "Only these GPUs (default: all)",
                   [options](Text text) { options->gpus = config::parse_gpu_ids(text); }},
                  {'n', "note", "TEXT", "Shown to everyone who waits",
                   [options](Text text) { options->note = parse_note(text); }},
                  {0, "at", "TIME", "From then on, such as \"fri 9:00\"",
                   [options](Text text) { options->from = config::parse_future_time(text, time(nullptr)); }},
                  flag(0, "wait", "Return once no job has those GPUs", options->waits),
                  flag(0, "undo", "Let jobs start again", options->undo)},
      .run = [options](const auto& /*operands*/) { return drain(*options); }};
}

}  // namespace gpuden::cli
