#include "store/boot_mark.hpp"

#include <sys/file.h>
#include <unistd.h>

#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"
#include "sys/whereabouts.hpp"

namespace gpuden::store {

BootMark::BootMark(const Store& store)
    : folder_(store.path() + "/restored"),
      host_(sys::fingerprint(sys::host_name())),
      name_(format("{}.{}.{}.{}", host_, sys::boot_id(), sys::network_namespace(), sys::mount_namespace())) {}

bool BootMark::is_set() const { return sys::exists(format("{}/{}", folder_, name_)); }

sys::Fd BootMark::lock() const {
  mkdir(folder_.c_str(), S_IRWXU);
  sys::Fd file = sys::open_file(format("{}/lock-{}", folder_, host_), O_RDWR | O_CREAT, 0600);
  const sys::Time give_up = sys::from_now(1min);
  while (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && !sys::passed(give_up))
    sys::sleep_for(20ms);
  return file;
}

void BootMark::set() const {
  for (const std::string& name : sys::list_directory(folder_)) {
    const bool is_of_earlier_boot = name.starts_with(host_) && !sys::has_part(name, sys::boot_id());
    if (is_of_earlier_boot) unlink(format("{}/{}", folder_, name).c_str());
  }
  sys::open_file(format("{}/{}", folder_, name_), O_WRONLY | O_CREAT, 0600);
}

}  // namespace gpuden::store
