#include "render/answers.hpp"

#include "render/events.hpp"
#include "render/json.hpp"

namespace gpuden::render {
namespace {

std::string_view name_kind(const std::exception& error) {
  using enum sys::Error::Kind;
  const auto* ours = dynamic_cast<const sys::Error*>(&error);
  switch (ours != nullptr ? ours->kind() : failure) {
    case usage:
      return "usage";
    case busy:
      return "busy";
    case impossible:
      return "impossible";
    case not_found:
    case not_runnable:
      return "bad_command";
    default:
      return "failure";
  }
}

}  // namespace

std::string reservation_json(const reserve::Reservation& reservation) {
  return to_text({{"schema", kSchema},
                  {"id", reservation.id},
                  {"gpus", reservation.gpus},
                  {"uuids", reservation.uuids},
                  {"environment", reservation.exports.variables},
                  {"unset", reservation.exports.unset},
                  {"error", nullptr}});
}

std::string submitted_json(const std::string& id) {
  return to_text({{"schema", kSchema}, {"id", id}, {"error", nullptr}});
}

Json describe_as_json(const std::exception& error) {
  return {{"schema", kSchema}, {"error", describe_failure(error)}, {"error_kind", name_kind(error)}};
}

std::string failure_json(const std::exception& error) { return to_text(describe_as_json(error)); }

}  // namespace gpuden::render
