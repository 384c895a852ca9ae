#include "sys/poll.hpp"

namespace gpuden::sys {

void Poll::on(int fd, std::function<void()> on_ready) {
  fds_.push_back(readable(fd));
  handlers_.push_back(std::move(on_ready));
}

void Poll::dispatch() const {
  for (std::size_t position = 0; position < fds_.size(); ++position) {
    if (fds_[position].revents != 0 && handlers_[position]) handlers_[position]();
  }
}

}  // namespace gpuden::sys
