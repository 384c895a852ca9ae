#pragma once

#include <termios.h>

#include <cstddef>
#include <optional>

namespace gpuden::sys {

struct TerminalSize {
  std::size_t columns = 80;
  std::size_t rows = 24;
};

// The defaults for what is no terminal.
TerminalSize terminal_size(int fd);

// While it lives, stdout shows the alternate screen, and keys arrive one by one and unseen.
class FullScreen {
 public:
  FullScreen();
  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;
  ~FullScreen();

  [[nodiscard]] bool has_keyboard() const { return saved_.has_value(); }

 private:
  std::optional<termios> saved_;
};

}  // namespace gpuden::sys
