#pragma once

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace gpuden::sys {

// What went wrong and, where there is one, the way out. Each command maps the kind to its exit code.
class Error : public std::runtime_error {
 public:
  enum class Kind { failure, usage, busy, not_runnable, not_found, not_allowed, locked_gpu, impossible };

  explicit Error(const std::string& message, std::string help = {}, Kind kind = Kind::failure)
      : std::runtime_error(message), help_(std::move(help)), kind_(kind) {}

  [[nodiscard]] const std::string& help() const { return help_; }
  [[nodiscard]] Kind kind() const { return kind_; }

 private:
  std::string help_;
  Kind kind_;
};

inline Error usage_error(const std::string& message, std::string help = {}) {
  return Error(message, std::move(help), Error::Kind::usage);
}

[[noreturn]] inline void throw_errno(std::string_view action, int code = errno) {
  const auto kind = code == EACCES ? Error::Kind::not_allowed : Error::Kind::failure;
  throw Error("cannot " + std::string(action) + ": " + std::strerror(code), {}, kind);
}

// Passes a system call's result through, or throws "cannot ACTION: REASON".
template <typename Result>
Result checked(Result result, std::string_view action) {
  if (result < 0) throw_errno(action);
  return result;
}

}  // namespace gpuden::sys
