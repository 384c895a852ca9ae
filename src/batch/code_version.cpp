#include "batch/code_version.hpp"

#include <sys/stat.h>

#include "sys/errand.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"

namespace gpuden::batch {
namespace {

std::optional<std::string> find_work_tree() {
  for (std::string folder = sys::absolute_path("."); !folder.empty(); folder.erase(folder.rfind('/'))) {
    if (sys::exists(folder + "/.git")) return folder;
  }
  return std::nullopt;
}

}  // namespace

void note_code_version(store::Status& status) {
  const auto tree = find_work_tree();
  if (!tree) return;
  const Strings question{"git",
                         "--no-optional-locks",
                         "-c",
                         "core.fsmonitor=",
                         "status",
                         "--porcelain=v2",
                         "--branch",
                         "--no-ahead-behind",
                         "--no-renames",
                         "-uno",
                         "-z"};
  const sys::Errand::Result answer = sys::Errand(question, sys::from_now(5s), 4 << 20).finish();
  if (answer.end != sys::Errand::End::exited || answer.exit_code != 0) return;

  constexpr std::string_view kCommit = "# branch.oid ";
  constexpr std::size_t kFieldOfPath = 8;
  std::string changes;
  for (const auto entry : sys::split(answer.output, '\0')) {
    if (entry.starts_with(kCommit) && !entry.ends_with("(initial)"))
      status.commit = entry.substr(kCommit.size());
    const auto fields = sys::split(entry, ' ');
    if (entry.starts_with('#') || fields.size() <= kFieldOfPath) continue;
    const std::string_view path = entry.substr(fields[kFieldOfPath].data() - entry.data());
    struct stat file {};
    lstat(format("{}/{}", *tree, path).c_str(), &file);
    changes += format("{} {} {}.{}\n", path, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
  }
  if (!changes.empty()) status.changes = sys::fingerprint(changes);
}

}  // namespace gpuden::batch
