#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "host/host.hpp"
#include "sys/child.hpp"
#include "sys/text.hpp"

namespace gpuden::host {

// Questions that take more than reading a file.
enum class Probe {
  nvml,        // argument: PCI addresses, or none for all GPUs
  cuda_order,  // the PCI addresses in CUDA's default order
  program,     // argument: a command, one word a line
  library,     // the rest are described in the *_probe.hpp files
  file,
  file_start,
  processes,
  xorg_log,
  kernel_module,
  kernel_option,
  umask,
  pbs_log,
  gpu_health,
  kernel_xids,
  cuda_libraries,
  on_path,
  limits,
  storage,
  listeners,
  route,
  libc,
  fence,
};

// Everything that gpuden learns about a host comes through here.
class Machine {
 public:
  Machine() = default;
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  virtual ~Machine() = default;

  virtual std::optional<std::string> read(const std::string& path) = 0;
  // For files that a hung driver may never give. Those are then absent, and named by unanswered().
  virtual std::vector<std::optional<std::string>> read_from_driver(const Strings& paths);
  // For a file that a person or a scheduler wrote. Nothing if it is absent; throws if it is unreadable.
  virtual std::optional<std::string> read_document(const std::string& path) = 0;
  virtual std::string name() = 0;
  virtual Strings list(const std::string& path) = 0;
  virtual std::optional<std::string> link(const std::string& path) = 0;
  // For reading and writing. It does not open the file, which would wake a GPU.
  virtual Access access(const std::string& path) = 0;
  virtual std::vector<int> allowed_cpus() = 0;
  // Nothing if the library crashed or hung.
  virtual std::optional<std::string> ask(Probe probe, const std::string& argument) = 0;

  [[nodiscard]] virtual Strings unanswered() const { return {}; }
  // The guard keeps the GPUs from this process, but would open them to a lease. They then count as open.
  virtual bool is_guarded() { return false; }

  // While one lives, the chore is kept up during slow probes.
  class Busy {
   public:
    Busy(Machine& machine, sys::Chore chore) : machine_(machine) { machine.chore_ = std::move(chore); }
    Busy(const Busy&) = delete;
    Busy& operator=(const Busy&) = delete;
    ~Busy() { machine_.chore_ = {}; }

   private:
    Machine& machine_;
  };

  // While one lives, the process that loads NVML first takes this step, which hides some GPUs from it.
  class Narrowed {
   public:
    Narrowed(Machine& machine, std::function<void()> step) : machine_(machine) {
      machine.narrowing_ = std::move(step);
    }
    Narrowed(const Narrowed&) = delete;
    Narrowed& operator=(const Narrowed&) = delete;
    ~Narrowed() { machine_.narrowing_ = {}; }

   private:
    Machine& machine_;
  };
  [[nodiscard]] bool is_narrowed() const { return narrowing_ != nullptr; }

 protected:
  sys::Chore chore_;
  std::function<void()> narrowing_;
};

class LiveMachine final : public Machine {
 public:
  // `notify` is told when the driver keeps the user waiting.
  explicit LiveMachine(std::function<void(std::string_view)> notify = {}) : notify_(std::move(notify)) {}

  std::optional<std::string> read(const std::string& path) override;
  std::vector<std::optional<std::string>> read_from_driver(const Strings& paths) override;
  std::optional<std::string> read_document(const std::string& path) override;
  std::string name() override;
  Strings list(const std::string& path) override;
  std::optional<std::string> link(const std::string& path) override;
  Access access(const std::string& path) override;
  std::vector<int> allowed_cpus() override;
  std::optional<std::string> ask(Probe probe, const std::string& argument) override;
  [[nodiscard]] Strings unanswered() const override { return unanswered_; }
  bool is_guarded() override;
  // To show the whole host, even from inside one of the guard's jobs.
  void look_past_guard();
  // NVML loads a driver that is not loaded, which would undo an admin's rmmod. From now on it is not asked
  // then.
  void leave_driver_unloaded() { may_load_driver_ = false; }

 private:
  bool is_closed_by_landlock(const std::string& path);
  std::optional<std::string> ask_nvml(const std::string& argument);
  std::optional<std::string> ask_driver(const std::function<std::string()>& work);

  std::function<void(std::string_view)> notify_;
  Strings unanswered_;
  std::optional<bool> is_guarded_;
  bool may_load_driver_ = true;
  std::map<std::string, bool> closed_by_landlock_;
};

bool is_nvidia_driver_loaded();
// How long NVML or libcuda may take to start on this host.
sys::Duration drivers_start_limit();

}  // namespace gpuden::host
