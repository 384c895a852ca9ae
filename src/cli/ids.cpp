#include <unistd.h>

#include <set>

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "ledger/contents.hpp"
#include "state/submitted.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

int list_ids(const Strings& /*operands*/) {
  std::set<std::string> ids;
  const auto add = [&](const ledger::JobInfo& info, const ledger::Owner& owner) {
    if (owner.uid == geteuid() || geteuid() == 0) ids.insert(info.sweep ? info.sweep->id : info.id);
  };
  ledger::read_contents().for_each_job(add);
  for (auto& id : store::Store(sys::current_environment()).ids()) ids.insert(std::move(id));
  // A shell expands these words.
  for (const std::string& id : ids) {
    if (grant::is_job_id(id)) print(id + "\n");
  }
  return 0;
}

}  // namespace

Command ids_command() {
  return {.name = "ids",
          .summary = "List the ids of your jobs; shells call this to complete one",
          .run = list_ids};
}

}  // namespace gpuden::cli
