#include "admin/demo.hpp"

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "render/narrator.hpp"

namespace gpuden::cli {
namespace {

int demo() {
  print(
      "Four real processes compete for a PRETEND host with four GPUs.\n"
      "They queue in the real ledger, but no real GPU or lease is touched.\n");
  render::Narrator narrator;
  admin::run_demo([&](const state::HostStatus& state) { print(narrator.tell(state, output_width())); });
  print(
      "\n'quick test' did not jump the queue, although a GPU was free: only a job with a\n"
      "short -t may. That host was pretend. On a real one: gpuden run -- python train.py\n");
  return 0;
}

}  // namespace

Command demo_command() {
  return {.name = "demo",
          .summary = "Watch jobs queue for a pretend host's GPUs",
          .run = [](const auto& /*operands*/) { return demo(); }};
}

}  // namespace gpuden::cli
