#include "batch/on_end.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "launch/command.hpp"

namespace gpuden::batch {

pid_t start_on_end(const std::string& command, const store::Description& job, const store::JobFolder& folder,
                   const store::Status& result, const launch::CallerState& caller) {
  // The result reaches the command only as variables, so no text of it is ever run.
  const sys::Environment variables{
      {"GPUDEN_JOB", job.id},
      {"GPUDEN_NAME", job.extras.name.value_or("")},
      {"GPUDEN_STATE", store::name_of(result.state)},
      {"GPUDEN_EXIT_CODE", result.exit_code ? std::to_string(*result.exit_code) : ""},
      {"GPUDEN_CAUSE", result.cause},
      {"GPUDEN_LOG", folder.log()},
      {launch::kScriptVariable, command}};
  const pid_t child = fork();
  if (child != 0) return child;
  try {
    // Not the job's log, which must end with the result. On a full disk the command matters more than its
    // output.
    const int log = open(folder.on_end_log().c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    const int output = log >= 0 ? log : open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    if (chdir(job.folder.c_str()) != 0) _exit(1);
    caller.restore();
    launch::Program("/bin/sh", {"sh", "-c", launch::kRunScriptVariable}, variables, {}).exec();
  } catch (const std::exception&) {
    _exit(1);
  }
}

}  // namespace gpuden::batch
