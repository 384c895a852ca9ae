#include "hold/fd_backup.hpp"

#include "sys/passing.hpp"
#include "sys/text.hpp"

namespace gpuden::hold {

void FdBackup::put(const std::vector<int>& descriptors) {
  for (std::span<const int> rest = descriptors; !rest.empty();) {
    const auto batch = rest.first(std::min(rest.size(), sys::kMostDescriptorsAtOnce));
    if (!sys::send_descriptors(ends_.first.get(), batch)) break;
    rest = rest.subspan(batch.size());
  }
  close_entrance();
}

std::vector<sys::Fd> FdBackup::take_out() const {
  std::vector<sys::Fd> all;
  while (true) {
    auto batch = sys::receive_descriptors(fd());
    const bool is_last = batch.size() < sys::kMostDescriptorsAtOnce;
    sys::append(all, std::move(batch));
    if (is_last) return all;
  }
}

}  // namespace gpuden::hold
