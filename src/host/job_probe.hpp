#pragma once

#include <string>

// What a job that was started here would meet. Each answer is only what a diagnosis needs.
namespace gpuden::host {

// "NAME PATH" for each of the toolkit's main libraries in each folder of LD_LIBRARY_PATH, in order, with
// links resolved. "absent FOLDER" for a toolkit's folder that is not there.
std::string probe_cuda_libraries();
// "1" if PATH has the program.
std::string probe_on_path(const std::string& program);
// The soft and hard limits of open files on one line, and of locked memory on the next.
std::string probe_limits();
// Tries a file in the folder, or in the nearest one above it that exists, and leaves nothing. Three lines:
// the errno of writing, the errno of locking, and "network" or "local".
std::string probe_storage(const std::string& folder);
// "1" if something listens on this TCP port.
std::string probe_listeners(const std::string& port);
// "1" if there is a default route or a proxy.
std::string probe_route();

}  // namespace gpuden::host
