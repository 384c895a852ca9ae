#pragma once

#include <memory>
#include <variant>

#include "ledger/joining.hpp"
#include "ledger/record.hpp"
#include "sys/signals.hpp"

namespace gpuden::ledger {

// Why a lease could not be taken.
struct Miss {
  enum class Kind {
    lost,        // another job was quicker
    unanswered,  // the GPU's holders would not let the job join them
  };
  Kind kind = Kind::lost;
  std::optional<std::string> gpu;  // none for a CPU
};

// The names of a job's GPUs and CPUs, and its record. They last until every copy of the descriptors is
// closed.
class Lease {
 public:
  // All of the job's GPUs and CPUs, or none. `capacity` is what sharers may declare on a sharer's GPU.
  static std::variant<Lease, Miss> take(const RunningJob& job, config::Bytes capacity,
                                        const sys::Chore& meanwhile);

  [[nodiscard]] std::vector<int> listeners() const;
  [[nodiscard]] std::vector<int> descriptors() const;
  // For the guard: the names of its GPUs, and its record.
  [[nodiscard]] std::vector<int> proofs() const;
  [[nodiscard]] std::vector<Door> doors() const;

  // Has other descriptors last as long as the lease.
  void attach(std::vector<sys::Fd> descriptors);
  // Leaves this object empty, until regain() is given copies of the same descriptors in the same order.
  std::vector<sys::Fd> surrender();
  void regain(std::vector<sys::Fd> descriptors) { names_ = std::move(descriptors); }

  // Until then a stopped process is woken again, because it would hold GPUs that no job uses.
  void job_started() { waker_.reset(); }
  // To call after fork(), which copies this object but not its timer.
  void rearm_in_child();
  void release();

 private:
  // What may be asked for where, as positions in names_.
  struct DoorPositions {
    std::size_t listener = 0;
    std::size_t name = 0;
    bool to_own_user_only = false;
  };
  using Step = std::optional<Miss::Kind>;  // nothing if it went well

  // Returns its position.
  std::size_t hold(sys::Fd name);
  Step hold_if_free(const std::string& name);
  std::optional<Miss> take_across_containers(const RunningJob& job);
  Step take_gpu(const RunningJob& job, const std::string& key, config::Bytes capacity,
                const sys::Chore& meanwhile);
  Step take_share(const RunningJob& job, const std::string& key, config::Bytes capacity,
                  const sys::Chore& meanwhile);

  // Declared first, so that it outlives the names.
  std::unique_ptr<sys::Waker> waker_ = std::make_unique<sys::Waker>();
  std::vector<sys::Fd> names_;  // in the order in which they were taken
  std::vector<std::size_t> listening_;
  std::vector<DoorPositions> doors_;
};

}  // namespace gpuden::ledger
