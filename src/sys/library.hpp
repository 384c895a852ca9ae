#pragma once

#include <dlfcn.h>

#include <optional>

#include "sys/text.hpp"

namespace gpuden::sys {

// A vendor library whose functions return a status. It stays loaded: only short-lived children use one.
class Library {
 public:
  explicit Library(const char* name) : handle_(dlopen(name, RTLD_LAZY | RTLD_LOCAL)) {}

  // Runs the loader's search, but none of the library's code, so any process may ask.
  static bool installed(const char* name) {
    return dlopen(name, RTLD_LAZY | RTLD_NOLOAD) != nullptr || dlerror() == nullptr;
  }

  [[nodiscard]] bool has(const char* name) const {
    return handle_ != nullptr && dlsym(handle_, name) != nullptr;
  }

  // The arguments' types must be the function's own. Nothing if the library lacks the function.
  template <typename... Args>
  std::optional<int> call(const char* name, Args... args) const {
    void* function = handle_ != nullptr ? dlsym(handle_, name) : nullptr;
    if (function == nullptr) return std::nullopt;
    return reinterpret_cast<int (*)(Args...)>(function)(args...);
  }

  template <typename... Args>
  bool succeeds(const char* name, Args... args) const {
    return call(name, args...) == 0;
  }

 private:
  void* handle_;
};

// Each copy in LD_LIBRARY_PATH and in the folders where installers and container runtimes put a GPU driver's
// libraries. It loads nothing.
Strings find_drivers_library(std::string_view name);

}  // namespace gpuden::sys
