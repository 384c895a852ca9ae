#include "store/logs.hpp"

#include <fcntl.h>

#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"

namespace gpuden::store {

std::string log_path(const std::string& folder, const config::ListedCommand& command) {
  return format("{}/{:04}-{}.log", folder, command.line, command.key.substr(10, 6));
}

sys::Fd open_log(const std::string& path, mode_t mode) {
  sys::Fd log = sys::open_file(path, O_RDWR | O_APPEND | O_CREAT | O_NOCTTY, mode);
  if (!log) sys::throw_errno("write " + path);
  return log;
}

void append_to_log(const std::string& path, std::string_view line) {
  const sys::Fd log = sys::open_file(path, O_RDWR | O_APPEND | O_NOCTTY);
  if (log) sys::append_line(log.get(), line);
}

}  // namespace gpuden::store
