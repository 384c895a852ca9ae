#include "sys/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include "sys/fd.hpp"

namespace gpuden::sys {

TerminalSize terminal_size(int fd) {
  winsize size{};
  if (ioctl(fd, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0) return {};
  return {size.ws_col, size.ws_row};
}

FullScreen::FullScreen() {
  if (termios modes{}; tcgetattr(STDIN_FILENO, &modes) == 0) {
    saved_ = modes;
    modes.c_lflag &= ~(ICANON | ECHO);
    tcsetattr(STDIN_FILENO, TCSANOW, &modes);
  }
  write_all(STDOUT_FILENO, "\x1b[?1049h\x1b[?25l");
}

FullScreen::~FullScreen() {
  write_all(STDOUT_FILENO, "\x1b[?25h\x1b[?1049l");
  if (saved_) tcsetattr(STDIN_FILENO, TCSAFLUSH, &*saved_);
}

}  // namespace gpuden::sys
